// Package logbuf keeps a program's output in bounded memory.
package logbuf

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A Buffer keeps the start and the end of what is written to it.
// It is safe for concurrent use.
type Buffer struct {
	mu         sync.Mutex
	half       int
	head, tail []byte
	total      int64
}

// New returns a buffer that keeps about limit bytes.
func New(limit int) *Buffer { return &Buffer{half: limit / 2} }

// NewLog returns a buffer of the size that a log in a bundle may have.
func NewLog() *Buffer { return New(1 << 20) }

func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += int64(len(data))
	room := min(len(data), b.half-len(b.head))
	b.head, b.tail = append(b.head, data[:room]...), append(b.tail, data[room:]...)
	if len(b.tail) > 2*b.half {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-b.half:]...)
	}
	return len(data), nil
}

// Len counts all the bytes that were ever written.
func (b *Buffer) Len() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total
}

// Bytes returns the output, and whether that is all of it. A line marks any gap,
// and no line is left cut in two: half a secret could not be recognised.
func (b *Buffer) Bytes() (data []byte, whole bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total <= int64(2*b.half) {
		return slices.Concat(b.head, b.tail), true
	}
	head := b.head[:bytes.LastIndexByte(b.head, '\n')+1]
	_, tail, _ := bytes.Cut(b.tail[len(b.tail)-b.half:], []byte("\n"))
	tail = tail[:bytes.LastIndexByte(tail, '\n')+1] // a program that floods is stopped in mid-line
	return slices.Concat(head, fmt.Appendf(nil, "[%d bytes left out]\n", b.total-int64(len(head)+len(tail))), tail), false
}

// Since returns what is kept of the output after its first offset bytes. The two lines
// that a gap would cut are left out, as they would join into one that was never written.
func (b *Buffer) Since(offset int64) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	head := b.head[min(offset, int64(len(b.head))):]
	tailStart := b.total - int64(len(b.tail))
	tail := b.tail[max(0, min(offset, b.total)-tailStart):]
	if offset < tailStart && tailStart > int64(len(b.head)) {
		head = head[:bytes.LastIndexByte(head, '\n')+1]
		_, tail, _ = bytes.Cut(tail, []byte("\n"))
	}
	return slices.Concat(head, tail)
}

// Last returns up to n lines that are not blank, from the end of data.
func Last(data []byte, n int) []string {
	var lines []string
	for len(data) > 0 && len(lines) < n {
		start := bytes.LastIndexByte(data, '\n')
		if line := strings.TrimRight(string(data[start+1:]), "\r \t"); line != "" {
			lines = append(lines, line)
		}
		data = data[:max(start, 0)]
	}
	slices.Reverse(lines)
	return lines
}
