package source

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A folder is a scratch repository with one commit, whose files are older than its index.
type folder struct {
	testing.TB
	dir string
}

func newFolder(t testing.TB, initFlags string) folder {
	f := folder{t, filepath.Join(t.TempDir(), "repo")}
	must(t, os.Mkdir(f.dir, 0o755))
	f.sh("git init -q -b main " + initFlags + `; mkdir -p d/e d.x; echo 500 | tee a d/b d/e/c d.x/y d-z; : >empty; ln -s a link
		touch -h -d 2020-01-01 a d/b d/e/c d.x/y d-z empty link; git add -A; git commit -qm base`)
	return f
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f folder) sh(script string) string {
	f.Helper()
	var complaints strings.Builder
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stderr = f.dir, &complaints
	cmd.Env = append(inherited(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.test", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.test")
	out, err := cmd.Output()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, &complaints)
	}
	return strings.TrimSpace(string(out))
}

func (f folder) open() *Repo {
	f.Helper()
	repo, err := Open(f.Context(), f.dir, f.TempDir())
	must(f, err)
	return repo
}

// The oracle is git with no index to trust, so that it reads every file.
func TestWorkingTreeIsWhatGitReadsFromTheFiles(t *testing.T) {
	const sameStamp = "echo 400 >a; touch -d 2020-01-01 a"
	for name, script := range map[string]string{
		"unchanged":                "",
		"same size and mtime":      "touch -d 2020-01-01 a; git add a; " + sameStamp,
		"and a later index":        "touch -d 2020-01-01 a; git add a; " + sameStamp + "; touch -d tomorrow .git/index",
		"ctime is not trusted":     "git config core.trustctime false; git config core.checkStat minimal; " + sameStamp + "; git status",
		"assumed unchanged":        "git update-index --assume-unchanged a d/b; rm d/b; " + sameStamp,
		"skipped":                  "git update-index --skip-worktree a; " + sameStamp,
		"skipped and deleted":      "git update-index --skip-worktree a; rm a",
		"emptied":                  ": >a; echo 1 >empty",
		"staged, then put back":    "echo 1 >a; git add a; echo 500 >a",
		"staged by id":             "git update-index --cacheinfo 100644,$(echo 1 | git hash-object -w --stdin),empty",
		"mode":                     "chmod +x a; git update-index --chmod=+x d/b",
		"intent to add":            "echo 1 >new; : >none; : >left; git add -N new none left; rm left",
		"folder becomes link":      "mv d moved; ln -s moved d",
		"folder becomes file":      "rm -r d; echo 1 >d",
		"file becomes folder":      "rm a link; mkdir a link; echo 1 >a/b",
		"link moves":               "ln -sfn d link",
		"version 4":                `echo 1 >"d/$(printf %0200d 1)"; git add -A; git update-index --index-version 4 --skip-worktree d/b; ` + sameStamp,
		"split":                    "git update-index --split-index; echo 1 >d/b; git add d/b; git rm -q d-z; " + sameStamp,
		"many files":               "git config feature.manyFiles true; git config index.threads 2; git update-index --index-version 4; git status; echo 1 >d/new",
		"conflict":                 "git switch -qc b; echo 1 >a; git commit -qam b; git switch -q main; echo 2 >a; git commit -qam c; git merge b || true",
		"line ends":                `echo '* text=auto' >.gitattributes; printf '1\r\n' >a; printf '2\r\n' >new`,
		"no index":                 "rm .git/index",
		"no commit":                "git switch -q --orphan none; echo 1 >a",
		"nothing":                  "git switch -q --orphan none",
		"output in other encoding": "git config i18n.logOutputEncoding UTF-16",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t, map[bool]string{true: "--object-format=sha256"}[len(name)%3 == 0])
			f.sh(script)
			repo := f.open()
			tree, err := repo.WorkingTree(t.Context())
			must(t, err)
			stored, err := output(repo.private(t.Context(), nil, "ls-tree", "-r", "-z", tree.ID), nil) // before the oracle adds any object
			must(t, err)
			listed, _, err := parseListing(string(stored))
			must(t, err)
			want := f.sh("export GIT_INDEX_FILE=$PWD/../index; git add -A; git write-tree")
			committed := f.sh("git rev-parse -q --verify HEAD^{tree} || true")
			if tree.ID != want || tree.Dirty != (want != committed) || !slices.Equal(tree.Entries, listed) {
				t.Errorf("got %+v, want:\n%s", tree, f.sh("git ls-tree -r "+want))
			}
		})
	}
}

