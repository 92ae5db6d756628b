package build

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"

	"proofrig/internal/source"
)

// pureGo reports that none of a tree's own Go packages has cgo or assembly. Those can include
// any file, even one that the build makes, and Go's cache records only their own folder.
// What is vendored counts as a dependency, as it is found in many an app that is pure Go.
func pureGo(ctx context.Context, tree *source.Tree) (bool, error) {
	const batch, maxRead = 500, 256 << 20
	var sources []source.Entry
	withGo, withOther := map[string]bool{}, map[string]bool{}
	for _, entry := range tree.Entries {
		folder := path.Dir(entry.Path)
		if slices.Contains(strings.Split(folder, "/"), "vendor") {
			continue
		}
		switch path.Ext(entry.Path) {
		case ".go":
			withGo[folder], sources = true, append(sources, entry)
		case ".s", ".S", ".sx", ".swig", ".swigcxx":
			withOther[folder] = true
		}
		if withGo[folder] && withOther[folder] {
			return false, nil
		}
	}
	for some := range slices.Chunk(sources, batch) {
		contents, err := tree.Read(ctx, some, maxRead)
		if err != nil {
			return false, err
		}
		for i, entry := range some {
			// A link may lead to a file of any name.
			if !entry.IsFile() && path.Ext(string(contents[i])) != ".go" || importsC(contents[i]) {
				return false, nil
			}
		}
	}
	return true, nil
}

func importsC(content []byte) bool {
	// What does not parse does not compile either. Given bytes, the parser always returns a file.
	file, _ := parser.ParseFile(token.NewFileSet(), "", content, parser.ImportsOnly|parser.SkipObjectResolution)
	return slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
		name, _ := strconv.Unquote(spec.Path.Value)
		return name == "C"
	})
}
