package build

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"proofrig/internal/cache"
	"proofrig/internal/runtime"
	"proofrig/internal/source"
)

// Inherited returns the compiler's cache of the first of some trees that has
// been built as a base, or else an empty one.
func (j *Job) Inherited(ctx context.Context, trees []string) runtime.Layer {
	own := included(ctx, j.Tree)
	for _, tree := range trees {
		if built, found := cache.Get[entry](j.Cache, j.lineageKey(tree, own)); found {
			return built.Compiled
		}
	}
	return runtime.Layer{}
}

// Borrowed returns the compiler's cache of another tree's workspace, or an empty one if that would mislead.
func (j *Job) Borrowed(ctx context.Context, tree *source.Tree, w *Workspace) runtime.Layer {
	if !j.mayLend(ctx, tree) || included(ctx, tree) != included(ctx, j.Tree) {
		return runtime.Layer{}
	}
	return w.Compiled
}

// mayLend says whether the compiler's cache of a tree can be of use to another. If the
// tree's sources cannot be read, it cannot.
func (j *Job) mayLend(ctx context.Context, tree *source.Tree) bool {
	pure, _, err := cache.Fill(j.Cache, j.Cache.Key("build", "pure Go", tree.ID), func(string) (bool, error) { return pureGo(ctx, tree) })
	return pure && err == nil
}

// lineageKey covers the commands, since on first use they are the head's word.
func (j *Job) lineageKey(tree, included string) cache.Key {
	m := j.Proof.Manifest
	return j.Cache.Key("build", "lineage of pure Go", tree, included, j.Tools.Identity, j.Proof.Dir, m.Install.String(), m.Build.String(), fmt.Sprint(j.warmingChecks()))
}

// included identifies the files that a dependency's C or assembly may include: those of its kinds, and all
// that they name. Go's cache knows only those in a package's own folder, so it must not pass between
// trees in which any differs. A tree whose sources cannot be read is like no other.
func included(ctx context.Context, tree *source.Tree) string {
	const maxRead = 64 << 20
	kinds := strings.Fields(".c .cc .cpp .cxx .m .mm .h .hh .hpp .hxx .inc .inl .ipp .tcc .def .s .sx .asm .f .f90 .for .i .swig .swigcxx .a .o")
	named := map[string]bool{}
	var found []source.Entry
	for taken := map[string]bool{}; ; {
		var more []source.Entry
		for _, entry := range tree.Entries {
			if !taken[entry.Path] && (named[path.Base(entry.Path)] || slices.Contains(kinds, strings.ToLower(path.Ext(entry.Path)))) {
				taken[entry.Path], more = true, append(more, entry)
			}
		}
		if len(more) == 0 {
			return digest(found)
		}
		contents, err := tree.Read(ctx, more, maxRead)
		if err != nil {
			return tree.ID
		}
		for i, entry := range more {
			for _, name := range namesIn(entry, contents[i]) {
				named[path.Base(name)] = true // which folder it is in depends on the compiler's flags
			}
		}
		found = append(found, more...)
	}
}

// namesIn lists the files that a source includes, or the one that a link leads to.
func namesIn(entry source.Entry, content []byte) (names []string) {
	if !entry.IsFile() {
		return []string{string(content)}
	}
	for line := range strings.Lines(string(content)) {
		if !strings.Contains(line, "include") && !strings.Contains(line, "incbin") && !strings.Contains(line, "import") && !strings.Contains(line, "embed") {
			continue
		}
		// A name too many costs at most a slower build.
		names = append(names, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(`"'<>\`, r) })...)
	}
	return names
}
