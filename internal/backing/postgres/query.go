package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"proofrig/internal/backing"
	"proofrig/internal/expr"
	"proofrig/internal/sqltext"
)

// Query runs a script as the superuser, a statement at a time, as psql would.
func (d *Database) Query(ctx context.Context, dial backing.Dial, script string, args []expr.Value, readOnly bool) (backing.Result, error) {
	result := backing.Result{Rows: expr.List{}}
	if readOnly {
		script = "set default_transaction_read_only = on;" + script
	}
	err := d.session(ctx, dial, true, func(conn *pgconn.PgConn) error {
		for _, statement := range sqltext.Split(script) {
			err := query(ctx, conn, statement, args, &result)
			if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
				result.Refusal = refusal.Error()
				return nil
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return result, err
}

func query(ctx context.Context, conn *pgconn.PgConn, statement sqltext.Statement, args []expr.Value, result *backing.Result) error {
	if statement.Data != nil {
		tag, err := conn.CopyFrom(ctx, bytes.NewReader(statement.Data), statement.Text)
		result.Affected += tag.RowsAffected()
		return err
	}
	sql, used := sqltext.Renumber(statement.Text)
	description, err := conn.Prepare(ctx, "", sql, nil)
	if err != nil {
		return err
	}
	params := make([][]byte, len(description.ParamOIDs))
	for i := range min(len(params), len(used)) {
		params[i] = parameter(args[used[i]], description.ParamOIDs[i])
	}
	reader := conn.ExecPrepared(ctx, "", params, nil, nil)
	rows := readRows(reader, description.Fields)
	tag, err := reader.Close()
	// A select may have no columns, and its rows still count.
	if len(description.Fields) > 0 || tag.Select() {
		result.Rows = rows
	}
	if !tag.Select() {
		result.Affected += tag.RowsAffected()
	}
	return err
}

func readRows(reader *pgconn.ResultReader, fields []pgconn.FieldDescription) expr.Value {
	rows, types, size := expr.List{}, pgtype.NewMap(), 0
	for reader.NextRow() {
		row := new(expr.Map)
		for i, text := range reader.Values() {
			size += len(text)
			if row.Set(fields[i].Name, decode(types, fields[i].DataTypeOID, text)); row.Len() <= i {
				return expr.Absent{Reason: fmt.Sprintf("two columns are called %q; name them apart with AS", fields[i].Name)}
			}
		}
		if rows = append(rows, row); len(rows) > backing.MaxRows || size > backing.MaxBytes {
			return expr.Absent{Reason: fmt.Sprintf("the result is over %d rows or %d MiB; count or filter it in the SQL", backing.MaxRows, backing.MaxBytes>>20)}
		}
	}
	return rows
}

// Decode reads a parameter as it was sent, in text or in binary. One of a type that
// is not known is text, or else hex.
func Decode(oid uint32, binary bool, data []byte) expr.Value {
	types := pgtype.NewMap()
	if !binary || data == nil {
		return decode(types, oid, data)
	}
	if t, known := types.TypeForOID(oid); known && oid != pgtype.JSONOID && oid != pgtype.JSONBOID {
		if value, err := t.Codec.DecodeValue(types, oid, pgtype.BinaryFormatCode, data); err == nil {
			if at, ok := value.(time.Time); ok && oid != pgtype.DateOID {
				return expr.String(at.UTC().Format(time.RFC3339Nano))
			}
			if text, err := types.Encode(oid, pgtype.TextFormatCode, value, []byte{}); err == nil {
				return decode(types, oid, text)
			}
		}
	}
	if oid == pgtype.JSONBOID {
		data = bytes.TrimPrefix(data, []byte{1}) // its version
	}
	if utf8.Valid(data) && !bytes.Contains(data, []byte{0}) {
		return decode(types, oid, data)
	}
	return expr.String(fmt.Sprintf(`\x%x`, data))
}

// decode reads the text form of a value, so that nothing is rounded.
func decode(types *pgtype.Map, oid uint32, text []byte) expr.Value {
	if text == nil {
		return expr.Null{}
	}
	switch oid {
	case pgtype.BoolOID:
		// The server writes t or f, and takes from a client any start of these that only one has.
		word := strings.ToLower(strings.TrimSpace(string(text)))
		begins := func(whole string) bool { return word != "" && word != "o" && strings.HasPrefix(whole, word) }
		if yes := slices.ContainsFunc([]string{"true", "yes", "on", "1"}, begins); yes || slices.ContainsFunc([]string{"false", "no", "off", "0"}, begins) {
			return expr.Bool(yes)
		}
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		return expr.NumberOrText(string(text))
	case pgtype.JSONOID, pgtype.JSONBOID:
		if value, err := expr.ParseJSON(text); err == nil {
			return value
		}
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		if at, err := time.Parse(time.DateTime, strings.TrimSuffix(string(text), "+00")); err == nil {
			return expr.String(at.Format(time.RFC3339Nano))
		}
	}
	if t, known := types.TypeForOID(oid); known {
		var array pgtype.Array[*string]
		if codec, ok := t.Codec.(*pgtype.ArrayCodec); ok && types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &array) == nil && isRegular(array) {
			return decodeArray(types, codec.ElementType.OID, array.Dims, array.Elements)
		}
	}
	return expr.String(text)
}

// isRegular reports whether an array has the items that its dimensions say. One that an app sends may not.
func isRegular(array pgtype.Array[*string]) bool {
	const mostDimensions = 6
	size := 1
	for _, dim := range array.Dims {
		if size *= int(dim.Length); size <= 0 || size > len(array.Elements) {
			return false
		}
	}
	return len(array.Dims) <= mostDimensions && (size == len(array.Elements) || len(array.Elements) == 0)
}

func decodeArray(types *pgtype.Map, oid uint32, dims []pgtype.ArrayDimension, elements []*string) expr.Value {
	list := expr.List{}
	for len(elements) > 0 {
		size := 1
		switch {
		case len(dims) > 1:
			size = int(dims[1].Length)
			for _, dim := range dims[2:] {
				size *= int(dim.Length)
			}
			list = append(list, decodeArray(types, oid, dims[1:], elements[:size]))
		case elements[0] == nil:
			list = append(list, expr.Null{})
		default:
			list = append(list, decode(types, oid, append([]byte{}, *elements[0]...)))
		}
		elements = elements[size:]
	}
	return list
}

func parameter(value expr.Value, oid uint32) []byte {
	list, isList := value.(expr.List)
	switch {
	case value.Kind() == "null":
		return nil
	case !isList, oid == pgtype.JSONOID, oid == pgtype.JSONBOID, oid == pgtype.TextOID:
		return append([]byte{}, expr.Text(value)...)
	}
	items := make([]string, len(list))
	for i, item := range list {
		if items[i] = string(parameter(item, oid)); item.Kind() == "null" {
			items[i] = "NULL"
		} else if _, nested := item.(expr.List); !nested {
			items[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(items[i]) + `"`
		}
	}
	return []byte("{" + strings.Join(items, ",") + "}")
}

// Literal writes a value into SQL that ends with before, so that it stays a value.
func (*Database) Literal(before string, value expr.Value) string {
	escaped := strings.ReplaceAll(expr.Text(value), "'", "''")
	if sqltext.ContextAfter(before) == sqltext.InString {
		return escaped
	}
	switch value.(type) {
	case *expr.Number, expr.Bool, expr.Null:
		return " " + escaped + " " // apart, or 1-${{ -1 }} would start a comment
	default:
		return " '" + escaped + "' "
	}
}
