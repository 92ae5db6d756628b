package compose_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/compose-spec/compose-go/v2/dotenv"

	"proofrig/internal/captest"
	"proofrig/internal/spec"
)

func withEnvFile(text string) (env map[string]string, notes spec.Problems, err error) {
	proof, err := spec.Load(".", gather(".", texts{"compose.yaml": "services: {a: {image: a, env_file: a.env}}", "a.env": text}))
	if err != nil {
		return nil, nil, err
	}
	env = map[string]string{}
	for _, variable := range proof.Manifest.Services[0].Value.Env {
		env[variable.Name] = variable.Value.String()
	}
	return env, proof.Manifest.Notes(), nil
}

func envFiles() []string {
	return []string{
		"A=é b\n", "export A=\"é b\"\r\n", "A='é b' # why", "\ufeffA = é b  \r", "  A: é b", "# caf\xe9\nA=é b", "A=old\nA=é b\n\n",
		"\xff\xfeA\x00=\x00\xe9\x00 \x00b\x00\r\x00\n\x00",
	}
}

func TestEnvFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range envFiles() {
		if env, notes, err := withEnvFile(text); !maps.Equal(env, texts{"A": "é b"}) || len(notes) > 0 {
			t.Errorf("%q gave %q, %v and %v", text, env, notes, err)
		}
	}
	for text, want := range map[string]string{
		"B=1\nA=caf\xe9": "a.env:2:1: the value of A is not UTF-8", "A=\"caf\xe9\"": "not UTF-8", "A\x00=\x001\x00": "if the file is UTF-16",
		"A=“b”": "curly quotes are part of the value", "B=1\n\ufeffA=1": "invisible character (U+FEFF)", "A=\"b\nB=1": "close any quotes", "set A=1": "not NAME=value",
	} {
		if _, notes, err := withEnvFile(text); !strings.Contains(fmt.Sprint(notes, err), want) {
			t.Errorf("%q gave %v and %v", text, notes, err)
		}
	}
}

func TestHugeProjectsAreRefused(t *testing.T) {
	captest.Run(t, func() {
		includes, doubling := texts{"30.yaml": "services: {}"}, "A0=aaaaaaaa\n"
		for i := range 30 {
			includes[fmt.Sprintf("%d.yaml", i)] = "include: [" + strings.Repeat(fmt.Sprintf("%d.yaml,", i+1), 10) + "]"
			doubling += fmt.Sprintf("A%d=$A%d$A%[2]d\n", i+1, i)
		}
		includes["compose.yaml"] = "include: [0.yaml]"
		long := "x-a: &a " + strings.Repeat("a", 10_000) + "\nx-b: [" + strings.Repeat("*a,", 1500) + "]\nservices: {}"
		for _, c := range []struct {
			want       string
			repository texts
		}{
			{"expand to more than 500000 values", includes},
			{"expand to more than 500000 values", texts{"long.yaml": long, "compose.yaml": "include: [" + strings.Repeat("long.yaml,", 500) + "]"}},
			{"extending itself", texts{"compose.yaml": "services: {a: {extends: b}, b: {extends: a}}"}},
			{"expand to more than 16 MiB", texts{"compose.yaml": "services: {a: {image: a}}", ".env": doubling}},
		} {
			if _, err := spec.Load(".", gather(".", c.repository)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %.300v, want %s", err, c.want)
			}
		}
	})
}

// Read a statement at a time, an env file gives what compose-go makes of the whole.
func FuzzEnvFile(f *testing.F) {
	for _, text := range append(envFiles(), layered()[".env"]) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, _, err := withEnvFile(text)
		if err != nil || !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") || strings.Contains(text, "PWD") || strings.Contains(text, "COMPOSE_") {
			return
		}
		if want, err := dotenv.UnmarshalWithLookup(text+"\n", nil); err == nil && !maps.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// A project gives services, or problems that each have a place and a hint.
func FuzzProject(f *testing.F) {
	f.Add(layered()["compose.yaml"], layered()["compose.override.yaml"])
	f.Add("services: {db: {image: 'postgres:16', command: -c max_connections=5}, r: {image: redis, command: [sh, -c, 'redis-server --port 6379']}}", "")
	f.Fuzz(func(t *testing.T, file, override string) {
		repository := layered()
		repository["compose.yaml"], repository["compose.override.yaml"] = file, override
		_, err := spec.Load(".", gather(".", repository))
		problems, _ := errors.AsType[spec.Problems](err)
		if (err == nil) != (len(problems) == 0) {
			t.Fatalf("got %v", err)
		}
		for _, problem := range problems {
			if problem.File == "" || problem.Line < 1 || problem.Hint == "" {
				t.Fatalf("no place or hint: %+v", problem)
			}
		}
	})
}
