package tap

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"proofrig/internal/backing/postgres"
	"proofrig/internal/expr"
	"proofrig/internal/seen"
)

// maxPrepared bounds the text of a connection's statements and portals together.
const maxPrepared = 256 << 20

// A statement is a prepared one. Its types are known if the client gave or asked for them.
type statement struct {
	sql   string
	types atomic.Pointer[[]uint32]
}

func (s *statement) weight() int { return len(s.sql) }

// A portal is a statement with its parameters.
type portal struct {
	*statement
	bind pgproto3.Bind
	size int
	// query is set once it has been run. Running it again fetches more rows.
	query *seen.Query
}

func (p *portal) weight() int { return p.size }

func (p *portal) args() expr.Value {
	args := make(expr.List, len(p.bind.Parameters))
	for i, data := range p.bind.Parameters {
		var oid uint32
		if types := p.types.Load(); types != nil && i < len(*types) {
			oid = (*types)[i]
		}
		formats := p.bind.ParameterFormatCodes
		args[i] = postgres.Decode(oid, len(formats) > 0 && formats[min(i, len(formats)-1)] == pgproto3.BinaryFormat, data)
	}
	return args
}

// names are a connection's statements, or its portals. A message changes them only once
// the server has confirmed it: one that is refused or passed over leaves the name as it was.
type names[T interface {
	comparable
	weight() int
}] struct {
	// held are the server's, and coming are those that it has yet to confirm.
	held, coming map[string]T
	// weight is about how many bytes they all hold.
	weight int
}

// overhead is about what a statement or portal holds besides its text.
const overhead = 256

// significant cuts a name as the server does.
func significant(name string) string { return name[:min(len(name), 63)] }

// expected gives what a name will mean if all goes well.
func (n *names[T]) expected(name string) T {
	if value, is := n.coming[name]; is {
		return value
	}
	return n.held[name]
}

func (n *names[T]) propose(name string, value T) {
	if n.coming == nil {
		n.held, n.coming = map[string]T{}, map[string]T{}
	}
	n.coming[name], n.weight = value, n.weight+overhead+value.weight()
}

// withdraw ends a proposal, whether it was confirmed or not.
func (n *names[T]) withdraw(name string, value T) {
	if n.weight -= overhead + value.weight(); n.coming[name] == value {
		delete(n.coming, name)
	}
}

func (n *names[T]) hold(name string, value T) {
	n.forget(name)
	n.held[name], n.weight = value, n.weight+overhead+value.weight()
}

func (n *names[T]) forget(name string) {
	if value, is := n.held[name]; is {
		n.weight -= overhead + value.weight()
		delete(n.held, name)
	}
}

func (n *names[T]) forgetAll() {
	for name := range n.held {
		n.forget(name)
	}
}

// madeByPrepare stands for a statement that SQL made, and no message.
func madeByPrepare(name string) *statement { return &statement{sql: "execute " + name} }

// extended reads a message of the extended protocol.
func (d *postgresDecoder) extended(message byte, body []byte) (item awaited, err error) {
	if item.message = message; d.statements.weight+d.portals.weight > maxPrepared {
		return item, fmt.Errorf("it has prepared over %d MiB of statements", maxPrepared>>20)
	}
	switch message {
	case 'P':
		var parse pgproto3.Parse
		err = parse.Decode(body)
		item.name, item.statement = significant(parse.Name), &statement{sql: parse.Query}
		item.statement.types.Store(&parse.ParameterOIDs)
		d.statements.propose(item.name, item.statement)
	case 'B':
		p := &portal{size: len(body)}
		err = p.bind.Decode(body)
		if p.statement = d.statements.expected(significant(p.bind.PreparedStatement)); p.statement == nil {
			p.statement = madeByPrepare(p.bind.PreparedStatement)
		}
		item.name, item.statement, item.portal = significant(p.bind.DestinationPortal), p.statement, p
		d.portals.propose(item.name, p)
	case 'E':
		var execute pgproto3.Execute
		err = execute.Decode(body)
		item.name = significant(execute.Portal)
		p := d.portals.expected(item.name)
		if p == nil {
			item.query = &seen.Query{SQL: "fetch from " + execute.Portal} // made by DECLARE
			break
		} else if p.query == nil {
			p.query = &seen.Query{SQL: p.sql, Args: p.args, Weight: p.size}
		}
		item.statement, item.portal, item.query = p.statement, p, p.query
	default:
		if len(body) < 2 {
			return item, errors.New("a message names nothing")
		}
		item.name, item.ofPortal = significant(string(body[1:len(body)-1])), body[0] == 'P'
	}
	return item, err
}

// confirmed gives a Parse, a Bind or a Close its effect.
func (d *postgresDecoder) confirmed(item awaited) {
	switch {
	case item.message == 'P':
		d.statements.hold(item.name, item.statement)
	case item.message == 'B':
		p := item.portal
		d.portals.hold(item.name, p)
		bound := d.statements.held[significant(p.bind.PreparedStatement)]
		if bound == nil {
			bound = madeByPrepare(p.bind.PreparedStatement)
		}
		// It is another than was expected, if a Parse that went before has failed.
		if p.query == nil {
			p.statement = bound
		} else if p.statement != bound {
			d.log.Update(p.query, func() { p.statement, p.query.SQL = bound, bound.sql })
		}
	case item.message == 'C' && item.ofPortal:
		d.portals.forget(item.name)
	case item.message == 'C':
		d.statements.forget(item.name)
	}
}

// deallocated forgets the statements that SQL has dropped, as PREPARE may use their names again.
func (d *postgresDecoder) deallocated(tag, sql string) {
	switch tag {
	case "DEALLOCATE ALL", "DISCARD ALL":
		unnamed := d.statements.held[""]
		if d.statements.forgetAll(); unnamed != nil {
			d.statements.hold("", unnamed)
		}
	case "DEALLOCATE":
		plain := strings.FieldsFunc(sql, func(c rune) bool {
			return c < utf8.RuneSelf && c != '_' && c != '$' && !unicode.IsLetter(c) && !unicode.IsDigit(c)
		})
		for _, name := range append(plain, strings.Split(sql, `"`)...) {
			if name != "" {
				d.statements.forget(significant(name))
				d.statements.forget(significant(strings.ToLower(name)))
			}
		}
	}
}
