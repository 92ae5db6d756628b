package tap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"proofrig/internal/seen"
)

// maxMessage bounds a message that has to be read: SQL, or its parameters. Rows
// and the data of COPY pass at any size.
const maxMessage = 32 << 20

// A Session is told which backend process serves a connection.
type Session func(pid uint32, from string)

// Postgres reads the simple and the extended protocol.
func Postgres(session Session) Protocol {
	return func(l *link) decoder {
		return &postgresDecoder{link: l, session: session}
	}
}

type postgresDecoder struct {
	*link
	session    Session
	statements names[*statement]
	portals    names[*portal]
	// pending are the client's messages that the server has yet to deal with.
	pending []awaited
	// offers counts the offers of encryption, each answered by a lone byte.
	offers int
	// copying says that the server is taking data, and so passes over any Sync.
	copying bool
	// failed says that it passes over everything up to the next Sync.
	failed  bool
	started bool
	// returned counts the rows of the current statement, and last is the query
	// that ended most recently in this exchange.
	returned int64
	last     *seen.Query
	// written stands for the current transaction, once that has changed a row.
	written *seen.Query
}

type awaited struct {
	// message is the client's type byte.
	message byte
	// name is that of the statement or portal that it is about. ofPortal says which, for Describe and Close.
	name      string
	ofPortal  bool
	statement *statement
	portal    *portal
	query     *seen.Query
}

func (*postgresDecoder) holds() seen.Kind { return seen.Queries }

func (d *postgresDecoder) abandon(reason string) {
	for len(d.pending) > 0 {
		d.settle(reason)
	}
	if d.written != nil {
		d.log.Answered(d.written)
	}
}

// settle drops the first pending message.
func (d *postgresDecoder) settle(problem string) {
	if item := d.pending[0]; item.message == 'P' {
		d.statements.withdraw(item.name, item.statement)
	} else if item.message == 'B' {
		d.portals.withdraw(item.name, item.portal)
	} else if query := item.query; query != nil {
		d.last = query
		d.log.Finish(query, func() {
			query.End = time.Now() // again, if a portal is read in parts
			if query.Error == "" {
				query.Error = problem
			}
		})
	}
	d.pending = d.pending[1:]
}

func (d *postgresDecoder) awaits(messages string) bool {
	return len(d.pending) > 0 && strings.IndexByte(messages, d.pending[0].message) >= 0
}

// next reads a message. Its body is skipped unless its type is among the wanted.
func next(in *input, wanted string) (message byte, body []byte, err error) {
	header, err := in.Peek(5)
	if err != nil {
		return 0, nil, err
	}
	message, size := header[0], int(int32(binary.BigEndian.Uint32(header[1:])))-4
	if _, _ = in.Discard(5); size < 0 {
		return 0, nil, errors.New("it is not the PostgreSQL protocol")
	}
	if strings.IndexByte(wanted, message) < 0 {
		_, err = in.Discard(size)
		return message, nil, err
	}
	if size > maxMessage {
		return 0, nil, fmt.Errorf("a message is over %d MiB", maxMessage>>20)
	}
	if size <= in.Size() {
		body = make([]byte, size)
		_, err = io.ReadFull(in, body)
	} else if body, err = io.ReadAll(io.LimitReader(in, int64(size))); len(body) < size { // it grows as the bytes come
		err = io.ErrUnexpectedEOF
	}
	return message, body, err
}

func (d *postgresDecoder) startup(in *input) error {
	const longest, cancel, ssl, gss = 10_000, 80877102, 80877103, 80877104
	for {
		header, err := in.Peek(8)
		if err != nil {
			return err
		}
		size, code := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[4:])
		if header[0] == handshakeRecord { // with no offer first, as since PostgreSQL 17
			return errEncrypted
		}
		if size < 8 || size > longest || code>>16 != 3 && code != cancel && code != ssl && code != gss {
			return errors.New("it is not the PostgreSQL protocol")
		}
		if code == ssl || code == gss {
			d.offers++
		}
		if _, err := in.Discard(int(size)); err != nil || code != ssl && code != gss {
			return err
		}
	}
}

func (d *postgresDecoder) client(in *input) error {
	if err := d.startup(in); err != nil {
		return err
	}
	for len(d.pending) < maxPending {
		message, body, err := next(in, "QPBDEC")
		if err == nil {
			err = d.sent(message, body)
		}
		if err != nil {
			return err
		}
	}
	return errTooManyPending
}

func (d *postgresDecoder) sent(message byte, body []byte) (err error) {
	item := awaited{message: message}
	switch message {
	case 'Q':
		item.query = &seen.Query{SQL: strings.TrimSuffix(string(body), "\x00")}
	case 'F':
		item.query = &seen.Query{SQL: "-- a function, called by its number"}
	case 'P', 'B', 'D', 'E', 'C':
		item, err = d.extended(message, body)
	case 'c', 'f':
		d.copying = false
	case 'S':
		if d.copying {
			return nil
		}
	case 'H', 'X', 'p', 'd':
		return nil
	default:
		return fmt.Errorf("the protocol has no message %q", message)
	}
	if item.query != nil && item.query.From == "" {
		item.query.Head = d.head()
		d.log.Begin(item.query, true)
	} else if item.query != nil {
		d.log.Await(item.query) // for more of its rows
	}
	d.pending = append(d.pending, item)
	return err
}

func (d *postgresDecoder) server(in *input) error {
	for {
		first, err := in.Peek(1)
		if err != nil {
			return err
		}
		if d.offers > 0 {
			if d.offers--; first[0] != 'N' {
				return errEncrypted
			}
			_, _ = in.Discard(1) // it is buffered
			continue
		}
		message, body, err := next(in, "CEKtZ")
		if err == nil {
			err = d.received(message, body)
		}
		if err != nil {
			return err
		}
	}
}