func TestWhatIsMissingOrMeaninglessOnPurposeIsNoChange(t *testing.T) {
	for name, script := range map[string]string{
		"sparse":       "git sparse-checkout set d.x; test ! -e d",
		"sparse index": "git sparse-checkout init --cone --sparse-index; git sparse-checkout set d.x; test ! -e d",
		"no modes":     "git config core.fileMode false; chmod +x a",
		"no links":     "git config core.symlinks false; rm link; git checkout -q link; test ! -L link",
		"old trees":    `git reset -q $(git commit-tree -m old $(git cat-file tree HEAD^{tree} | sed s/100644/100664/ | git hash-object -w -t tree --literally --stdin))`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t, "")
			f.sh(script)
			if tree, err := f.open().WorkingTree(t.Context()); err != nil || tree.Dirty || len(tree.Entries) != 7 {
				t.Errorf("got %+v, %v", tree, err)
			}
		})
	}
}

func TestAnUnchangedTreeIsReadOnce(t *testing.T) {
	f := newFolder(t, "")
	git, err := exec.LookPath("git")
	must(t, err)
	f.sh(`touch -d tomorrow .git/index; mkdir ../bin; printf '#!/bin/sh\necho "$*" >>"%s/../calls"; exec %s "$@"' "$PWD" ` + git + ` >../bin/git; chmod +x ../bin/git`)
	t.Setenv("PATH", f.dir+"/../bin:"+os.Getenv("PATH"))
	repo, ctx := f.open(), t.Context()
	head, err := repo.WorkingTree(ctx)
	must(t, err)
	base, err := repo.At(ctx, repo.MergeBase(ctx, head.Commit, head.Commit))
	must(t, err)
	for _, tree := range []*Tree{head, base} {
		if contents, err := tree.Read(ctx, tree.Entries[:1], 4); err != nil || string(contents[0]) != "500\n" {
			t.Fatalf("read %q, %v", contents, err)
		}
	}
	_, err = repo.Diff(ctx, base, head)
	must(t, err)
	if calls := f.sh("cat ../calls"); strings.Count(calls, "\n")+1 != 5 {
		t.Errorf("want rev-parse, config, rev-list, ls-files and cat-file, got:\n%s", calls)
	}
}

func TestNoOtherRefStandsForTheBase(t *testing.T) {
	for name, script := range map[string]string{
		"a space in a name": `git update-ref "refs/remotes/origin/main$(printf '\302\240')$(git rev-parse HEAD)" HEAD`,
		"a graft":           "echo $(git rev-parse main HEAD^) >.git/info/grafts; echo $(git rev-parse HEAD^) >>.git/info/grafts",
		"a replacement":     "git config core.useReplaceRefs true; git replace --graft HEAD^; git replace --graft main HEAD^",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t, "")
			base := f.sh("git rev-parse HEAD")
			f.sh(`git remote add origin ../none; git update-ref refs/remotes/origin/main HEAD; git switch -qc change
				for n in 1 2; do git commit -q --allow-empty -m $n; done`)
			head, repo := f.sh(script+"; git rev-parse HEAD"), f.open()
			mainline, _ := repo.DefaultBranch(t.Context())
			if got := repo.MergeBase(t.Context(), mainline.Commit, head); got != base {
				t.Errorf("the base is %q, want %s", got, base)
			}
		})
	}
}

func TestANameOfSeveralRefsIsRefused(t *testing.T) {
	f := newFolder(t, "")
	f.sh("git update-ref refs/remotes/origin/main HEAD; git commit -q --allow-empty -m a; git tag origin/main; git config core.warnAmbiguousRefs false")
	repo := f.open()
	if commit, err := repo.Resolve(t.Context(), "origin/main"); err == nil || !strings.Contains(err.Error(), "several refs") {
		t.Errorf("got %s, %v", commit, err)
	}
	_, err := repo.Resolve(t.Context(), "refs/remotes/origin/main")
	must(t, err)
}

func TestWorkBeginsWithTheBaseOrAnOlderCommitOnIt(t *testing.T) {
	f := newFolder(t, "")
	base := f.sh(`GIT_COMMITTER_DATE='2000000000 +0000' git commit -q --allow-empty -m base --date '1000000000 +0000'; git rev-parse HEAD`)
	for _, written := range []int64{2100000000, 1900000000} {
		f.sh(fmt.Sprintf("git commit -q --allow-empty -m change --date '%d +0000'", written))
		if got := f.open().Began(t.Context(), base).Unix(); got != min(written, 2000000000) {
			t.Errorf("after a commit of %d, got %d", written, got)
		}
	}
}

