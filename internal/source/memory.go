package source

import (
	"bytes"
	"slices"
	"sync"
)

// A memory spares asking git twice about objects, which never change. A run reads the
// same tree and the same proof files for its head and its base. Each part is bounded,
// as a watcher's repository lives long.
type memory struct {
	mu sync.Mutex
	// trees are those that the store can read, and commits gives a commit's.
	trees    map[string]bool
	commits  map[string]string
	listings []listing
	contents map[Entry][]byte
	held     int
}

// A listing is a tree's own entries, with its submodules as commits.
type listing struct {
	id      string
	entries []Entry
}

func newMemory() *memory {
	return &memory{trees: map[string]bool{}, commits: map[string]string{}, contents: map[Entry][]byte{}}
}

func (m *memory) lock() (unlock func()) {
	m.mu.Lock()
	return m.mu.Unlock
}

func (m *memory) hasTree(id string) bool {
	defer m.lock()()
	return m.trees[id]
}

func (m *memory) noteTrees(ids ...string) {
	defer m.lock()()
	if len(m.trees) > maxEntries {
		clear(m.trees)
	}
	for _, id := range ids {
		m.trees[id] = true
	}
}

func (m *memory) treeOf(commit string) string {
	defer m.lock()()
	return m.commits[commit]
}

func (m *memory) noteCommit(commit, tree string) {
	defer m.lock()()
	if len(m.commits) > 1000 {
		clear(m.commits)
	}
	if IsObjectID(commit) {
		m.commits[commit] = tree
	}
}

func (m *memory) listing(id string) ([]Entry, bool) {
	defer m.lock()()
	if i := slices.IndexFunc(m.listings, func(l listing) bool { return l.id == id }); i >= 0 {
		return m.listings[i].entries, true
	}
	return nil, false
}

func (m *memory) noteListing(id string, entries []Entry) {
	const kept = 4
	defer m.lock()()
	others := slices.DeleteFunc(m.listings, func(l listing) bool { return l.id == id })
	m.listings = append([]listing{{id, entries}}, others[:min(len(others), kept-1)]...)
}

// read gives the contents of entries, if it has them all and they are within limit bytes.
func (m *memory) read(entries []Entry, limit int64) ([][]byte, bool) {
	defer m.lock()()
	contents := make([][]byte, len(entries))
	for i, entry := range entries {
		data, have := m.contents[entry]
		if limit -= int64(len(data)); !have || limit < 0 {
			return nil, false
		}
		contents[i] = bytes.Clone(data)
	}
	return contents, true
}

func (m *memory) noteContent(entry Entry, data []byte) {
	const largest, most, overhead = 256 << 10, 8 << 20, 256
	if len(data) > largest || bytes.HasPrefix(data, []byte(pointerStart)) { // its file may yet be fetched
		return
	}
	defer m.lock()()
	if m.held += len(data) + overhead; m.held > most {
		clear(m.contents)
		m.held = len(data) + overhead
	}
	m.contents[entry] = bytes.Clone(data)
}
