package build

import (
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
func (j *Job) Inherited(trees []string) runtime.Layer {
	own := included(j.Tree)
	for _, tree := range trees {
		if built, found := cache.Get[entry](j.Cache, j.lineageKey(tree, own)); found {
			return built.Compiled
		}
	}
	return runtime.Layer{}
}

// Borrowed returns the compiler's cache of another tree's workspace, or an empty one if that would mislead.
func (j *Job) Borrowed(tree *source.Tree, w *Workspace) runtime.Layer {
	if included(tree) != included(j.Tree) {
		return runtime.Layer{}
	}
	return w.Compiled
}

// lineageKey covers the commands, since on first use they are the head's word.
func (j *Job) lineageKey(tree, included string) cache.Key {
	m := j.Proof.Manifest
	return j.Cache.Key("build", "lineage", tree, included, j.Tools.Identity, j.Proof.Dir, m.Install.String(), m.Build.String(), fmt.Sprint(j.warmingChecks()))
}

// included identifies the files that C or assembly may include. Go's cache knows only those in a
// package's own folder, so it must not pass between trees in which any differs.
func included(tree *source.Tree) string {
	kinds := strings.Fields(".c .cc .cpp .cxx .m .mm .h .hh .hpp .hxx .inc .inl .ipp .tcc .def .s .sx .asm .f .f90 .for .i .swig .swigcxx .a .o")
	var found []source.Entry
	for _, entry := range tree.Entries {
		if slices.Contains(kinds, strings.ToLower(path.Ext(entry.Path))) {
			found = append(found, entry)
		}
	}
	return digest(found)
}
