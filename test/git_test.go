package test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

// Each situation must show the right price on the head, and the wrong one on the base.
func TestGitSituations(t *testing.T) {
	t.Parallel()
	const fix = "echo echo 400 >price.sh"
	const inBase = "git add .git?*; git commit -qm settings; git branch -f main; "
	const submodule = `git init -q -b main ../lib; cd ../lib; echo 500 >n; git add n; git commit -qm n; cd - >/dev/null
		git switch -q main; git -c protocol.file.allow=always submodule -q add ../lib lib; echo cat lib/n >price.sh
		git add -A; git commit -qm lib; git switch -qC change; echo 400 >lib/n; `
	for name, s := range map[string]struct{ script, dir, flag string }{
		"staged":            {script: fix + "; git add -A"},
		"untracked":         {script: "echo cat n >price.sh; echo 400 >n"},
		"ignored is unseen": {script: "echo a >.gitignore; " + inBase + "echo 'cat a b c 2>/dev/null || echo 400' >price.sh; echo b >.git/info/exclude; echo c >../x; git config core.excludesFile \"$PWD/../x\"; echo 1 | tee a b c"},
		"detached":          {script: fix + "; git commit -qam fix; git switch -q --detach"},
		"linked worktree":   {script: "git worktree add -q ../linked; cd ../linked; " + fix, dir: "../linked"},
		"named head":        {script: fix + "; git commit -qam fix; git switch -q main", flag: "--head=change"},
		"remote":            {script: "git clone -q -b main . ../clone; cd ../clone; " + fix + "; git commit -qam fix", dir: "../clone"},
		"from a subfolder":  {script: fix + "; mkdir deep", dir: "deep"},
		"assume unchanged":  {script: "git update-index --assume-unchanged price.sh; " + fix},
		"skip worktree":     {script: "git update-index --skip-worktree price.sh; " + fix},
		"split index":       {script: "git update-index --split-index; " + fix},
		"sparse":            {script: "git sparse-checkout set --sparse-index none; test ! -d proof; " + fix},
		"CRLF checkout":     {script: "git config core.autocrlf true; rm -r proof price.sh; git checkout -q .; sed -i s/500/400/ price.sh"},
		"resaved contract":  {script: fix + `; sed -i 's/$/\r/; 1s/^/\xef\xbb\xbf/' proof/price.yaml`},
		"merge conflict":    {script: "echo 1 >price.sh; git commit -qam a; git switch -qc b main; echo 2 >price.sh; git commit -qam b; git merge change || true; " + fix},
		"odd names":         {script: `echo 'cat ./-*' >price.sh; echo 400 >"$(printf -- '-a "b"\n\tç\377*')"`},
		"file becomes dir":  {script: "git add -A; rm CHANGE; mkdir CHANGE; echo 400 >CHANGE/n; echo cat CHANGE/n >price.sh"},
		"dirty submodule":   {script: submodule},
		"bumped submodule":  {script: submodule + "git -C lib commit -qam n; git commit -qam bump", flag: "--head=HEAD"},
		"removed named module": {script: strings.Replace(submodule, "add ../lib", "add --name other ../lib", 1) +
			"echo 'test -e lib/n || echo 400' >price.sh; git commit -qm needs price.sh; git branch -f main; git rm -qf lib"},
		"unfetched module":   {script: fix + "; mkdir lib; git update-index --add --cacheinfo 160000,$(printf %040d 1),lib"},
		"nested repository":  {script: "git init -q inner; echo 400 >inner/n; echo 'test ! -e inner/.git; cat inner/n' >price.sh"},
		"LFS pointer":        {script: "echo '*.bin filter=lfs' >.gitattributes; " + inBase + "git config filter.lfs.required true; git config filter.lfs.clean git-lfs-missing; " + pointer("absent") + fix},
		"LFS elsewhere":      {script: pointer("400") + `mkdir -p $(dirname $object); printf 400 >$object; mv .git/lfs .git/far; git config lfs.storage far; echo cat a.bin >price.sh`},
		"fetched LFS object": {script: pointer("400") + "mkdir -p $(dirname $object); printf 400 >$object; echo cat a.bin >price.sh"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRepo(t, priced(500))
			r.sh(s.script)
			r.in(s.dir).verify("verified", strings.Fields(s.flag+" --retries=0")...).criteria("price passed fixed")
		})
	}
}

func pointer(content string) string {
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	return fmt.Sprintf(`printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 3\n' >a.bin; object=.git/lfs/objects/%s/%s/%[1]s; `,
		digest, digest[:2], digest[2:4])
}

func TestManifestInASubfolderOfASHA256Repository(t *testing.T) {
	t.Parallel()
	r := emptyRepo(t)
	r.sh("rm -r .git; git init -q -b trunk --object-format=sha256")
	r.in("services/api").write(priced(500))
	r.sh("git add -A; git commit -qm base; git switch -qc change; echo 400 >n; echo cat ../../n >services/api/price.sh")
	res := r.verify("verified", "-C", "services", "-C", "api").criteria("price passed fixed")
	if res.Trust.Manifest != "services/api/proofrig.yaml" || !res.Environment.Head.Dirty {
		t.Errorf("got %s", asJSON(res.Record))
	}
}

func TestShallowCloneNamesTheFetchThatMendsIt(t *testing.T) {
	t.Parallel()
	for _, branches := range []string{"--single-branch", "--no-single-branch"} {
		r := newRepo(t, priced(500))
		r.write(priced(400))
		r.sh(`git commit -qam fix; git switch -q main; git commit -q --allow-empty -m later; cp -r . ../origin
			git clone -q --depth 1 -b change ` + branches + ` "file://$(realpath ../origin)" ../shallow`)
		shallow := r.in("../shallow")
		_, stderr := shallow.proofrig(2, "verify")
		shallow.sh(stderr[strings.Index(stderr, "git fetch"):])
		shallow.verify("verified").criteria("price passed fixed")
	}
}

func TestRepositoryIsLeftAloneAndRunsNothing(t *testing.T) {
	t.Parallel()
	r := newRepo(t, priced(400), files{"proofrig.yaml": api + "build: echo built >output\n"})
	r.sh(`printf '#!/bin/sh\ntouch "%s/../ran"; cat' "$PWD" >../trap; chmod +x ../trap; trap="'$PWD/../trap'"
		git init -q inner; echo 1 >inner/file; git -C inner add file; git -C inner commit -qm inner; git add inner 2>/dev/null
		for repo in . inner; do
			for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external; do git -C $repo config $key "$trap"; done
			for hook in post-index-change reference-transaction; do cp ../trap $repo/.git/hooks/$hook; done
			echo '* filter=x diff=x -diff' >$repo/.gitattributes
		done
		echo 2 >inner/file; echo '# edited' >>price.sh`)
	const state = `find . | sort; find . -type f | sort | xargs -d '\n' sha256sum; ls ..`
	before := r.sh(state)
	res := r.verify("needs_review").review("test_changed", "test_changed") // the attribute files
	r.proofrig(0, "approve", "--yes")
	if after := r.sh(state); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
	contains(t, r.sh(`cat "$PROOFRIG_HOME/state/runs/`+res.ID+`/change.diff"`), "+# edited", "+++ b/inner/file")
}