func (d *postgresDecoder) received(message byte, body []byte) error {
	for d.awaits("cf") {
		d.settle("")
	}
	switch message {
	case 'K':
		if len(body) >= 4 && d.session != nil {
			d.session(binary.BigEndian.Uint32(body), d.route.From)
		}
	case '1', '2', '3', 'T', 'n': // the ends of Parse, Bind, Close and Describe
		if d.awaits("PBCD") {
			d.confirmed(d.pending[0])
			d.settle("")
		}
	case 't':
		var description pgproto3.ParameterDescription
		if d.awaits("D") && d.statements.held[d.pending[0].name] != nil && description.Decode(body) == nil {
			d.statements.held[d.pending[0].name].types.Store(&description.ParameterOIDs)
		}
	case 'G':
		d.beginCopy()
	case 'W': // a stream of replication has no end to wait for
		if d.awaits("Q") {
			d.log.Answered(d.pending[0].query)
		}
	case 'D', 'C', 'I', 's':
		if !d.awaits("QE") {
			return errUnasked
		} else if d.awaits("E") && d.pending[0].portal != d.portals.held[d.pending[0].name] {
			return errors.New("it ran another portal than the one that it had last tried to bind")
		}
		d.result(message, strings.TrimSuffix(string(body), "\x00"))
	case 'E':
		var response pgproto3.ErrorResponse
		if err := response.Decode(body); err != nil {
			return err
		}
		d.refused(pgconn.ErrorResponseToPgError(&response).Error())
	case 'Z':
		if d.ready(string(body) == "T"); string(body) == "I" {
			d.portals.forgetAll() // none outlasts its transaction
		}
	}
	return nil
}

// beginCopy forgets the Syncs that the server will pass over.
func (d *postgresDecoder) beginCopy() {
	end := slices.IndexFunc(d.pending, func(a awaited) bool { return a.message == 'c' || a.message == 'f' })
	if d.copying = end < 0; d.copying {
		end = len(d.pending)
	}
	d.pending = slices.Concat(slices.DeleteFunc(slices.Clone(d.pending[:end]), func(a awaited) bool { return a.message == 'S' }), d.pending[end:])
}

func (d *postgresDecoder) result(message byte, tag string) {
	query := d.pending[0].query
	d.log.Update(query, func() {
		// Rows that are returned are counted as they pass, as a cursor's tag has only the last of them.
		counted, _ := strconv.ParseInt(tag[strings.LastIndexByte(tag, ' ')+1:], 10, 64)
		switch message {
		case 'D':
			query.Rows++
			d.returned++
		case 'C':
			if d.written == nil && mayHaveWritten(tag, counted, query.SQL) {
				d.written = &seen.Query{Head: d.head(), SQL: query.SQL}
			}
			query.Rows, query.Tag = query.Rows+max(0, counted-d.returned), tag
			d.deallocated(tag, query.SQL)
		case 'I':
			query.Empty = true
		}
	})
	if message != 'D' {
		if d.returned = 0; d.awaits("E") {
			d.settle("")
		}
	}
}

// mayHaveWritten goes by a statement's tag, of which some have no count, and some count what WITH returned.
func mayHaveWritten(tag string, counted int64, sql string) bool {
	switch verb, _, _ := strings.Cut(tag, " "); verb {
	case "CALL", "DO", "TRUNCATE":
		return true
	case "SELECT":
		start := strings.TrimSpace(sql)
		return counted > 0 && len(start) > 4 && strings.EqualFold(start[:4], "with") && changesRows(sql)
	case "FETCH", "MOVE":
		return false
	}
	return counted > 0
}

// changesRows tells UPDATE from FOR UPDATE by the SET that must follow it.
func changesRows(sql string) bool {
	words := strings.FieldsFunc(strings.ToLower(sql), func(c rune) bool { return c != '_' && !unicode.IsLetter(c) })
	return slices.ContainsFunc(words, func(word string) bool {
		return word == "insert" || word == "delete" || word == "merge" || word == "set"
	})
}

// refused gives an error to the query that it was about.
func (d *postgresDecoder) refused(problem string) {
	d.copying, d.returned = false, 0
	if d.awaits("QF") {
		query := d.pending[0].query
		d.log.Update(query, func() { query.Error = problem })
		return
	}
	var prepared *statement
	if d.failed = len(d.pending) > 0; d.awaits("PB") {
		prepared = d.pending[0].statement
	}
	for len(d.pending) > 0 && !d.awaits("SQF") {
		if item := d.pending[0]; item.query == nil {
			d.settle("")
		} else if prepared == nil || item.statement == prepared {
			d.settle(problem)
			return
		} else {
			break // it is another statement's, and is passed over
		}
	}
	if prepared != nil { // it was refused before it could be run
		d.log.Add(&seen.Query{Head: d.head(), SQL: prepared.sql, Error: problem})
	} else if d.last != nil && d.awaits("S") { // by the commit that follows the last
		d.log.Update(d.last, func() { d.last.Error = problem })
	}
}

// ready ends an exchange. A transaction that has written is work in progress, as its
// rows cannot be seen until it commits.
func (d *postgresDecoder) ready(inTransaction bool) {
	if d.written != nil && inTransaction {
		d.log.Await(d.written)
	} else if d.written != nil {
		d.log.Answered(d.written)
		d.written = nil
	}
	ends := "SQF"
	if d.failed {
		ends = "S"
	}
	if !d.started {
		d.started = true // this one only ends the start-up
		return
	}
	for len(d.pending) > 0 && !d.awaits(ends) {
		d.settle("it was not run, because of an earlier error")
	}
	if len(d.pending) > 0 {
		d.settle("")
	}
	d.failed, d.last = false, nil
}
