// Package dockerfile builds a Dockerfile out of sandboxes.
//
// An engine's own builder can give a command all of the network or none. Here each
// RUN is a sandbox like any other, with the gate, the limits and the OCI runtime of
// an install. The text is read by BuildKit's parser.
package dockerfile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"proofrig/internal/cache"
	"proofrig/internal/oci"
	"proofrig/internal/runtime"
	"proofrig/internal/textfile"
)

const (
	maxBytes        = 1 << 20
	maxInstructions = 2000
)

// A Workshop does the work of a build. Its archives are files in the form of
// package link. A fault in what it is given is a *runtime.BuildError.
type Workshop interface {
	// Settings returns all of those of an image that the runtime has pulled.
	Settings(image *runtime.Image) v1.Config
	// Stack saves, in the new folder dir, some archives on top of a layer.
	Stack(ctx context.Context, from runtime.Layer, archives []string, dir string) (runtime.Layer, error)
	// Run saves, in the new folder dir, what a command changes.
	Run(ctx context.Context, step Step, dir string) (runtime.Layer, error)
	// Read writes an archive of the file or folder that a path leads to, as ".".
	Read(ctx context.Context, from runtime.Layer, path string, to io.Writer) error
}

// A Step is one RUN.
type Step struct {
	From    runtime.Layer
	User    string
	Command runtime.Command
	Loans   []Loan
	Outside runtime.Outside
	Limits  runtime.Limits
}

// A Loan is a file or folder that a step has, and that its layer does not keep.
type Loan struct {
	Target string
	File   bool
	// Archive holds it as ".". With none, it is an empty folder of the user's.
	Archive string
}

// A Builder is what every build on one engine shares.
type Builder struct {
	Workshop Workshop
	Cache    *cache.Cache
	// Turn waits until no one else is doing some work.
	Turn func(work string) (done func())
	// Scratch is a folder for temporary files.
	Scratch string
	Arch    string
}

type build struct {
	Builder
	runtime.Build
	dir    string
	escape rune
	stages []instructions.Stage
	// given are the caller's arguments, and global those that stand before any FROM.
	given, global variables
	// expanded and exposed count towards maxExpansion and maxPorts.
	expanded, exposed int
	built             map[int]*stage
	// bases are the digests of the images that it has used.
	bases   []string
	context *listing
}

func fault(format string, args ...any) error {
	return &runtime.BuildError{Reason: fmt.Sprintf(format, args...)}
}

// at puts a line before a fault that has none.
func at(place []parser.Range, err error) error {
	broke, faulty := errors.AsType[*runtime.BuildError](err)
	if !faulty || len(place) == 0 || strings.HasPrefix(broke.Reason, "Dockerfile:") {
		return err
	}
	return fault("Dockerfile:%d: %s", place[0].Start.Line, broke.Reason)
}

