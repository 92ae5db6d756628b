package dockerfile

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"proofrig/internal/cache"
	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

// A notebook is a workshop that only notes the files that it is given, and the variables of the last RUN.
type notebook struct{ files, env []string }

func (*notebook) Settings(*runtime.Image) v1.Config                            { return v1.Config{} }
func (*notebook) Read(context.Context, runtime.Layer, string, io.Writer) error { return nil }

func (n *notebook) Run(_ context.Context, step Step, dir string) (runtime.Layer, error) {
	n.env = step.Command.Env
	return runtime.Layer{Dirs: []string{dir}}, nil
}

func (n *notebook) Stack(_ context.Context, _ runtime.Layer, archives []string, dir string) (_ runtime.Layer, err error) {
	for _, archive := range archives {
		err = errors.Join(err, link.Scan(archive, func(header *tar.Header, _ int64) {
			if header.Typeflag == tar.TypeReg {
				n.files = append(n.files, header.Name)
			} else if owner := link.Owner(header); owner != "" {
				n.files = append(n.files, header.Name+"@"+owner)
			}
		}))
	}
	return runtime.Layer{Dirs: []string{dir}}, err
}

func tarOf(to io.Writer, files map[string]string) error {
	writer := tar.NewWriter(to)
	for name, text := range files {
		_ = writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}) // Close reports it
		_, _ = io.WriteString(writer, text)
	}
	return writer.Close()
}

// try returns the files that a Dockerfile copies, and its log.
func try(t *testing.T, text string) (files, log string, err error) {
	var large bytes.Buffer
	if err := tarOf(&large, map[string]string{"zeros": string(make([]byte, 9000))}); err != nil {
		t.Fatal(err)
	}
	notes, log, err := tryWith(t, text, large.String())
	return strings.Join(notes.files, " "), log, err
}

// tryWith has an archive in the context, as large.tar.
func tryWith(t *testing.T, text, archive string, args ...string) (_ *notebook, log string, err error) {
	layers, notes, said := cache.Open(t.TempDir(), "test"), new(notebook), new(strings.Builder)
	defer layers.Close()
	builder := Builder{Workshop: notes, Cache: layers, Turn: func(string) func() { return func() {} }, Scratch: t.TempDir(), Arch: "arm64"}
	_, err = builder.Build(t.Context(), runtime.Build{
		Dockerfile: []byte(text), Args: args, Output: said, Limits: runtime.Limits{Disk: 8192},
		Base: func(context.Context, string) (*runtime.Image, error) { return new(runtime.Image), nil },
		Context: func(to io.Writer) error {
			return tarOf(to, map[string]string{"lock": "", "apps/web/lock": "", "apps/web/main": "", "large.tar": archive})
		},
	})
	slices.Sort(notes.files)
	return notes, said.String(), err
}

