// Package meter stands at the gate between an agent and the APIs of models. It
// puts the key in, reads what each answer used, and closes at a budget.
package meter

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"proofrig/internal/record"
	"proofrig/internal/spec"
)

// atOnce bounds the answers that can be on their way when a budget is reached,
// and so how far past it a session can go. With no such budget, only memory matters.
const atOnce, unbudgeted = 8, 32

// lastWords is how long an agent has to act on the answer that reached a budget.
const lastWords = 5 * time.Second

// maxModels bounds the names in a record, which the agent chooses.
const maxModels = 50

// A Spent is a budget that allows no more.
type Spent struct {
	// Budget is its key in the manifest, or "" if the trouble is a model with no price.
	Budget, Detail string
}

func (s *Spent) Error() string { return s.Detail }

// A Meter counts for one session. It is safe for concurrent use.
type Meter struct {
	budget record.Budget
	prices spec.Prices
	// changed is called after each change of the usage, with no lock held.
	changed func()
	slots   chan struct{}
	stop    chan struct{}
	closing sync.Once

	mu    sync.Mutex
	usage record.Usage
	// unpriced is set once the agent has asked for a model that a budget of money cannot follow.
	unpriced *Spent
}

// New returns a meter that goes on from what has been used.
func New(budget record.Budget, prices spec.Prices, used record.Usage, changed func()) *Meter {
	slots := unbudgeted
	if budget.Tokens > 0 || budget.Money > 0 {
		slots = atOnce
	}
	return &Meter{budget: budget, prices: prices, usage: used, changed: changed, stop: make(chan struct{}), slots: make(chan struct{}, slots)}
}

// Usage returns all that has been used.
func (m *Meter) Usage() record.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	usage := m.usage
	usage.Models, usage.Unpriced = slices.Clone(usage.Models), slices.Clone(usage.Unpriced)
	return usage
}

// Stop is closed when the agent is to be stopped. Spent then says why.
func (m *Meter) Stop() <-chan struct{} { return m.stop }

func (m *Meter) halt() { m.closing.Do(func() { close(m.stop) }) }

// Spent returns the budget that has been reached, or nil.
func (m *Meter) Spent() *Spent {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.spent()
}

func (m *Meter) spent() *Spent {
	switch u, b := m.usage, m.budget; {
	case m.unpriced != nil:
		return m.unpriced
	case b.Money > 0 && u.Cost >= b.Money:
		return &Spent{"money", fmt.Sprintf("the budget of %v in money is spent (%v used)", b.Money, u.Cost)}
	case b.Tokens > 0 && u.Tokens.Total() >= b.Tokens:
		return &Spent{"tokens", fmt.Sprintf("the budget of %d tokens is spent (%d used)", b.Tokens, u.Tokens.Total())}
	case b.Requests > 0 && u.Requests >= b.Requests:
		return &Spent{"requests", fmt.Sprintf("the budget of %d requests is spent", b.Requests)}
	}
	return nil
}

// admit counts a request, or refuses it and has the agent stopped.
func (m *Meter) admit(c call) *Spent {
	defer m.changed()
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, priced := m.prices.Of(c.model); c.billed && !priced && m.budget.Money > 0 && m.spent() == nil {
		m.unpriced = noPrice(c.model)
	}
	spent := m.spent()
	if spent == nil {
		m.usage.Requests++
	}
	return spent
}

func noPrice(model string) *Spent {
	return &Spent{"", fmt.Sprintf("the model %q has no price, so the budget of money cannot be kept; add it to prices: in your settings", model)}
}

// charge adds tokens, at the price of the first of the models that has one.
func (m *Meter) charge(tokens record.Tokens, estimated bool, models ...string) {
	defer m.changed()
	m.mu.Lock()
	defer m.mu.Unlock()
	u := &m.usage
	if u.Tokens = combine(u.Tokens, tokens, sum); estimated {
		u.Estimated++
	}
	models = slices.DeleteFunc(models, func(name string) bool { return name == "" })
	if len(models) == 0 {
		models = []string{"unnamed"}
	}
	u.Models = note(u.Models, models[0])
	for _, model := range models {
		if price, known := m.prices.Of(model); known {
			u.Cost = tidy(u.Cost + price.Cost(tokens))
			return
		}
	}
	// A request need not name every model that works on it.
	if u.Unpriced = note(u.Unpriced, models[0]); m.budget.Money > 0 && m.spent() == nil {
		m.unpriced = noPrice(models[0])
	}
}

// ended is told that an answer has been passed on. After the last request that
// its budget allows, an agent may go on working for as long as it makes no other.
func (m *Meter) ended() {
	if spent := m.Spent(); spent != nil && spent.Budget != "requests" {
		time.AfterFunc(lastWords, m.halt)
	}
}

func note(names []string, name string) []string {
	if slices.Contains(names, name) || len(names) >= maxModels {
		return names
	}
	return append(names, name)
}

// tidy keeps binary fractions from deciding whether a budget has been reached.
func tidy(money float64) float64 { return math.Round(money*1e10) / 1e10 }

func combine(a, b record.Tokens, with func(a, b int64) int64) record.Tokens {
	return record.Tokens{
		Input: with(a.Input, b.Input), Output: with(a.Output, b.Output),
		CacheRead: with(a.CacheRead, b.CacheRead), CacheWrite: with(a.CacheWrite, b.CacheWrite),
	}
}

func beyond(a, b int64) int64  { return max(a-b, 0) }
func larger(a, b int64) int64  { return max(a, b) }
func smaller(a, b int64) int64 { return min(a, b) }
func sum(a, b int64) int64     { return a + b }

// Since returns the amounts that were used between two readings.
func Since(before, now record.Usage) record.Usage {
	return record.Usage{
		Requests: now.Requests - before.Requests, Tokens: combine(now.Tokens, before.Tokens, beyond),
		Cost: tidy(now.Cost - before.Cost), Estimated: now.Estimated - before.Estimated,
	}
}

// Add returns the sum of two amounts that Since gave.
func Add(a, b record.Usage) record.Usage {
	return record.Usage{
		Requests: a.Requests + b.Requests, Tokens: combine(a.Tokens, b.Tokens, sum),
		Cost: tidy(a.Cost + b.Cost), Estimated: a.Estimated + b.Estimated,
	}
}
