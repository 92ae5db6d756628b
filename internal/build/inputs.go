package build

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"proofrig/internal/runtime"
	"proofrig/internal/source"
	"proofrig/internal/spec"
)

// visible lists what the app may see: the tree without the manifest in dir and
// its proof folder, and without those of the repository's other projects.
func visible(tree *source.Tree, dir string) []source.Entry {
	projects := []string{dir}
	for _, entry := range tree.Entries {
		if strings.HasSuffix(entry.Path, spec.ManifestName) && path.Base(entry.Path) == spec.ManifestName {
			projects = append(projects, path.Dir(entry.Path))
		}
	}
	hidden := map[string]bool{}
	for _, project := range projects {
		hidden[path.Join(project, spec.ManifestName)], hidden[path.Join(project, spec.ProofDir)] = true, true
		for _, entry := range tree.Under(path.Join(project, spec.ProofDir)) {
			hidden[entry.Path] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(tree.Entries), func(entry source.Entry) bool { return hidden[entry.Path] })
}

// Visible returns the test of whether the app sees a file in any of some trees.
func Visible(dir string, trees ...*source.Tree) func(name string) bool {
	seen := map[string]bool{}
	for _, tree := range trees {
		for _, entry := range visible(tree, dir) {
			seen[entry.Path] = true
		}
	}
	return func(name string) bool { return seen[name] }
}

func digest(entries []source.Entry) string {
	hash := sha256.New()
	var line []byte
	for _, entry := range entries {
		line = line[:0]
		for _, part := range [...]string{entry.Mode, " ", entry.Object, " ", entry.Path, "\x00"} {
			line = append(line, part...)
		}
		hash.Write(line)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// IsDependencyFile reports whether a file says which packages a project needs.
func IsDependencyFile(name string) bool {
	base := path.Base(name)
	switch base {
	case "go.mod", "go.sum", "go.work", "go.work.sum", "package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc",
		"yarn.lock", "pnpm-lock.yaml", "bun.lock", "pyproject.toml", "poetry.lock", "uv.lock", "Pipfile.lock",
		"Cargo.toml", "Cargo.lock", "Gemfile", "Gemfile.lock", "pom.xml", "gradle.lockfile", "composer.lock":
		return true
	}
	return path.Ext(base) == ".txt" &&
		(strings.HasPrefix(base, "requirements") || strings.HasPrefix(base, "constraints") || path.Base(path.Dir(name)) == "requirements")
}

// fetchCommand matches the commands that read dependency files and nothing else.
const fetchCommand = `^(go mod (download|verify)( -x| all)*` +
	`|npm (ci|install|i)( --?[\w=-]+)*` +
	`|python[\d.]* -m venv [\w./~-]+` +
	`|([\w./~-]*pip[\d.]*|[\w./~-]*python[\d.]* -m pip) install( --(target|prefix)[ =][\w./~-]+| -t [\w./~-]+| -[rc] [\w./-]+| -q| --(user|quiet|upgrade|no-[\w-]+|require-hashes|break-system-packages))+)$`

// fetchInputs returns the dependency files, if they are provably all that the
// install reads. It then runs with them alone, and edits to the code leave its
// cached result valid.
func fetchInputs(ctx context.Context, install spec.Command, tree *source.Tree, entries []source.Entry) ([]source.Entry, bool) {
	pattern := regexp.MustCompile(fetchCommand)
	for _, command := range strings.FieldsFunc(strings.ReplaceAll(install.String(), "&&", "\n"), func(c rune) bool { return c == '\n' }) {
		if !pattern.MatchString(strings.TrimSpace(command)) {
			return nil, false
		}
	}
	files := slices.DeleteFunc(slices.Clone(entries), func(entry source.Entry) bool { return !IsDependencyFile(entry.Path) })
	contents, err := tree.Read(ctx, files, 256<<20)
	if err != nil {
		return nil, false
	}
	for i, file := range files {
		if !file.IsFile() || refersToCode(path.Base(file.Path), contents[i]) {
			return nil, false
		}
	}
	return files, true
}

// refersToCode reports a dependency file that makes an install run or read
// other parts of the tree.
func refersToCode(name string, content []byte) bool {
	switch {
	case name == "package.json":
		var manifest struct {
			Scripts    map[string]string
			Workspaces json.RawMessage
		}
		return json.Unmarshal(content, &manifest) != nil || manifest.Workspaces != nil ||
			regexp.MustCompile(`"(file:|link:|\.\.?/)[^"]*"\s*[,}]|"@?prisma`).Match(dependencySections(content)) ||
			slices.ContainsFunc([]string{"preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"},
				func(script string) bool { return manifest.Scripts[script] != "" })
	case path.Ext(name) == ".txt":
		return regexp.MustCompile(`(?m)^\s*(-e|--editable|-f|--find-links|\.|/)|file:`).Match(content)
	default:
		return false
	}
}

func dependencySections(packageJSON []byte) (sections []byte) {
	var all map[string]json.RawMessage
	_ = json.Unmarshal(packageJSON, &all) // the caller has checked it
	for key, section := range all {
		if strings.HasSuffix(strings.ToLower(key), "dependencies") || key == "overrides" {
			sections = append(sections, section...)
		}
	}
	return sections
}

// unpack writes entries to a disk, under Root.
func unpack(ctx context.Context, disk runtime.Disk, tree *source.Tree, entries []source.Entry, dir string) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(tree.Archive(ctx, writer, Root[1:], entries, dir)) }()
	return disk.Unpack(reader)
}

// CodeDigest identifies what the app can see of a tree.
func CodeDigest(tree *source.Tree, dir string) string { return digest(visible(tree, dir)) }
