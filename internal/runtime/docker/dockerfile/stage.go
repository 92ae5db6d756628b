package dockerfile

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"proofrig/internal/cache"
	"proofrig/internal/runtime"
)

const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// maxPorts bounds how many a build may expose, with each of a range counted.
const maxPorts = 1 << 17

// A stage is an image in the making: a layer, and the parcels that are to go on it.
type stage struct {
	*build
	index   int
	layer   runtime.Layer
	pending []parcel
	config  v1.Config
	// variables are its arguments and its environment. Of an ARG and an ENV with one name, the later wins, as in BuildKit.
	variables variables
	// hasCmd says that its command is its own, and not its base's.
	hasCmd bool
	// place is where the present instruction stands.
	place []parser.Range
}

// A parcel is an archive that is written only if no cached layer has it already.
type parcel struct {
	key   string
	write func(context.Context, io.Writer) error
}

func (s *stage) carryOut(ctx context.Context, written instructions.Stage) error {
	triggers := s.config.OnBuild
	if s.config.OnBuild = nil; variables(s.config.Env).index("PATH") < 0 {
		s.config.Env = append(s.config.Env, defaultPath)
	}
	if len(s.config.Env) > maxVariables || len(triggers) > maxInstructions {
		return fault("its base has more than %d variables or %d ONBUILD instructions", maxVariables, maxInstructions)
	}
	s.variables = s.variables.with(s.config.Env...)
	for _, trigger := range triggers {
		parsed, err := parser.Parse(strings.NewReader(trigger))
		var command instructions.Command
		if err == nil {
			command, err = instructions.ParseCommand(parsed.AST.Children[0])
		}
		if err != nil {
			return fault("its base has ONBUILD %s: %v", trigger, err)
		}
		s.place = written.Location
		if err := s.obey(ctx, command); err != nil {
			return err
		}
	}
	for _, command := range written.Commands {
		s.place = command.Location()
		if err := s.obey(ctx, command); err != nil {
			return at(s.place, err)
		}
	}
	return s.flush(ctx)
}

func (s *stage) obey(ctx context.Context, command instructions.Command) error {
	fmt.Fprintln(s.Output, command)
	if arg, ok := command.(*instructions.ArgCommand); ok {
		return s.declare(arg.Args, &s.variables)
	}
	if err := s.fillIn(command); err != nil {
		return err
	}
	switch c := command.(type) {
	case *instructions.RunCommand:
		return s.run(ctx, c)
	case *instructions.CopyCommand:
		return s.copy(ctx, transfer{SourcesAndDest: c.SourcesAndDest, from: c.From, chown: c.Chown, chmod: c.Chmod, exclude: c.ExcludePatterns})
	case *instructions.AddCommand:
		if c.Checksum != "" {
			return fault("--checksum is only for a URL, which cannot be added; fetch and check it with RUN")
		}
		unpack := c.Unpack == nil || *c.Unpack
		return s.copy(ctx, transfer{SourcesAndDest: c.SourcesAndDest, chown: c.Chown, chmod: c.Chmod, exclude: c.ExcludePatterns, unpack: unpack})
	case *instructions.WorkdirCommand:
		s.config.WorkingDir = s.absolute(c.Path)
		return s.makeFolder(s.config.WorkingDir)
	case *instructions.EnvCommand:
		for _, pair := range c.Env {
			if err := assign(&s.variables, pair.Key, pair.Value); err != nil {
				return err
			}
			s.config.Env = variables(s.config.Env).with(pair.String())
		}
	case *instructions.VolumeCommand:
		for _, volume := range c.Volumes {
			if volume == "" {
				return fault("the path of the volume is empty; give its variable a value")
			}
			s.config.Volumes = including(s.config.Volumes, volume)
		}
	case *instructions.ExposeCommand:
		return s.expose(c.Ports)
	default:
		s.set(command)
	}
	return nil
}

