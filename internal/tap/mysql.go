package tap

import (
	"errors"
	"fmt"
	"strings"

	"proofrig/internal/mysqlwire"
	"proofrig/internal/seen"
	"proofrig/internal/sqltext"
)

// MySQL reads the text and the binary protocol. ran is told of each query that has been answered.
func MySQL(ran func(sql string, refused bool)) Protocol {
	return func(l *link) decoder {
		return &mysqlDecoder{link: l, ran: ran, statements: map[uint32]*mysqlStatement{}}
	}
}

type mysqlDecoder struct {
	*link
	ran func(sql string, refused bool)
	// offered is what the server can do, and can what both sides can.
	offered, can mysqlwire.Capabilities
	// pending are the commands that the server has yet to answer.
	pending []*mysqlCommand
	// uploading says that the client is sending a file, whose packets are no commands.
	uploading  bool
	statements map[uint32]*mysqlStatement
	// latest is the statement that was prepared last, which MariaDB's clients may run before they know its id.
	latest *mysqlStatement
	// prepared is about how many bytes the statements hold.
	prepared int
	// written stands for the current transaction, once that has changed a row.
	written *seen.Query
}

// The commands.
const (
	comQuit         = 0x01
	comInitDB       = 0x02
	comQuery        = 0x03
	comFieldList    = 0x04
	comRefresh      = 0x07
	comStatistics   = 0x09
	comProcessInfo  = 0x0a
	comKill         = 0x0c
	comDebug        = 0x0d
	comPing         = 0x0e
	comChangeUser   = 0x11
	comPrepare      = 0x16
	comExecute      = 0x17
	comLongData     = 0x18
	comClose        = 0x19
	comReset        = 0x1a
	comSetOption    = 0x1b
	comFetch        = 0x1c
	comResetSession = 0x1f
	comBulk         = 0xfa
)

type mysqlCommand struct {
	code      byte
	query     *seen.Query
	statement *mysqlStatement
	// unbound holds the parameters until the statement is known well enough to read them.
	unbound *mysqlwire.Fields
	rows    int64
	problem string
}

func (*mysqlDecoder) holds() seen.Kind { return seen.Queries }

func (d *mysqlDecoder) abandon(reason string) {
	for len(d.pending) > 0 {
		d.pending[0].problem = reason
		d.settle(false)
	}
	if d.written != nil {
		d.log.Answered(d.written)
	}
}

func (d *mysqlDecoder) client(in *input) error {
	if err := d.signIn(in); err != nil {
		return err
	}
	for len(d.pending) < maxPending {
		header, err := in.Peek(4)
		if err != nil {
			return err
		}
		isCommand, keep := header[3] == 0 && !d.uploading, 0
		if isCommand {
			keep = maxMessage
		}
		m, err := mysqlwire.Read(in.Reader, keep)
		switch signingIn := len(d.pending) > 0 && d.pending[0].code == comChangeUser; {
		case err != nil:
		case d.uploading:
			d.uploading = m.Size > 0
		case !isCommand && signingIn:
		case !isCommand, m.Size == 0:
			err = mysqlwire.ErrMalformed
		case m.Size > maxMessage:
			err = fmt.Errorf("a message is over %d MiB", maxMessage>>20)
		default:
			err = d.sent(m.Data[0], &mysqlwire.Fields{Data: m.Data[1:]})
		}
		if err != nil {
			return err
		}
	}
	return errTooManyPending
}

func (d *mysqlDecoder) signIn(in *input) error {
	const longest = 1 << 17
	if header, err := in.Peek(4); err != nil {
		return err
	} else if header[3] != 1 || int(header[2])<<16 >= longest || d.offered == 0 {
		return mysqlwire.ErrMalformed
	}
	m, err := mysqlwire.Read(in.Reader, 32)
	if err != nil {
		return err
	}
	r := mysqlwire.Fields{Data: m.Data}
	asked, _, own := mysqlwire.Capabilities(r.Uint(4)), r.Take(24), mysqlwire.Capabilities(r.Uint(4))
	d.can = (asked | own<<32) & d.offered
	switch {
	case r.Err != nil, d.can&mysqlwire.Protocol41 == 0:
		return mysqlwire.ErrMalformed
	case asked&mysqlwire.TLS != 0 && m.Size == 32:
		return errEncrypted
	case d.can&(mysqlwire.Compress|mysqlwire.Zstd) != 0:
		return errors.New("it is compressed; turn off the client's compression")
	}
	d.pending = append(d.pending, &mysqlCommand{code: comChangeUser})
	return nil
}

func (d *mysqlDecoder) sent(code byte, r *mysqlwire.Fields) (err error) {
	command := &mysqlCommand{code: code}
	switch code {
	case comQuit:
		return nil
	case comQuery:
		if d.can&mysqlwire.QueryAttributes != 0 {
			skipAttributes(r)
		}
		command.query = &seen.Query{SQL: string(r.Data), Empty: len(sqltext.MySQL.Split(string(r.Data[:min(len(r.Data), 64)]))) == 0 && len(r.Data) <= 64}
	case comInitDB:
		command.query = &seen.Query{SQL: "USE `" + strings.ReplaceAll(string(r.Data), "`", "``") + "`"}
	case comPrepare, comExecute, comBulk, comFetch, comLongData, comClose, comReset:
		if err = d.aboutStatement(command, r); code == comLongData || code == comClose {
			return errors.Join(err, r.Err) // these get no answer
		}
	case comChangeUser, comResetSession:
		clear(d.statements)
		d.prepared = 0
	case comFieldList, comRefresh, comStatistics, comProcessInfo, comKill, comDebug, comPing, comSetOption:
	default:
		return fmt.Errorf("proofrig does not read the command %#x", code)
	}
	if command.query != nil && code != comFetch {
		command.query.Head, command.query.Dialect = d.head(), sqltext.MySQL
		d.log.Begin(command.query, true)
	}
	d.pending = append(d.pending, command)
	return errors.Join(err, r.Err)
}

// settle drops the first pending command. refused says that its problem is the server's answer.
func (d *mysqlDecoder) settle(refused bool) {
	command := d.pending[0]
	if d.pending = d.pending[1:]; command.query == nil {
		return
	}
	query := command.query
	d.log.Finish(query, func() {
		if query.Rows, query.Error = query.Rows+command.rows, command.problem; query.Error == "" {
			query.Tag = fmt.Sprint("OK ", query.Rows)
		}
	})
	if d.ran != nil {
		d.ran(query.SQL, refused)
	}
}
