package environment

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"proofrig/internal/dirtree"
	"proofrig/internal/runtime"
	"proofrig/internal/seen"
	"proofrig/internal/spec"
	"proofrig/internal/wire"
)

// Linger readies an environment, before it starts, for people and agents to work in.
// It remembers only what is recent, and a deploy keeps the files that services made.
// dir is a folder that lasts as long as the environment and its snapshots.
func (e *Env) Linger(dir string, listener seen.Listener) {
	e.lingering = dir
	e.log.Roll(listener)
}

// Visit carries the connection of a client outside to a service, past the taps.
// It returns when the connection has ended.
func (e *Env) Visit(name string, port int, client net.Conn) {
	done := make(chan struct{})
	if e.listeners.Go(client, func() {
		defer close(done)
		e.carry(e.life, wire.Route{From: "host", To: name, Port: port}, client)
	}) {
		<-done
	}
}

// Own has a connection that Dial gave end at Disconnect.
func (e *Env) Own(conn net.Conn) net.Conn {
	closed := make(chan struct{})
	owned := &ownedConn{conn, sync.OnceFunc(func() { close(closed) })}
	e.listeners.Go(owned, func() { <-closed })
	return owned
}

type ownedConn struct {
	net.Conn
	release func()
}

func (c *ownedConn) NetConn() net.Conn { return c.Conn }
func (c *ownedConn) CloseWrite() error { return wire.CloseWrite(c.Conn) }

func (c *ownedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// Disconnect cuts every wire and every visitor's connection. Only Close may follow.
func (e *Env) Disconnect() {
	e.end()
	_ = e.listeners.Close() // it never fails
}

// Pause stops every process until Proceed. If it fails, the environment can only be closed.
func (e *Env) Pause(ctx context.Context) error {
	freeze := func(s *service) error { return s.box.Freeze(ctx) }
	if err := e.each(false, freeze); err != nil {
		return err
	}
	return e.each(true, freeze)
}

// Proceed undoes Pause, the backing services first.
func (e *Env) Proceed() error {
	thaw := func(s *service) error { return s.box.Thaw() }
	return errors.Join(e.each(true, thaw), e.each(false, thaw))
}

// StartBacking starts what a deploy needs to find running.
func (e *Env) StartBacking(ctx context.Context) error {
	for _, standIn := range e.standIns {
		standIn.start()
	}
	return e.each(true, func(s *service) error { return e.StartService(ctx, s.name) })
}

// Ports returns the ports of a service, the main one first.
func (s *Services) Ports(name string) []int { return s.wires.Ports(name) }

// State says whether a service is running, and if not, why.
func (e *Env) State(name string) (running bool, why string) {
	if standIn := e.standIns[name]; standIn != nil {
		standIn.mu.Lock()
		defer standIn.mu.Unlock()
		return standIn.open != nil, ""
	}
	s := e.services[name]
	if !s.switching.TryLock() {
		return false, "it is starting or stopping"
	}
	defer s.switching.Unlock()
	if limit := s.box.Strain().Exceeded; limit != nil {
		return false, limit.Error()
	}
	if s.process == nil {
		return false, ""
	}
	why = s.ended()
	return why == "", why
}

// carryOver ends the disk of a service whose sandbox has closed. In a lingering
// environment it returns the root of another plan, with the files that the service made.
func (e *Env) carryOver(ctx context.Context, s *service, to Plan) (root runtime.Layer, carried bool, err error) {
	if e.lingering == "" {
		return root, false, s.disk.Remove()
	}
	dir, err := os.MkdirTemp(e.lingering, "carried")
	if err != nil {
		return root, false, err
	}
	old := filepath.Join(dir, "old")
	saved, err := s.disk.Save(old)
	if err != nil {
		return root, false, err
	}
	root, err = to.withFiles(ctx, s.spec, filepath.Join(dir, "new"), func(archive io.Writer) error { return s.plan.packMade(ctx, s.spec, saved, archive) })
	return root, true, errors.Join(err, dirtree.Remove(old))
}

// packMade writes the files of a service's saved root that its build does not have.
func (p Plan) packMade(ctx context.Context, service spec.Service, saved runtime.Layer, archive io.Writer) error {
	workspace := p.CodeOf(service).Workspace
	saved.Dirs = slices.DeleteFunc(slices.Clone(saved.Dirs), func(dir string) bool { return slices.Contains(workspace.Root.Dirs, dir) })
	return piped(
		func(all io.Writer) error { return workspace.Runtime.Pack(saved, "/", all) },
		func(all io.Reader) error { return p.dropBuilt(ctx, service, all, archive) })
}

// withFiles saves in dir a service's built root, with those of some files that it lacks.
func (p Plan) withFiles(ctx context.Context, service spec.Service, dir string, files func(io.Writer) error) (runtime.Layer, error) {
	workspace := p.CodeOf(service).Workspace
	disk, err := workspace.Runtime.NewDisk(workspace.Root)
	if err != nil {
		return runtime.Layer{}, err
	}
	return fill(disk, dir, func(archive io.Writer) error {
		return piped(files, func(all io.Reader) error { return p.dropBuilt(ctx, service, all, archive) })
	})
}

// dropBuilt copies an archive, less the files that a service starts with anyway.
func (p Plan) dropBuilt(ctx context.Context, service spec.Service, from io.Reader, to io.Writer) (err error) {
	built, err := p.CodeOf(service).Workspace.Start(ctx, runtime.Spec{Hostname: "built"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, built.Close()) }()
	entries, kept := tar.NewReader(from), tar.NewWriter(to)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return kept.Close()
		} else if err != nil {
			return err
		}
		name := path.Join("/", header.Name)
		if file, err := built.Open(name); err == nil {
			_ = file.Close()
			continue
		} else if name == "/" || header.Typeflag == tar.TypeSymlink && path.Dir(name) == "/" { // the runtime's own
			continue
		}
		if err := kept.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(kept, entries); err != nil {
			return err
		}
	}
}

// fill unpacks an archive onto a disk, and saves that in dir.
func fill(disk runtime.Disk, dir string, archive func(io.Writer) error) (layer runtime.Layer, err error) {
	if err = piped(archive, disk.Unpack); err == nil {
		layer, err = disk.Save(dir)
	}
	return layer, errors.Join(err, disk.Remove())
}

// piped gives read what write writes, and returns when both have.
func piped(write func(io.Writer) error, read func(io.Reader) error) error {
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(writer)
		writer.CloseWithError(err)
		written <- err
	}()
	err := read(reader)
	if err == nil {
		_, _ = io.Copy(io.Discard, reader) // an archive ends in padding
	}
	reader.CloseWithError(err)
	if failed := <-written; err == nil {
		err = failed
	}
	return err
}
