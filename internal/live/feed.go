package live

import (
	"sync"

	"proofrig/internal/seen"
)

// A feed passes what one running copy prints and mails to the journal, for as long as that
// copy is the environment. What comes earlier waits, and what comes later is dropped.
type feed struct {
	mu      sync.Mutex
	to      *seen.Listener
	waiting []func(seen.Listener)
	ended   bool
}

func (f *feed) listener() seen.Listener {
	return seen.Listener{
		Line: func(service, text string) { f.pass(func(to seen.Listener) { to.Line(service, text) }) },
		Mail: func(mail seen.Mail) { f.pass(func(to seen.Listener) { to.Mail(mail) }) },
	}
}

func (f *feed) pass(tell func(seen.Listener)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.ended:
	case f.to != nil:
		tell(*f.to)
	case len(f.waiting) < maxLines:
		f.waiting = append(f.waiting, tell)
	}
}

func (f *feed) join(to seen.Listener) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, tell := range f.waiting {
		tell(to)
	}
	f.to, f.waiting = &to, nil
}

func (f *feed) cut() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
}
