package courier

import (
	"archive/tar"
	"bytes"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func run(t testing.TB, dir, script string) string {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestIgnoresAgreeWithGit(t *testing.T) {
	top := t.TempDir()
	app := filepath.Join(top, Project)
	run(t, top, `git init -q app; cd app; mkdir -p a/b/a b/c; touch x.log a/x.log a/b/a/y a/b/z b/c/x.log b/y '{y,z}' '#y' 'a/y '`)
	line := rapid.SampledFrom([]string{
		"a", "a/", "/a", "!a", "b/", "!b/", "*.log", "!x.log", "/*.log", "a/b", "**/a", "a/**", "!a/b/", "a/**/y", "*", "!*/", "[xy]*", "{y,z}", `\#y`, "#y", "y ", `y\ `, "b/*", "?", "",
	})
	rapid.Check(t, func(r *rapid.T) {
		for _, dir := range []string{".", "a"} {
			text := strings.Join(rapid.SliceOfN(line, 0, 4).Draw(r, dir), "\n")
			if err := os.WriteFile(filepath.Join(app, dir, ".gitignore"), []byte(text), 0o600); err != nil {
				r.Fatal(err)
			}
		}
		want := strings.FieldsFunc(run(t, app, "git ls-files -z --others --exclude-standard"), func(c rune) bool { return c == 0 })
		for i := range want {
			want[i] = Project + "/" + want[i]
		}
		w := &walker{top: top, found: Survey{}}
		if err := w.walk(Project, nil, false); err != nil || !slices.Equal(slices.Sorted(maps.Keys(w.found)), want) {
			r.Fatalf("%v: found %q, and git %q", err, slices.Sorted(maps.Keys(w.found)), want)
		}
	})
}

func TestOnlyChangesAreCarried(t *testing.T) {
	top, into := t.TempDir(), t.TempDir()
	run(t, top, `mkdir -p app/out; cd app; echo out >.gitignore; for f in same gone edited mode out/tracked out/made; do echo 1 >$f; done`)
	var known, survey, archive bytes.Buffer
	if err := (Survey{"app/out/tracked": ""}).Encode(&known); err != nil || Run(top, false, &known, &survey) != nil {
		t.Fatal("no survey was made")
	}
	run(t, top, `cd app; rm gone; for f in edited out/tracked out/made "$(printf 'odd\n\377')"; do echo 2 >"$f"; done; chmod +x mode; chmod 0 edited
		ln -s /etc/passwd link; mkfifo pipe; mkdir -p nested/.git; echo 2 >nested/.git/config; echo 2 >nested/file; truncate -s 101M huge`)
	if err := Run(top, true, &survey, &archive); err != nil {
		t.Fatal(err)
	}
	parcels, err := Receive(&archive, into)
	got := map[string]string{}
	for _, p := range parcels {
		data, _ := os.ReadFile(filepath.Join(into, p.File))
		got[strings.TrimPrefix(p.Path, "app/")] = strings.TrimSpace(string(data)) + map[bool]string{true: "+"}[p.Executable || p.TooLarge]
	}
	want := map[string]string{"gone": "", "edited": "2", "mode": "1+", "out/tracked": "2", "odd\n\377": "2", "link": "/etc/passwd", "nested/file": "2", "huge": "+"}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("%v: got %q", err, got)
	}
}

func archiveOf(t testing.TB, headers ...tar.Header) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, header := range headers {
		if header.Format = tar.FormatGNU; archive.WriteHeader(&header) != nil {
			t.Fatalf("%+v cannot be written", header)
		}
		_, _ = archive.Write([]byte("a")) // where there is room for it
	}
	return out.Bytes()
}

func TestWhatNoCourierSendsIsRefused(t *testing.T) {
	for name, header := range map[string]tar.Header{
		"a size that adds to the allowance": {Name: "a", Typeflag: deleted, Size: -1 << 40},
		"a size that overflows it":          {Name: "a", Typeflag: tooLarge, Size: math.MaxInt64},
		"a hard link":                       {Name: "a", Typeflag: tar.TypeLink, Linkname: "b"},
		"a long name":                       {Name: strings.Repeat("a", maxPath+1), Typeflag: deleted},
	} {
		if parcels, err := Receive(bytes.NewReader(archiveOf(t, header)), t.TempDir()); err == nil || !strings.Contains(err.Error(), "tampered") {
			t.Errorf("%s gave %d parcels, %v", name, len(parcels), err)
		}
	}
}

// Whatever an archive says, all that it leaves is a plain file for each parcel that has content.
func FuzzReceive(f *testing.F) {
	f.Add(archiveOf(f, tar.Header{Name: "app/a", Typeflag: tar.TypeReg, Size: 1, Mode: 0o4755}, tar.Header{Name: "app/b", Typeflag: deleted}))
	f.Add(archiveOf(f, tar.Header{Name: "0", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "../out", Typeflag: tar.TypeReg, Size: 1}, tar.Header{Name: "c", Typeflag: tooLarge}))
	f.Fuzz(func(t *testing.T, archive []byte) {
		top := t.TempDir()
		into := filepath.Join(top, "into")
		if err := os.Mkdir(into, 0o700); err != nil {
			t.Fatal(err)
		}
		parcels, err := Receive(bytes.NewReader(archive), into)
		beside, _ := os.ReadDir(top)
		left, _ := os.ReadDir(into)
		parcels = slices.DeleteFunc(parcels, func(p Parcel) bool { return p.File == "" })
		if len(beside) != 1 || err == nil && len(left) != len(parcels) {
			t.Fatalf("%+v left %v beside %v", parcels, left, beside)
		}
		for _, p := range parcels {
			if info, err := os.Lstat(filepath.Join(into, p.File)); err != nil || info.Mode() != 0o600 || info.Size() > MaxFile {
				t.Fatalf("%+v is %+v, %v", p, info, err)
			}
		}
	})
}

// Whatever a .gitignore says before, its last line decides on the name that it spells out.
func FuzzIgnores(f *testing.F) {
	f.Add("*\n!a/**\r\n[", "{a,b}[1]*")
	f.Add("\ufeff# a\n\\ \n/", "#a b")
	f.Fuzz(func(t *testing.T, text, name string) {
		if name == "" || strings.ContainsAny(name, "/\\\r\n") || !utf8.ValidString(name) {
			return
		}
		spelt := regexp.MustCompile(`[^\w]`).ReplaceAllString(name, `\$0`)
		for start, want := range map[string]bool{"\n": true, "\n!": false} {
			if ignores(nil).with("app", text+start+spelt).match("app/sub/"+name, false) != want {
				t.Fatalf("after %q, it is not %t that %q is ignored", start+spelt, want, name)
			}
		}
	})
}
