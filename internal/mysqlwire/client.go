package mysqlwire

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"time"
)

// maxMessage bounds a row or an event.
const maxMessage = 128 << 20

const maxColumns = 1<<16 - 1

// A Client is a connection that has signed in. It is not safe for concurrent use.
type Client struct {
	Greeting
	conn     net.Conn
	in       *bufio.Reader
	sequence byte
	status   uint16
}

// MariaDB reports whether the server is that, and not Oracle's.
func (c *Client) MariaDB() bool { return strings.Contains(c.Version, "MariaDB") }

// InTransaction reports whether the last statement left one open.
func (c *Client) InTransaction() bool { return c.status&InTransaction != 0 }

// Close says goodbye, which keeps a warning out of the server's log.
func (c *Client) Close() error {
	const quit = 0x01
	_ = c.conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = c.conn.Write([]byte{1, 0, 0, 0, quit}) // it may be gone already
	return c.conn.Close()
}

// during cuts the connection if ctx ends before work does.
func (c *Client) during(ctx context.Context, work func() error) error {
	defer context.AfterFunc(ctx, func() { _ = c.conn.Close() })()
	err := work()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *Client) send(data []byte) error {
	for size := fullPacket; size == fullPacket; data = data[size:] {
		size = min(len(data), fullPacket)
		if _, err := c.conn.Write(append([]byte{byte(size), byte(size >> 8), byte(size >> 16), c.sequence}, data[:size]...)); err != nil {
			return err
		}
		c.sequence++
	}
	return nil
}

// receive returns an error packet as a *Refusal.
func (c *Client) receive() (Message, error) {
	m, err := Read(c.in, maxMessage)
	switch c.sequence = m.Sequence + 1; {
	case err != nil:
		return m, fmt.Errorf("the connection to the database was lost: %w", err)
	case m.Size > maxMessage:
		return m, fmt.Errorf("a row is over %d MiB", maxMessage>>20)
	case m.Is(Failed):
		return m, m.Refusal()
	}
	return m, nil
}

// A Receiver is told what a script gives. Any of its functions may be nil.
type Receiver struct {
	// Columns begins each list of rows.
	Columns func([]Column)
	// Row may keep its cells, of which nil is NULL.
	Row func([][]byte) error
	// Affected is called for each statement that gives no list.
	Affected func(int64)
}

// Query sends SQL. The server's error is a *Refusal, and after any other the client is of no more use.
func (c *Client) Query(ctx context.Context, sql string, to Receiver) error {
	const query = 0x03
	return c.during(ctx, func() error {
		c.sequence = 0
		err := c.send(append([]byte{query}, sql...))
		for more := true; more && err == nil; more = c.status&MoreResults != 0 {
			err = c.result(to)
		}
		return err
	})
}

// Rows sends SQL, and returns all the rows that it gives, with "" for NULL.
func (c *Client) Rows(ctx context.Context, sql string) (rows [][]string, err error) {
	err = c.Query(ctx, sql, Receiver{Row: func(cells [][]byte) error {
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell)
		}
		rows = append(rows, row)
		return nil
	}})
	return rows, err
}

// Exec sends SQL, and drops what it gives.
func (c *Client) Exec(ctx context.Context, sql string) error { return c.Query(ctx, sql, Receiver{}) }

func (c *Client) result(to Receiver) error {
	m, err := c.receive()
	if err != nil {
		return err
	}
	if m.Is(OK) {
		var affected uint64
		if affected, c.status, err = m.Outcome(c.Can); to.Affected != nil {
			to.Affected(int64(affected))
		}
		return err
	}
	header := Fields{Data: m.Data}
	count := header.Length()
	if header.Err != nil || len(header.Data) > 0 || count > maxColumns {
		return ErrMalformed
	}
	var columns []Column
	for m, err = c.receive(); err == nil && !m.Ends(); m, err = c.receive() {
		column, err := readColumn(m.Data, c.Can)
		if columns = append(columns, column); err != nil || len(columns) > int(count) {
			return ErrMalformed
		}
	}
	if err != nil {
		return err
	} else if len(columns) != int(count) {
		return ErrMalformed
	}
	if to.Columns != nil {
		to.Columns(columns)
	}
	return c.rows(len(columns), to)
}

func (c *Client) rows(columns int, to Receiver) error {
	m, err := c.receive()
	for ; err == nil && !m.Ends(); m, err = c.receive() {
		r, cells := Fields{Data: m.Data}, make([][]byte, columns)
		for i := range cells {
			cells[i] = r.Text()
		}
		if len(r.Data) > 0 {
			return ErrMalformed
		}
		if r.Err == nil && to.Row != nil {
			r.Err = to.Row(cells)
		}
		if r.Err != nil {
			return r.Err
		}
	}
	if err == nil {
		_, c.status, err = m.Outcome(c.Can)
	}
	return err
}

// Events reads the binary log from a place in it to its end. The client is then of no more use.
func (c *Client) Events(ctx context.Context, file string, offset uint32, each func(event []byte) error) error {
	const dump, doNotWait = 0x12, 1
	// Without the second, MariaDB rewrites its events for an older reader.
	if err := c.Exec(ctx, "set @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4"); err != nil {
		return err
	}
	return c.during(ctx, func() error {
		c.sequence = 0
		request := append(binary.LittleEndian.AppendUint32([]byte{dump}, offset), doNotWait, 0, 0, 0, 0, 0)
		if err := c.send(append(request, file...)); err != nil {
			return err
		}
		for {
			m, err := c.receive()
			if err != nil || m.Ends() {
				return err
			}
			if !m.Is(OK) {
				return ErrMalformed
			}
			if err := each(m.Data[1:]); err != nil {
				return err
			}
		}
	})
}