// Build builds the stages that the target needs, and no others.
func (builder Builder) Build(ctx context.Context, request runtime.Build) (_ *runtime.Image, err error) {
	b := &build{Builder: builder, Build: request, built: map[int]*stage{}}
	if b.Output == nil {
		b.Output = io.Discard
	}
	if err := b.parse(); err != nil {
		return nil, err
	}
	target := len(b.stages) - 1
	if b.Target != "" {
		if target = b.named(strings.ToLower(b.Target), len(b.stages)); target < 0 {
			return nil, fault("the Dockerfile has no stage %q", b.Target)
		}
	}
	if b.dir, err = os.MkdirTemp(b.Scratch, "dockerfile"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	last, err := b.stage(ctx, target)
	if err != nil {
		return nil, err
	}
	image := oci.Describe("sha256:"+sum(append(b.bases, b.Key)...), last.config)
	image.Root = last.layer
	return image, nil
}

func sum(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (b *build) parse() error {
	if len(b.Dockerfile) > maxBytes {
		return fault("the Dockerfile is larger than %d MiB; move its long parts into files, and COPY those", maxBytes>>20)
	}
	var globals []instructions.ArgCommand
	parsed, err := parser.Parse(bytes.NewReader(textfile.Clean(b.Dockerfile)))
	if err == nil && len(parsed.AST.Children) > maxInstructions {
		return fault("the Dockerfile has more than %d instructions; put some into a script", maxInstructions)
	}
	if err == nil {
		b.escape = parsed.EscapeToken
		b.stages, globals, err = instructions.Parse(parsed.AST, nil)
	}
	if placed, ok := errors.AsType[*parser.LocationError](err); ok && len(placed.Locations) > 0 {
		_, reason, _ := strings.Cut(err.Error(), "parse error on line ")
		if _, reason, ok = strings.Cut(reason, ": "); !ok {
			reason = err.Error()
		}
		return at(placed.Locations[0], fault("%s", reason))
	} else if err != nil {
		return fault("the Dockerfile cannot be read: %v", err)
	}
	if len(b.stages) == 0 {
		return fault("the Dockerfile has no FROM")
	}
	b.given = b.given.with(b.Args...)
	b.predefine()
	for _, command := range globals {
		if err := b.declare(command.Args, &b.global); err != nil {
			return at(command.Location(), err)
		}
	}
	return nil
}

// predefine sets the arguments that need no ARG before a FROM.
func (b *build) predefine() {
	values := map[string]string{"TARGETSTAGE": cmp.Or(b.Target, b.stages[len(b.stages)-1].Name, "default")}
	for _, side := range []string{"BUILD", "TARGET"} {
		maps.Copy(values, map[string]string{side + "PLATFORM": "linux/" + b.Arch, side + "OS": "linux", side + "OSVERSION": "", side + "ARCH": b.Arch, side + "VARIANT": ""})
	}
	for name, value := range values {
		if given, set := b.given.get(name); set {
			value = given
		}
		b.global = append(b.global, name+"="+value)
	}
}

// named returns the last stage of a name among the first so many, or -1. The parser
// has put their names in lower case.
func (b *build) named(name string, among int) int {
	for i, s := range slices.Backward(b.stages[:among]) {
		if s.Name != "" && s.Name == name {
			return i
		}
	}
	return -1
}

// source returns the stage or the image that --from names.
func (s *stage) source(ctx context.Context, name string) (*stage, error) {
	index, err := strconv.Atoi(name)
	if err != nil {
		if index = s.named(strings.ToLower(name), len(s.stages)); index < 0 {
			return s.image(ctx, name)
		}
	}
	switch {
	case index < 0 || index >= len(s.stages):
		return nil, fault("there is no stage %s", name)
	case index == s.index:
		return nil, fault("the stage %s needs itself", name)
	case index > s.index:
		return nil, fault("the stage %s comes later; move it before this one", name)
	}
	return s.stage(ctx, index)
}

func (b *build) image(ctx context.Context, name string) (*stage, error) {
	s := &stage{build: b}
	switch name {
	case "":
		return nil, fault("the name of the image is empty; give its ARG a value")
	case "scratch":
		return s, nil
	}
	image, err := b.Base(ctx, name)
	if err != nil {
		return nil, err
	}
	settings := b.Workshop.Settings(image)
	s.layer, s.config, b.bases = image.Root, *settings.DeepCopy(), append(b.bases, image.Digest)
	return s, nil
}

// stage builds one stage, unless it has been built.
func (b *build) stage(ctx context.Context, index int) (*stage, error) {
	written := b.stages[index]
	if s := b.built[index]; s != nil {
		return s, nil
	}
	name, err := b.expand(written.BaseName, b.global)
	var base *stage
	if parent := b.named(name, index); err == nil && parent >= 0 {
		base, err = b.stage(ctx, parent)
	} else if err == nil {
		base, err = b.image(ctx, name)
	}
	if err != nil {
		return nil, at(written.Location, err)
	}
	fmt.Fprintln(b.Output, written.SourceCode)
	if platform, _ := b.expand(written.Platform, b.global); platform != "" && !strings.Contains(platform+"/", b.Arch+"/") {
		fmt.Fprintf(b.Output, "(built for linux/%s, the engine's own platform, and not for %s)\n", b.Arch, platform)
	}
	s := &stage{build: b, index: index, layer: base.layer, config: *base.config.DeepCopy(), variables: base.variables}
	if err := s.carryOut(ctx, written); err != nil {
		return nil, at(written.Location, err)
	}
	b.built[index] = s
	return s, nil
}