func TestCopy(t *testing.T) {
	for instruction, want := range map[string]string{
		"COPY apps/*/lock /to/":                                     "/to/lock",
		"COPY lock apps/web/main /to":                               "/to /to",
		"USER 7\nWORKDIR /own":                                      "/own@7:7",
		"FROM scratch AS a\nFROM a AS a\nCOPY lock /second\nFROM a": "/second",
		"COPY ../../lock /to":                                       "/to",
		"COPY --exclude=*/main apps /to":                            "/to/web/lock",
		"WORKDIR /é f\r\nCOPY [\"lock\", \".\"]":                    "/é f/lock",
	} {
		if got, _, err := try(t, "\ufeffFROM scratch\r\n"+instruction); err != nil || got != want {
			t.Errorf("%s gave %q and %v, want %q", instruction, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for instruction, want := range map[string]string{
		"RUN --network=host true":                    "--network=host is refused",
		"RUN --security=insecure true":               "security",
		"RUN --mount=type=secret,id=k,required true": "given no secret",
		"RUN --mount=type=ssh,required true":         "given no ssh",
		"RUN --mount=type=cache,target=/ true":       "nothing can be mounted at /",
		"ADD https://files.example/a /":              "fetch it with RUN",
		"ADD large.tar /":                            "expands past limits.disk",
		"COPY absent /":                              "the context has no absent",
		"COPY --from=0 a b":                          "needs itself",
		"COPY --from=next a b\nFROM base AS next\nFROM base\nCOPY --from=0 a b": "the stage next comes later",
		"ADD --checksum=sha256:0 lock /":                                        "only for a URL",
		"VOLUME $UNSET":                                                         "the path of the volume is empty",
		"WORKDIR " + strings.Repeat("/a", 3000):                                 "longer than 4095 bytes",
		"EXPOSE 1-65535 1-65535 1-65535":                                        "ports are exposed",
		"ENV a=" + strings.Repeat("${a:-", 3000) + strings.Repeat("}", 3000):    "more than 2000 of $",
		"COPY --from=7 a b":                                                     "no stage 7",
		"COPY --chmod=999 lock /":                                               "not an octal mode",
		"COPY --parents lock /":                                                 "unknown flag: --parents",
		"EXPOSE http":                                                           "not a port",
		"FROM $UNSET":                                                           "give its ARG a value",
		"MOVE a b":                                                              "unknown instruction",
	} {
		_, _, err := try(t, "FROM base\n"+instruction+"\n")
		if fault, ok := errors.AsType[*runtime.BuildError](err); !ok || !strings.HasPrefix(fault.Reason, "Dockerfile:2: ") || !strings.Contains(fault.Reason, want) {
			t.Errorf("%.80s: %v, want a fault on line 2 with %q", instruction, err, want)
		}
	}
}

func TestAnotherPlatformIsPointedOut(t *testing.T) {
	for platform, want := range map[string]bool{"linux/amd64": true, "$BUILDPLATFORM": false, "linux/arm64/v8": false} {
		if _, log, err := try(t, "FROM --platform="+platform+" base"); err != nil || strings.Contains(log, "own platform") != want {
			t.Errorf("%s gave %v and\n%s", platform, err, log)
		}
	}
}

func TestVariablesAreAsInBuildKit(t *testing.T) {
	for text, want := range map[string]string{
		"ENV A=env\nARG A=arg":                              "A=arg",
		"ARG A=arg\nENV A=env":                              "A=env",
		"ENV A=env\nARG A":                                  "A=env",
		"ENV A=env\nARG A=arg\nFROM first":                  "A=env",
		"ARG A=arg\nFROM first":                             "A=arg",
		"ARG V=1.2.3\nENV A=${V//./_}${U:-${V%.*}}":         "A=1_2_31.2",
		"ARG TARGETSTAGE":                                   "TARGETSTAGE=first",
		"FROM base AS os-given\nENV A=1\nFROM os-$TARGETOS": "A=1",
	} {
		notes, _, err := tryWith(t, "FROM base AS first\n"+text+"\nRUN true\n", "", "TARGETOS=given")
		if err != nil || !slices.Contains(notes.env, want) {
			t.Errorf("%q gave %q and %v, want %s", text, notes.env, err, want)
		}
	}
}

func TestWhatWouldGrowWithoutEndIsRefused(t *testing.T) {
	var many strings.Builder
	for i := range maxVariables {
		fmt.Fprintf(&many, " v%d=1", i)
	}
	for text, want := range map[string]string{
		"ENV a=xx\n" + strings.Repeat("ENV a=$a$a\n", 60):                   "could expand past 16 MiB",
		"ENV a=" + strings.Repeat("x", 9000) + "\nENV a=${a//x/${a//x/$a}}": "could expand past 16 MiB",
		"ENV" + many.String():                       "more than 2000 variables",
		strings.Repeat("USER a\n", maxInstructions): "more than 2000 instructions",
		strings.Repeat("#\n", maxBytes):             "larger than 1 MiB",
	} {
		if _, _, err := try(t, "FROM base\n"+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

// soundly fails unless a build worked or was the Dockerfile's fault, and wrote only clean paths below a folder.
func soundly(t *testing.T, text, archive, below string) {
	notes, _, err := tryWith(t, text, archive)
	if _, faulty := errors.AsType[*runtime.BuildError](err); err != nil && !faulty {
		t.Errorf("%q gave %v", text, err)
	}
	for _, name := range notes.files {
		if name, _, owned := strings.Cut(name, "@"); !owned && name != path.Clean(name) || !strings.HasPrefix(name, below) {
			t.Errorf("%q wrote %q", text, name)
		}
	}
}

func FuzzDockerfile(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	verbs := strings.Fields("FROM ARG ENV RUN COPY ADD WORKDIR USER EXPOSE VOLUME CMD ENTRYPOINT SHELL HEALTHCHECK ONBUILD #")
	words := strings.Fields(`a AS lock apps / .. * ** [ [] ["a"] $a ${a:-b} ${a//b/c} ${ a=b " \ <<E E NONE 80 --from=a --parents --mount=type=bind,target=x COPY RUN`)
	for range 200 {
		text := "FROM base AS a\n"
		for range 1 + random.IntN(2) {
			text += verbs[random.IntN(len(verbs))]
			for range random.IntN(4) {
				text += " " + words[random.IntN(len(words))]
			}
			text += "\n"
		}
		f.Add(text + "FROM a\n")
	}
	f.Fuzz(func(t *testing.T, text string) { soundly(t, text, "", "/") })
}
