package source

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// GitReads lists the paths of the working tree from which git takes hooks, settings or programs.
func (r *Repo) GitReads(ctx context.Context) (paths []string) {
	absolute := func(dir, name string) string {
		if filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(dir, name)
	}
	hooks := filepath.Join(r.CommonDir, "hooks")
	candidates := []string{hooks}
	out, _ := r.ask(ctx, "config", "-z", "--show-origin", "--type=path", "--get-regexp",
		`^(core\.(hookspath|attributesfile|fsmonitor)|include\.path|includeif\..*\.path)$`)
	for settings := records([]byte(out)); len(settings) >= 2; settings = settings[2:] {
		origin, inFile := strings.CutPrefix(settings[0], "file:")
		switch key, value, _ := strings.Cut(settings[1], "\n"); {
		case !inFile:
		case strings.HasPrefix(key, "include"):
			candidates = append(candidates, absolute(filepath.Dir(absolute(r.Root, origin)), value))
		default:
			candidates = append(candidates, absolute(r.Root, value))
		}
	}
	for _, dir := range candidates {
		entries, _ := os.ReadDir(dir) // a hook is often a link to a script in the tree
		for _, entry := range entries {
			candidates = append(candidates, filepath.Join(dir, entry.Name()))
		}
	}
	for _, name := range append(candidates, r.driverFiles(ctx)...) {
		paths = append(paths, r.trail(name, func(name string) string {
			target, _ := os.Readlink(name)
			return target
		})...)
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// driverFiles lists the files that the commands in git's settings may name. Git runs
// those commands at the top of the working tree.
func (r *Repo) driverFiles(ctx context.Context) (names []string) {
	out, _ := r.ask(ctx, "config", "-z", "--get-regexp",
		`^(filter\..*\.(clean|smudge|process)|diff\..*\.(textconv|command)|merge\..*\.driver|diff\.external|core\.fsmonitor)$`)
	quoted, variable := regexp.MustCompile(`'[^']*'|"[^"]*"`), regexp.MustCompile(`^\$(\w+|\{\w+\})`)
	for _, setting := range records([]byte(out)) {
		_, value, _ := strings.Cut(setting, "\n")
		words := strings.FieldsFunc(value, func(c rune) bool { return strings.ContainsRune(" \t\n'\"`;&|<>()=", c) })
		for _, word := range append(words, quoted.FindAllString(value, -1)...) {
			// What follows an expansion, as in $PWD/x or $(git rev-parse --show-toplevel)/x, looks absolute.
			word = variable.ReplaceAllString(strings.Trim(word, `'"`), "")
			if filepath.IsAbs(word) {
				names = append(names, word)
			}
			// A word such as "clean" is taken for a file only if there is one.
			if name := filepath.Join(r.Root, word); exists(name) || strings.ContainsAny(word, "./") {
				names = append(names, name)
			}
		}
	}
	return names
}

// Trail lists each link on the way to a path, and where the way ends, as far as they are in the tree.
func (t *Tree) Trail(ctx context.Context, name string) (_ []string, failed error) {
	hops := t.repo.trail(filepath.Join(t.repo.Root, name), func(name string) string {
		relative, _ := filepath.Rel(t.repo.Root, name)
		entry, _ := t.Find(relative)
		if entry.Mode != modeLink {
			return ""
		}
		target, err := t.Read(ctx, []Entry{entry}, 4096)
		if err != nil {
			failed = err
			return ""
		}
		return string(target[0])
	})
	return hops, failed
}

// trail follows an absolute path, which need not exist. readLink gives "" for what is no link.
func (r *Repo) trail(name string, readLink func(string) string) (hops []string) {
	const maxLinks = 40
	note := func(name string) {
		if relative, err := filepath.Rel(r.Root, name); err == nil && filepath.IsLocal(relative) && relative != "." {
			hops = append(hops, relative)
		}
	}
	done, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0 && links <= maxLinks; {
		done, rest = filepath.Join(done, rest[0]), rest[1:]
		if target := readLink(done); target != "" {
			note(done)
			links++
			if done, rest = filepath.Dir(done), append(strings.Split(target, "/"), rest...); filepath.IsAbs(target) {
				done = "/"
			}
		}
	}
	if len(rest) == 0 {
		note(done)
	}
	return hops
}