// set carries out the instructions that change only settings. Labels, the
// maintainer and the stop signal mean nothing to a sandbox.
func (s *stage) set(command instructions.Command) {
	switch c := command.(type) {
	case *instructions.UserCommand:
		s.config.User = c.User
	case *instructions.ShellCommand:
		s.config.Shell = c.Shell
	case *instructions.CmdCommand:
		s.config.Cmd, s.hasCmd = s.argv(c.CmdLine, c.PrependShell), true
	case *instructions.EntrypointCommand:
		if s.config.Entrypoint = s.argv(c.CmdLine, c.PrependShell); !s.hasCmd {
			s.config.Cmd = nil
		}
	case *instructions.HealthCheckCommand:
		s.config.Healthcheck = &v1.HealthConfig{Test: c.Health.Test}
	case *instructions.OnbuildCommand:
		s.config.OnBuild = append(s.config.OnBuild, c.Expression)
	}
}

func including(set map[string]struct{}, member string) map[string]struct{} {
	if set == nil {
		set = map[string]struct{}{}
	}
	set[member] = struct{}{}
	return set
}

func (s *stage) argv(words []string, inShell bool) []string {
	if !inShell {
		return words
	}
	program := s.config.Shell
	if len(program) == 0 {
		program = []string{"/bin/sh", "-c"}
	}
	return append(slices.Clone(program), strings.Join(words, " "))
}

func (s *stage) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", s.config.WorkingDir, name)
}

func (s *stage) expose(written []string) error {
	words, err := lex(s.build, strings.Join(written, " "), s.variables, shell.NewLex(s.escape).ProcessWords)
	if err != nil {
		return err
	}
	for _, word := range words {
		ports, protocol, _ := strings.Cut(word[strings.LastIndex(word, ":")+1:], "/")
		first, last, _ := strings.Cut(ports, "-")
		from, badFirst := strconv.ParseUint(first, 10, 16)
		to, badLast := strconv.ParseUint(cmp.Or(last, first), 10, 16)
		if badFirst != nil || badLast != nil || to < from {
			return fault("%q is not a port", word)
		}
		if s.exposed += int(to-from) + 1; s.exposed > maxPorts {
			return fault("more than %d ports are exposed; name each range once", maxPorts)
		}
		for port := from; port <= to; port++ {
			s.config.ExposedPorts = including(s.config.ExposedPorts, fmt.Sprint(port, "/", strings.ToLower(cmp.Or(protocol, "tcp"))))
		}
	}
	return nil
}

// advance replaces the layer by one that depends on it and on some inputs, which
// compute saves in a new folder unless the cache has it.
func (s *stage) advance(inputs []string, compute func(dir string) (runtime.Layer, error)) (cached bool, err error) {
	work := sum(slices.Concat([]string{s.Arch, s.layer.Image}, s.layer.Dirs, inputs)...)
	defer s.Turn(work)()
	// The cache keeps so many entries of each kind, and one build makes many.
	kind := fmt.Sprint("dockerfile-", work[0]%4)
	layer, cached, err := cache.Fill(s.Cache, s.Cache.Key(kind, work), func(dir string) (runtime.Layer, error) { return compute(filepath.Join(dir, "layer")) })
	if err == nil {
		s.layer = layer
	}
	return cached, err
}

// flush puts the pending parcels on the layer.
func (s *stage) flush(ctx context.Context) error {
	parcels := s.pending
	if s.pending = nil; len(parcels) == 0 {
		return nil
	}
	var keys []string
	for _, p := range parcels {
		keys = append(keys, p.key)
	}
	_, err := s.advance(keys, func(dir string) (runtime.Layer, error) {
		var archives []string
		for _, p := range parcels {
			archive, err := s.spool(func(to io.Writer) error { return p.write(ctx, to) })
			if err != nil {
				return runtime.Layer{}, err
			}
			archives = append(archives, archive)
		}
		return s.Workshop.Stack(ctx, s.layer, archives, dir)
	})
	return err
}
