package tap

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"proofrig/internal/mysqlwire"
	"proofrig/internal/seen"
	"proofrig/internal/sqltext"
)

// answer reads a message of the server's, keeping enough for any but a row. An error packet is a *mysqlwire.Refusal.
func answer(in *input) (mysqlwire.Message, error) {
	const progress = 0xffff // MariaDB reports it as an error with this code
	for {
		m, err := mysqlwire.Read(in.Reader, 1024)
		if err != nil || !m.Is(mysqlwire.Failed) {
			return m, err
		}
		if refusal := m.Refusal(); refusal.Code != progress {
			return m, refusal
		}
	}
}

func (d *mysqlDecoder) server(in *input) error {
	for {
		m, err := answer(in)
		switch {
		case err != nil:
		case d.offered == 0:
			var greeting mysqlwire.Greeting
			greeting, err = m.Greeting()
			d.offered = greeting.Can
		case len(d.pending) == 0:
			err = errUnasked
		case d.pending[0].statement != nil && d.pending[0].statement.guessed:
			err = errors.New("it ran a statement by its number before the server had given that out")
		default:
			if err = d.answered(in, d.pending[0], m); err == nil {
				d.settle(false)
			}
		}
		if refusal, refused := errors.AsType[*mysqlwire.Refusal](err); refused {
			d.refused(refusal.Error())
		} else if err != nil {
			return err
		}
	}
}

// refused gives an error to the command that it was about. With none, the server is closing the connection.
func (d *mysqlDecoder) refused(problem string) {
	if d.uploading = false; len(d.pending) == 0 {
		return
	}
	command := d.pending[0]
	if command.problem = problem; command.code == comPrepare {
		command.statement.problem = problem
		d.prepared -= len(command.statement.sql)
		if !slices.ContainsFunc(d.pending[1:], func(later *mysqlCommand) bool { return later.statement == command.statement }) {
			command.statement.reported = true
			d.log.Add(&seen.Query{Head: d.head(), SQL: command.statement.sql, Error: problem, Dialect: sqltext.MySQL})
		}
	} else if command.statement != nil {
		command.problem = cmp.Or(command.statement.problem, problem)
	}
	d.settle(true)
}

// answered reads the whole of an answer that begins with m.
func (d *mysqlDecoder) answered(in *input, command *mysqlCommand, m mysqlwire.Message) (err error) {
	switch command.code {
	case comStatistics:
		return nil
	case comPrepare:
		return d.wasPrepared(in, command.statement, m)
	case comChangeUser:
		for err == nil && !m.Is(mysqlwire.OK) {
			m, err = answer(in)
		}
	case comFetch, comFieldList:
		_, err = d.rows(in, command, m)
		return err
	}
	for err == nil {
		var status uint16
		if status, err = d.result(in, command, m); err != nil || status&mysqlwire.MoreResults == 0 {
			break
		}
		m, err = answer(in)
	}
	return err
}

// result reads what one statement gave.
func (d *mysqlDecoder) result(in *input, command *mysqlCommand, m mysqlwire.Message) (status uint16, err error) {
	if m.Is(mysqlwire.Upload) {
		d.uploading = true
		if m, err = answer(in); err != nil {
			return 0, err
		}
	}
	if m.Is(mysqlwire.OK) || m.Ends() {
		affected, status, err := m.Outcome(d.can)
		command.rows += int64(affected)
		d.track(command, status, affected > 0)
		return status, err
	}
	r := mysqlwire.Fields{Data: m.Data}
	columns := r.Length()
	if d.can&(mysqlwire.OptionalMetadata|mysqlwire.CacheMetadata) != 0 && r.Uint(1) == 0 {
		columns = 0
	}
	if r.Err != nil || len(r.Data) > 0 {
		return 0, mysqlwire.ErrMalformed
	}
	if status, err = d.definitions(in, columns); err != nil || status&mysqlwire.CursorExists != 0 {
		return status, err
	}
	if m, err = answer(in); err != nil {
		return 0, err
	}
	return d.rows(in, command, m)
}

// definitions passes over those of some columns, and returns the status that follows them, if one does.
func (d *mysqlDecoder) definitions(in *input, count uint64) (status uint16, err error) {
	for ; count > 0 && err == nil; count-- {
		_, err = answer(in)
	}
	if err != nil || d.can&mysqlwire.DeprecateEOF != 0 {
		return 0, err
	}
	m, err := answer(in)
	if err != nil {
		return 0, err
	} else if !m.Ends() {
		return 0, mysqlwire.ErrMalformed
	}
	_, status, err = m.Outcome(d.can)
	return status, err
}

// rows counts those from m on.
func (d *mysqlDecoder) rows(in *input, command *mysqlCommand, m mysqlwire.Message) (status uint16, err error) {
	for !m.Ends() {
		command.rows++
		if m, err = answer(in); err != nil {
			return 0, err
		}
	}
	_, status, err = m.Outcome(d.can)
	d.track(command, status, false)
	return status, err
}

// track keeps a transaction that has written as work in progress, since its rows
// cannot be seen until it commits. CALL and RETURNING write without a count.
func (d *mysqlDecoder) track(command *mysqlCommand, status uint16, wrote bool) {
	switch {
	case status&mysqlwire.InTransaction == 0 && d.written != nil:
		d.log.Answered(d.written)
		d.written = nil
	case status&mysqlwire.InTransaction != 0 && d.written == nil && command.query != nil:
		verb := strings.Join(sqltext.MySQLWords(command.query.SQL, 1), "")
		if wrote || verb == "call" || command.rows > 0 && slices.Contains([]string{"insert", "replace", "update", "delete"}, verb) {
			d.written = &seen.Query{Head: d.head(), SQL: command.query.SQL, Dialect: sqltext.MySQL}
			d.log.Await(d.written)
		}
	}
}
