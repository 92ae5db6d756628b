// Package worker is the part of a cluster's worker that is the same for all work: it waits
// in a pod for one client, and tells that what confines it.
//
// The client comes by running Connect in the pod. They meet at an abstract socket, which
// belongs to the pod's network, and no sandbox is on that network.
package worker

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// A Task is what a worker is asked to do.
type Task string

// The tasks.
const (
	Verify  Task = "verify"
	Preview Task = "preview"
	Doctor  Task = "doctor"
)

const (
	// Program is how a worker's image must name proofrig.
	Program = "proofrig"
	// ClaimTime is how long a worker waits for its client.
	ClaimTime = 30 * time.Second

	socket = "@proofrig-worker"
)

// Serve gives the first client that comes, and no other, to do.
func Serve(ctx context.Context, do func(Task, io.ReadWriteCloser) error) error {
	facts := make(chan map[string]string, 1)
	go func() { facts <- examine(ctx) }()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	_ = listener.SetDeadline(time.Now().Add(ClaimTime)) // fails only once it is closed
	conn, err := listener.Accept()
	if _ = listener.Close(); err != nil {
		return errors.Join(errors.New("no run came for this worker"), context.Cause(ctx))
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	reader := bufio.NewReader(conn)
	line, err := reader.ReadSlice('\n') // which is no longer than the buffer
	task := string(line)
	if err == nil {
		err = json.NewEncoder(conn).Encode(<-facts)
	}
	if err != nil {
		return err
	}
	return do(Task(strings.TrimSpace(task)), struct {
		io.Reader
		io.WriteCloser
	}{reader, conn})
}

// Connect joins a stream to the worker of this pod, until either ends.
func Connect(in io.Reader, out io.Writer) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return fmt.Errorf("reach the worker: %w", err)
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, in)
		_ = conn.CloseWrite()
	}()
	_, err = io.Copy(out, conn)
	return err
}

// Greet names the task to a worker, and returns what that has found out about its pod.
func Greet(from *bufio.Reader, to io.Writer, task Task) (map[string]string, error) {
	if _, err := fmt.Fprintln(to, task); err != nil {
		return nil, err
	}
	line, err := from.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	var facts map[string]string
	if json.Unmarshal(line, &facts) != nil || facts == nil {
		return nil, fmt.Errorf("the pod answered %.80q; see that its image is one of proofrig's", line)
	}
	return facts, nil
}
