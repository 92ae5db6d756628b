package draft

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"proofrig/internal/spec"
	"proofrig/internal/textfile"
)

// maxSources bounds the files of code that are searched, those nearest the top first.
const maxSources = 400

// A Repository is the files that a run would see, by their paths from its root.
type Repository interface {
	Paths() []string
	// Read leaves out the files that it cannot read, or that are too large to be settings or code.
	Read(names []string) spec.Files
}

// A folder is the part of a repository at and below the manifest's. Its paths start there.
type folder struct {
	repo  Repository
	dir   string
	paths []string
	// sources are the files of the app's own code, in order, and code is their text.
	sources []string
	code    map[string]string
}

func newFolder(repo Repository, dir string) *folder {
	f := &folder{repo: repo, dir: dir}
	for _, name := range repo.Paths() {
		if rest, found := strings.CutPrefix(name, dir+"/"); found || dir == "." {
			f.paths = append(f.paths, rest)
		}
	}
	slices.Sort(f.paths)
	slices.SortStableFunc(f.paths, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	sources := f.matching(`\.(go|[cm]?[jt]s|py|rb|php|java|prisma)$|(^|/)config/database\.yml$`)
	other := regexp.MustCompile(`(^|/)(tests?|__tests__|spec|e2e|testdata|examples?|docs?|dist|public|static|proof)/|[._](test|spec|min|config)\.\w+$|(^|/)test_`)
	sources = slices.DeleteFunc(sources, other.MatchString)
	f.sources = sources[:min(len(sources), maxSources)]
	f.code = f.readAll(f.sources)
	return f
}

// matching lists the project's own files whose paths match a pattern.
func (f *folder) matching(pattern string) (names []string) {
	wanted, others := regexp.MustCompile(pattern), regexp.MustCompile(`(^|/)(node_modules|vendor|third_party|site-packages|\.?venv)/`)
	for _, name := range f.paths {
		if wanted.MatchString(name) && !others.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

// first returns the first of some files that exists, or "".
func (f *folder) first(names ...string) string {
	for _, name := range names {
		if slices.Contains(f.paths, name) {
			return name
		}
	}
	return ""
}

func (f *folder) has(names ...string) bool { return f.first(names...) != "" }

func (f *folder) readAll(names []string) map[string]string {
	whole := make([]string, len(names))
	for i, name := range names {
		whole[i] = path.Join(f.dir, name)
	}
	files, texts := f.repo.Read(whole), map[string]string{}
	for i, name := range names {
		texts[name] = strings.ReplaceAll(string(textfile.Clean(files[whole[i]].Data)), "\x00", "") // no manifest may hold one
	}
	return texts
}

func (f *folder) read(name string) string { return f.readAll([]string{name})[name] }

// search returns the first match of a pattern in the code, and its file.
func (f *folder) search(pattern string) (match []string, file string) {
	compiled := regexp.MustCompile(pattern)
	for _, name := range f.sources {
		if match := compiled.FindStringSubmatch(f.code[name]); match != nil {
			return match, name
		}
	}
	return nil, ""
}

// find returns the first group of a pattern's first match, or "".
func find(pattern, text string) string {
	return append(regexp.MustCompile(pattern).FindStringSubmatch(text), "", "")[1]
}

func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

// number reads a port, and gives 0 for anything else.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int(n)
}
