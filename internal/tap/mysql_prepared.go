package tap

import (
	"fmt"
	"math"

	"proofrig/internal/expr"
	"proofrig/internal/mysqlwire"
	"proofrig/internal/seen"
)

// A mysqlStatement is a prepared one.
type mysqlStatement struct {
	sql string
	// ready says that the server has told how many parameters it has, and problem why it never will.
	ready      bool
	problem    string
	parameters int
	// reported says that its problem is in the log, so that a run that was already on its way is no second query.
	reported bool
	// guessed says that the server had named no statement so when the client did.
	guessed bool
	// types are those of the last run, which the next need not repeat.
	types []uint16
	// long holds the parameters that were sent ahead of the next run, in parts.
	long map[int][]byte
	// query is its last run, to which a cursor's rows belong.
	query *seen.Query
}

func (d *mysqlDecoder) aboutStatement(command *mysqlCommand, r *mysqlwire.Fields) (err error) {
	if command.code == comPrepare {
		d.latest = &mysqlStatement{sql: string(r.Data)}
		command.statement = d.latest
		return d.hold(len(r.Data))
	}
	id := uint32(r.Uint(4))
	s := d.statements[id]
	if id == math.MaxUint32 {
		s = d.latest
	}
	if s == nil {
		// It is still a query, though the server will refuse it.
		s = &mysqlStatement{sql: fmt.Sprintf("-- the statement with the number %d", id), guessed: true}
	}
	switch command.statement = s; command.code {
	case comClose:
		if delete(d.statements, id); s.ready {
			d.prepared -= len(s.sql)
		}
		d.dropLong(s)
	case comReset:
		d.dropLong(s)
	case comLongData:
		if s.long == nil {
			s.long = map[int][]byte{}
		}
		n := int(r.Uint(2))
		s.long[n] = append(s.long[n], r.Data...)
		return d.hold(len(r.Data))
	case comFetch:
		command.query = s.query
	default:
		if s.reported {
			break
		}
		s.query = &seen.Query{SQL: s.sql, Weight: len(r.Data), Args: func() expr.Value { return expr.Absent{Reason: "the statement was never prepared"} }}
		if command.query, command.unbound = s.query, r; s.ready {
			command.query.Args, command.query.Weight = d.bind(command)
		}
	}
	return nil
}

func (d *mysqlDecoder) hold(size int) error {
	if d.prepared += size; d.prepared > maxPrepared {
		return fmt.Errorf("its prepared statements are over %d MiB", maxPrepared>>20)
	}
	return nil
}

func (d *mysqlDecoder) dropLong(s *mysqlStatement) (size int) {
	for _, data := range s.long {
		size += len(data)
	}
	s.long, d.prepared = nil, d.prepared-size
	return size
}

func (d *mysqlDecoder) wasPrepared(in *input, s *mysqlStatement, m mysqlwire.Message) error {
	r := mysqlwire.Fields{Data: m.Data}
	first, id, columns, parameters := r.Uint(1), uint32(r.Uint(4)), r.Uint(2), r.Uint(2)
	if first != mysqlwire.OK || r.Err != nil {
		return mysqlwire.ErrMalformed
	}
	s.ready, s.parameters, d.statements[id] = true, int(parameters), s
	for _, later := range d.pending {
		if later.statement == s && later.unbound != nil {
			args, weight := d.bind(later)
			d.log.Update(later.query, func() { later.query.Args, later.query.Weight = args, weight })
		}
	}
	if r.Take(3); d.can&mysqlwire.OptionalMetadata != 0 && r.Uint(1) == 0 {
		return nil
	}
	for _, count := range []uint64{parameters, columns} {
		if count == 0 {
			continue
		}
		if _, err := d.definitions(in, count); err != nil {
			return err
		}
	}
	return nil
}

// bind reads the types of a run's parameters, and leaves their values to whoever asks for them.
func (d *mysqlDecoder) bind(command *mysqlCommand) (args func() expr.Value, weight int) {
	const countFollows, bulkTypesFollow = 0x08, 0x80
	s, r, long := command.statement, *command.unbound, command.statement.long
	weight, command.unbound = len(r.Data)+d.dropLong(s), nil
	count, named := s.parameters, d.can&mysqlwire.QueryAttributes != 0
	if command.code == comBulk {
		if r.Uint(2)&bulkTypesFollow != 0 {
			s.types = readTypes(&r, count, false)
		}
		types := s.types
		return func() expr.Value { return readBulk(r, types) }, weight
	}
	if flags, _ := r.Uint(1), r.Uint(4); named && (count > 0 || flags&countFollows != 0) {
		count = int(min(r.Length(), math.MaxUint16))
	}
	var nulls []byte
	if count > 0 {
		if nulls = r.Take((count + 7) / 8); r.Uint(1) == 1 {
			s.types = readTypes(&r, count, named)
		}
	}
	types, wanted := s.types, s.parameters
	return func() expr.Value {
		if len(types) < wanted {
			return unreadArgs()
		}
		r := r // each call starts afresh
		if values := readValues(&r, types[:wanted], nulls, long); r.Err == nil {
			return values
		}
		return unreadArgs()
	}, weight
}

func unreadArgs() expr.Value { return expr.Absent{Reason: "its parameters could not be decoded"} }

func readTypes(r *mysqlwire.Fields, count int, named bool) (types []uint16) {
	for len(types) < count && r.Err == nil {
		if types = append(types, uint16(r.Uint(2))); named {
			r.Text()
		}
	}
	return types
}

func readValues(r *mysqlwire.Fields, types []uint16, nulls []byte, long map[int][]byte) expr.List {
	values := expr.List{}
	for i, typ := range types {
		switch data, sentAhead := long[i]; {
		case sentAhead:
			values = append(values, mysqlwire.Sent(typ, data))
		case i/8 < len(nulls) && nulls[i/8]>>(i%8)&1 == 1:
			values = append(values, expr.Null{})
		default:
			values = append(values, r.Parameter(typ))
		}
	}
	return values
}

// readBulk gives a list of parameters for each row of one of MariaDB's batches.
func readBulk(r mysqlwire.Fields, types []uint16) expr.Value {
	rows := expr.List{}
	for len(r.Data) > 0 && len(types) > 0 {
		row := make(expr.List, len(types))
		for i, typ := range types {
			if row[i] = (expr.Null{}); r.Uint(1) == 0 {
				row[i] = r.Parameter(typ)
			}
		}
		rows = append(rows, row)
	}
	if r.Err != nil || len(r.Data) > 0 {
		return unreadArgs()
	}
	return rows
}

// skipAttributes passes over what Oracle's clients put before a query's text.
func skipAttributes(r *mysqlwire.Fields) {
	if count, _ := int(min(r.Length(), math.MaxUint16)), r.Length(); count > 0 {
		nulls, _ := r.Take((count+7)/8), r.Uint(1)
		readValues(r, readTypes(r, count, true), nulls, nil)
	}
}
