package redact

import (
	"slices"
	"strings"
	"sync"
)

// A value that the run comes across is hidden wherever it recurs only if it is
// this long. A shorter one would also be found in innocent text.
const shortestLearnt = 12

// maxLearnt bounds their bytes. Past it the older half is forgotten, as a long-lived
// environment has no more use for those.
const maxLearnt = 64 << 20

// learnt holds the cookies and tokens of a run. Each fork that signs in adds some, so
// finding them in a text must not take longer as they grow in number.
type learnt struct {
	mu     sync.RWMutex
	values []string
	// starts lists them by their first ShortestAnywhere bytes.
	starts map[string][]string
	bytes  int
}

// Learn adds a cookie or a token that the run came across.
func (r *Redactor) Learn(value string) {
	l := &r.learnt
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(value) < shortestLearnt || slices.Contains(l.starts[value[:ShortestAnywhere]], value) {
		return
	}
	if l.starts == nil || l.bytes > maxLearnt {
		newer := l.values[len(l.values)/2:]
		l.values, l.starts, l.bytes = nil, map[string][]string{}, 0
		for _, kept := range newer {
			l.add(kept)
		}
	}
	l.add(value)
}

func (l *learnt) add(value string) {
	const overhead = 100
	start := value[:ShortestAnywhere]
	l.values, l.starts[start], l.bytes = append(l.values, value), append(l.starts[start], value), l.bytes+len(value)+overhead
}

// Learnt returns those values, for another redactor to learn.
func (r *Redactor) Learnt() []string {
	r.learnt.mu.RLock()
	defer r.learnt.mu.RUnlock()
	return slices.Clone(r.learnt.values)
}

// hide masks each value, and the start of one where long text was cut short with "…".
func (l *learnt) hide(text string) string {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if len(l.values) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	for i := 0; i+ShortestAnywhere <= len(text); i++ {
		for _, value := range l.starts[text[i:i+ShortestAnywhere]] {
			end := i + matched(text[i:], value)
			if end > i && i >= done {
				out.WriteString(text[done:i] + Mask)
			}
			if end > i {
				done = max(done, end)
			}
		}
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// matched returns how much of the start of a text is a value, or one that was cut short.
func matched(text, value string) int {
	if strings.HasPrefix(text, value) {
		return len(value)
	}
	cut := strings.Index(text[:min(len(text), len(value)+len("…"))], "…")
	if cut >= ShortestAnywhere && strings.HasPrefix(value, text[:cut]) {
		return cut
	}
	return 0
}
