package dockerfile

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"proofrig/internal/runtime"
)

// scriptPath is where a here-document that names its own interpreter is put.
const scriptPath = "/.dockerfile-script"

// A lender makes a loan, only if the step is really run.
type lender struct {
	key  string
	lend func() (Loan, error)
}

func (s *stage) run(ctx context.Context, c *instructions.RunCommand) error {
	step := Step{User: cmp.Or(s.config.User, "0"), Outside: s.Outside, Limits: s.Limits}
	switch network := instructions.GetNetwork(c); {
	case network == instructions.NetworkHost:
		return fault("RUN --network=host is refused; remove it, and list the hosts that it needs in egress.install")
	case slices.Contains(c.FlagsUsed, "security") || slices.Contains(c.FlagsUsed, "device"):
		return fault("RUN --security and --device are refused, as a build gets no privilege; remove them")
	case network == instructions.NetworkNone:
		step.Outside = runtime.Outside{}
	}
	var lenders []lender
	for _, mount := range instructions.GetMounts(c) {
		if l, err := s.lender(ctx, mount); err != nil {
			return err
		} else if l.lend != nil {
			lenders = append(lenders, l)
		}
	}
	argv, script := s.commandOf(c.ShellDependantCmdLine)
	if script != "" {
		lenders = append(lenders, lender{script, func() (Loan, error) {
			archive, err := s.spool(func(to io.Writer) error {
				writer := tar.NewWriter(to)
				err := writer.WriteHeader(&tar.Header{Name: ".", Mode: 0o755, Size: int64(len(script))})
				_, unwritten := io.WriteString(writer, script)
				return errors.Join(err, unwritten, writer.Close())
			})
			return Loan{Target: scriptPath, File: true, Archive: archive}, err
		}})
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	step.From = s.layer
	step.Command = runtime.Command{Argv: argv, Dir: s.absolute("."), Env: variables(step.Outside.Env).with(s.variables...), Stdout: s.Output, Stderr: s.Output}
	inputs := []string{fmt.Sprintf("run %q %q %q %q %q %v", argv, s.variables, step.Command.Dir, step.User, step.Outside.Key, step.Limits)}
	for _, l := range lenders {
		inputs = append(inputs, l.key)
	}
	cached, err := s.advance(inputs, func(dir string) (runtime.Layer, error) {
		for _, l := range lenders {
			loan, err := l.lend()
			if err != nil {
				return runtime.Layer{}, err
			}
			step.Loans = append(step.Loans, loan)
		}
		return s.Workshop.Run(ctx, step, dir)
	})
	if cached {
		fmt.Fprintln(s.Output, "(cached)")
	}
	return err
}

// commandOf also returns the text of a script, if the command is to run one.
func (s *stage) commandOf(line instructions.ShellDependantCmdLine) (argv []string, script string) {
	if len(line.Files) == 0 || len(line.CmdLine) != 1 {
		return s.argv(line.CmdLine, line.PrependShell), ""
	}
	text := line.CmdLine[0]
	if parser.MustParseHeredoc(text) == nil { // the shell reads them itself
		for _, file := range line.Files {
			text += "\n" + file.Data + file.Name
		}
		return s.argv([]string{text}, true), ""
	}
	if text = line.Files[0].Data; line.Files[0].Chomp {
		text = parser.ChompHeredocContent(text)
	}
	if strings.HasPrefix(text, "#!") {
		return []string{scriptPath}, text
	}
	return s.argv([]string{text}, true), ""
}

// lender gives an empty one for a mount that a step can do without.
func (s *stage) lender(ctx context.Context, mount *instructions.Mount) (lender, error) {
	target := s.absolute(mount.Target)
	switch {
	case mount.Type == instructions.MountTypeSecret || mount.Type == instructions.MountTypeSSH:
		if mount.Required {
			return lender{}, fault("a build is given no %s; the gate adds the credentials of the registries in egress.install", mount.Type)
		}
		return lender{}, nil
	case target == "/":
		return lender{}, fault("nothing can be mounted at /; give the mount another target")
	case mount.Type != instructions.MountTypeBind && mount.From == "": // a cache starts empty, so that no revision can leave another anything
		return lender{"empty " + target, func() (Loan, error) { return Loan{Target: target}, nil }}, nil
	}
	origin, err := s.origin(ctx, mount.From)
	if err != nil {
		return lender{}, err
	}
	name, isFile := path.Join("/", mount.Source), false
	p, err := s.parcel(ctx, origin, fmt.Sprintf("lend %q %q", name, target), func(ctx context.Context, to io.Writer) error {
		found, err := origin.match(ctx, name)
		if err != nil {
			return err
		}
		if len(found) != 1 {
			return fault("the source of a mount cannot be a pattern")
		}
		isFile = found[0].Typeflag != tar.TypeDir
		w := s.newWriter(to, transfer{from: mount.From})
		return errors.Join(w.tree(found[0], ".", true), w.Close())
	})
	return lender{p.key, func() (Loan, error) {
		archive, err := s.spool(func(to io.Writer) error { return p.write(ctx, to) })
		return Loan{Target: target, File: isFile, Archive: archive}, err
	}}, err
}