func TestAPartialCloneNamesTheFetchThatMendsIt(t *testing.T) {
	for _, filter := range []string{"blob:none", "tree:0"} {
		f := newFolder(t, "")
		base := f.sh("git rev-parse HEAD")
		f.sh(`git config uploadpack.allowFilter true; echo 400 | tee a d/b d/e/c d.x/y d-z; git commit -qam b
			git clone -q --filter=` + filter + ` "file://$PWD" ../partial`)
		f.dir += "/../partial"
		diff := func() error {
			repo := f.open()
			head, err := repo.WorkingTree(t.Context())
			must(t, err)
			before, err := repo.At(t.Context(), base)
			if err == nil {
				_, err = repo.Diff(t.Context(), before, head)
			}
			return err
		}
		_, mend, found := strings.Cut(fmt.Sprint(diff()), " run: ")
		if !found {
			t.Fatalf("%s: got %v", filter, diff())
		}
		f.sh(mend)
		must(t, diff())
	}
}

func TestTreesThatNoCheckoutCouldHoldAreRefused(t *testing.T) {
	f := newFolder(t, "")
	const file, link, dir = `100644 blob $(git rev-parse HEAD:a)\t`, `120000 blob $(git rev-parse HEAD:link)\t`, `040000 tree $(git rev-parse HEAD:d)\t`
	for listing, want := range map[string]string{file + `a\n` + link + "a": "twice", link + `d\n` + file + `d.x\n` + dir + "d": "twice", dir + "..": "forbidden", dir + ".git": "forbidden"} {
		if _, err := f.open().Stored(t.Context(), f.sh(`printf "`+listing+`\n" | git mktree`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", listing, err)
		}
	}
	// Four objects, and a trillion files.
	bomb := f.sh(`entry="100644 blob $(git rev-parse HEAD:a)"
		for level in 1 2 3 4; do id=$(seq 1000 | sed "s/^/$entry\t/" | git mktree); entry="040000 tree $id"; done; echo $id`)
	if _, err := f.open().Stored(t.Context(), bomb); !errors.Is(err, errTooManyEntries) {
		t.Errorf("got %v", err)
	}
}

func TestOutputIsCutOffAtItsBound(t *testing.T) {
	if _, err := outputWithin(exec.Command("yes"), bound{1 << 20, 1, errDiffTooLarge}); !errors.Is(err, errDiffTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzIndex(f *testing.F) {
	repo := newFolder(f, "")
	for _, flags := range []string{"--index-version 2", "--skip-worktree a", "--index-version 4", "--split-index"} {
		repo.sh("git update-index " + flags)
		data, err := os.ReadFile(repo.dir + "/.git/index")
		must(f, err)
		f.Add(data)
	}
	f.Add([]byte("DIRC\x00\x00\x00\x02\xff\xff\xff\xff" + strings.Repeat("\x00", 20)))
	f.Fuzz(func(t *testing.T, data []byte) {
		read := func(data []byte) (entries []Entry, err error) {
			all, err := parseIndex(data, "sha1")
			for _, entry := range all {
				entries = append(entries, entry.Entry)
			}
			return entries, err
		}
		if entries, err := read(data); err == nil {
			if again, err := read(formatIndex(entries, "sha1")); err != nil || !slices.Equal(again, entries) {
				t.Errorf("%q came back as %q, %v", entries, again, err)
			}
		}
	})
}

func FuzzListing(f *testing.F) {
	f.Add(newFolder(f, "").sh("git ls-tree -r -t -z HEAD"))
	f.Fuzz(func(t *testing.T, out string) {
		entries, _, err := parseListing(out)
		if err != nil {
			return
		}
		tree, folders := Tree{Entries: entries}, map[string]bool{".": true}
		for _, entry := range entries {
			if found, _ := tree.Find(entry.Path); found != entry || !filepath.IsLocal(entry.Path) || len(tree.Under(entry.Path)) > 0 {
				t.Fatalf("%q is not one place in the tree", entry.Path)
			}
			for dir := filepath.Dir(entry.Path); !folders[dir]; dir = filepath.Dir(dir) {
				folders[dir] = true
			}
		}
		if trees := treesOf("sha1", entries, "", nil); len(trees) != len(folders) {
			t.Errorf("%d trees for %d folders", len(trees), len(folders))
		}
	})
}

func FuzzDefaultBranch(f *testing.F) {
	f.Add("main\u00a0theirs", "init.defaultbranch\nx\x00remote.a.b.url\nc")
	f.Fuzz(func(t *testing.T, name, configured string) {
		if name == "HEAD" || name == "main" || strings.ContainsAny(name, " \n") {
			return
		}
		refs := "refs/remotes/origin/main ours \nrefs/remotes/origin/" + name + " theirs "
		if got, _ := defaultAmong(refs, records([]byte(configured+"\x00remote.origin.url\nu"))); got.Commit != "ours" {
			t.Errorf("got %+v", got)
		}
	})
}
