package test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"proofrig/internal/dirtree"
	"proofrig/internal/record"
)

// frailApp writes in every stage. Its install and its build, like many, exit 0 after a
// write has failed, so only its criteria can tell that what was cached is cut short.
func frailApp() files {
	app := files{
		"proofrig.yaml": `version: 1
tools: [fixture]
install: sh install.sh
build: sh build.sh
checks: {copy: cp built copy}
services:
  db: {use: postgres, migrations: db, seed: [proof/seed.sql]}
  cache: {use: redis}
  api:
    run: [fixture]
    port: 8080
    env: {DB: "${{ services.db.url }}"}
setup:
  - redis: [SET, opened, "yes"]
`,
		"install.sh": "head -c 3000000 /dev/zero >installed; exit 0\n", "build.sh": "cat installed installed >built; exit 0\n",
		"db/1.sql": "create table notes (text text);\n", "proof/seed.sql": "insert into notes select 'seed' from generate_series(1, 2000);\n",
		"add.sh":   "cp built upload; wc -c <upload\n",
		"price.sh": "echo 500\n", "proof/price.yaml": priceContract,
		"proof/whole.yaml": contract(map[string]string{"whole": `
- {http: POST /add, expect: json == 6000000}
- {sql: "insert into notes select 'step' from generate_series(1, 500); select count(*) from notes", expect: "rows[0].count == 2500"}
- {redis: [GET, opened], expect: reply == "yes"}`}),
	}
	// These make the writing of a bundle last long enough to be hit.
	for i := range 150 {
		app[fmt.Sprint("proof/data/", i)] = "data"
	}
	return app
}

// A warmth says how much of a run is cached.
type warmth string

const (
	coldHome  warmth = "a new home"
	freshEdit warmth = "a new edit"
	allCached warmth = "all cached"
)

// A moment is a delay after a run's start, after a line of its progress, or after a file has appeared.
type moment struct {
	warmth
	line  int
	file  string
	delay time.Duration
}

// The files that show a bundle being written, and being copied.
const sealing, exporting = "the bundle", "the copy to --out"

// A mishaps is an app whose runs are to be disturbed, on three disks of its own.
type mishaps struct {
	*repo
	random              *rand.Rand
	home, temporary     memoryDisk
	outside             memoryDisk
	out                 string
	gaps                map[warmth][]time.Duration
	queue               []moment
	drawn               int
	price               int
	audited             map[string]bool
	supervisors         []int
	before              remains
	hit, ended, checked map[string]int
}

func newMishaps(t *testing.T) *mishaps {
	seed := stressSetting(t, "SEED", 1)
	m := &mishaps{
		repo: newRepo(t, frailApp()), random: rand.New(rand.NewPCG(uint64(seed), 0)), gaps: map[warmth][]time.Duration{},
		home: mountMemoryDisk(t, t.TempDir()), temporary: mountMemoryDisk(t, t.TempDir()), outside: mountMemoryDisk(t, t.TempDir()),
		audited: map[string]bool{}, hit: map[string]int{}, ended: map[string]int{}, checked: map[string]int{},
	}
	m.out, m.env = m.outside.dir+"/evidence", []string{"PROOFRIG_HOME=" + m.home.dir, "TMPDIR=" + m.temporary.dir}
	m.before = m.countRemains(m.home.dir, m.temporary.dir, nil)
	t.Cleanup(func() {
		t.Logf("seed %d, as user %d\nstruck at: %s\nthose runs: %s\nchecked: %s", seed, os.Getuid(), tallied(m.hit), tallied(m.ended), tallied(m.checked))
	})
	for _, w := range []warmth{coldHome, freshEdit, allCached} {
		m.prepare(w, 400)
		m.gaps[w] = m.undisturbed().gaps
	}
	return m
}

func tallied(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(parts, "; ")
}

// draw deals out every gap between two lines, at every warmth, before it repeats one.
// One moment in three is in the writing of the evidence.
func (m *mishaps) draw() moment {
	if m.drawn++; m.drawn%3 == 0 {
		return moment{allCached, 0, []string{sealing, exporting}[m.drawn/3%2], time.Duration(m.random.Float64() * float64(3*time.Millisecond))}
	}
	if len(m.queue) == 0 {
		for _, w := range []warmth{coldHome, freshEdit, allCached} {
			for line, gap := range m.gaps[w] {
				m.queue = append(m.queue, moment{w, line, "", time.Duration(m.random.Float64() * float64(gap))})
			}
		}
		m.random.Shuffle(len(m.queue), func(i, j int) { m.queue[i], m.queue[j] = m.queue[j], m.queue[i] })
	}
	next := m.queue[0]
	m.queue = m.queue[1:]
	return next
}

func (m *mishaps) anyPrice() int { return []int{400, 425}[m.random.IntN(2)] }

// prepare makes the change, which is right with a price of 400.
func (m *mishaps) prepare(w warmth, price int) {
	switch w {
	case coldHome:
		m.must(dirtree.Remove(m.home.dir + "/state"))
		m.must(dirtree.Remove(m.home.dir + "/cache"))
		m.must(dirtree.Remove(m.out)) // its signer is gone
	case freshEdit:
		m.write(files{"CHANGE": fmt.Sprint(m.random.Uint64())})
	}
	m.price = price
	m.write(files{"price.sh": fmt.Sprint("echo ", price, "\n")})
}

// An ending is how a run went.
type ending struct {
	exit           int
	stdout, stderr string
	// gaps are the times from its start to the first line of progress, and so on to its exit.
	gaps []time.Duration
	// struck is the last thing that it was seen to do before the mishap, or "" if it ended first.
	struck string
}

// run verifies the change, and calls strike, if there is one, at a moment.
// Each line of progress after that goes to later, if there is one.
func (m *mishaps) run(at moment, strike func(*os.Process), later func(line string)) (e ending) {
	var stdout bytes.Buffer
	cmd := m.command("proofrig", "verify", "--json", "--out", m.out)
	cmd.Stdout = &stdout
	pipe, err := cmd.StderrPipe()
	m.must(err)
	appeared := m.awaitFile(at.file)
	m.must(cmd.Start())
	m.supervisors = append(m.supervisors, cmd.Process.Pid)
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(pipe); scanner.Scan(); {
			if scanner.Text() != "" {
				lines <- scanner.Text()
			}
		}
	}()
	var due, poll <-chan time.Time
	if at.file != "" {
		poll = time.Tick(200 * time.Microsecond)
	} else if strike != nil && at.line == 0 {
		due = time.After(at.delay)
	}
	for last, doing, open := time.Now(), "the start", true; open; {
		var line string
		select {
		case <-poll:
			if appeared() {
				poll, due, doing = nil, time.After(at.delay), at.file
			}
		case <-due:
			strike(cmd.Process)
			e.struck = doing
		case line, open = <-lines:
			e.gaps, last, e.stderr = append(e.gaps, time.Since(last)), time.Now(), e.stderr+line+"\n"
			doing = regexp.MustCompile(`(, try \d+)?(: \w+ \(.*|\.\.\.)$`).ReplaceAllString(line, "")
			if strike != nil && at.file == "" && len(e.gaps) == at.line {
				due = time.After(at.delay)
			}
			if e.struck != "" && later != nil {
				later(line)
			}
		}
	}
	_ = cmd.Wait()
	e.exit, e.stdout = cmd.ProcessState.ExitCode(), stdout.String()
	return e
}

// awaitFile returns the test of whether the next run has begun to write its evidence.
func (m *mishaps) awaitFile(which string) func() bool {
	pattern := m.home.dir + "/state/runs/*/trusted"
	earlier, _ := filepath.Glob(m.home.dir + "/state/runs/*")
	if which == exporting {
		pattern, earlier = m.out+"/.*/artifacts", nil
	}
	return func() bool {
		found, _ := filepath.Glob(pattern)
		return len(found) > 0 && !slices.Contains(earlier, filepath.Dir(found[len(found)-1]))
	}
}

// undisturbed requires the right verdict, and its whole evidence.
func (m *mishaps) undisturbed() ending {
	m.Helper()
	e := m.run(moment{}, nil, nil)
	rec, err := record.Parse([]byte(e.stdout))
	if err != nil || e.exit != map[int]int{400: 0, 425: 1}[m.price] || !rec.Cleanup.OK {
		m.Fatalf("with the price %d, a run that nothing disturbed exits %d:\n%s", m.price, e.exit, e.stderr)
	}
	m.judged(rec, false)
	m.audit(0, m.out, rec.ID)
	m.checked["next runs"]++
	return e
}

// judged requires that each result is the true one or, after a mishap, that it claims nothing.
func (m *mishaps) judged(rec *record.Record, mayBeBlocked bool) {
	m.Helper()
	head := map[int]string{400: "passed", 425: "failed"}[m.price]
	want := map[string]string{"verdict": strings.Replace(head, "passed", "verified", 1), "check": "passed", "head price": head, "base price": "failed", "head whole": "passed", "base whole": "passed"}
	got := map[string]string{"verdict": string(rec.Verdict), "check": string(rec.Checks[0].Outcome)}
	for _, c := range rec.Criteria {
		got["head "+c.ID], got["base "+c.ID] = string(c.Outcome), string(c.Base)
	}
	for what := range want {
		if silent := got[what] == "blocked" || got[what] == "skipped"; got[what] != want[what] && (!mayBeBlocked || !silent) {
			m.Fatalf("with the price %d, %s is %s, and not %s: %s\n%s", m.price, what, got[what], want[what], rec.Summary, asJSON(rec.Findings))
		}
	}
}

// inspect requires that the history opens, that all that it lists passes audit, and that
// nothing else does. The change must still be the one that was last run.
func (m *mishaps) inspect(mayBeBlocked bool) {
	m.Helper()
	var runs []struct{ Bundle string }
	listed, complaints := m.proofrig(0, "runs", "--json", "--limit=0")
	if m.must(json.Unmarshal([]byte(listed), &runs)); complaints != "" {
		m.Fatalf("runs says: %s", complaints)
	}
	if len(runs) > 0 {
		m.proofrig(0, "show")
	}
	dirs, _ := filepath.Glob(m.home.dir + "/state/runs/*")
	for _, dir := range dirs {
		if m.audited[dir] {
			continue
		}
		isListed := slices.ContainsFunc(runs, func(run struct{ Bundle string }) bool { return run.Bundle == dir })
		if rec := m.passesAudit(dir); isListed != (rec != nil) {
			m.Fatalf("%s is listed: %v, but audit says otherwise", dir, isListed)
		} else if m.audited[dir] = isListed; isListed && dir == dirs[len(dirs)-1] && m.isOfTheChange(dir) {
			m.judged(rec, mayBeBlocked)
		}
	}
	if _, err := os.Stat(m.out); err == nil {
		m.passesAudit(m.out)
	}
}

func (m *mishaps) isOfTheChange(dir string) bool {
	return strings.Contains(m.read(dir+"/change.diff"), fmt.Sprint("+echo ", m.price))
}

// passesAudit returns the record of a bundle that does, having seen for itself that it is whole.
func (m *mishaps) passesAudit(dir string) *record.Record {
	m.Helper()
	audit := m.command("proofrig", "audit", dir)
	said, _ := audit.CombinedOutput()
	if code := audit.ProcessState.ExitCode(); code == 1 {
		m.checked["partial or empty bundles refused"]++
		return nil
	} else if code != 0 {
		m.Fatalf("audit exits %d: %s", code, said)
	}
	m.checked["whole bundles"]++
	rec, err := record.Parse([]byte(m.read(dir + "/record.json")))
	m.must(err)
	for name, text := range map[string]string{"report.html": "</html>", "junit.xml": "</testsuites>", "summary.md": string(rec.Verdict), "change.diff": "+echo 4", "replay.json": "}"} {
		contains(m, m.read(dir+"/"+name), text)
	}
	for name := range rec.Trust.Files {
		if m.read(dir+"/trusted/"+name) != m.read(name) {
			m.Errorf("%s has a part of %s", dir, name)
		}
	}
	for _, finding := range rec.Findings {
		for _, name := range finding.Evidence {
			m.read(dir + "/" + name)
		}
	}
	return rec
}

// recover requires that the change gets its verdict, and the other change too, from the
// caches that the mishaps have left; and that nothing of the mishaps then remains.
func (m *mishaps) recover() {
	m.Helper()
	m.undisturbed()
	m.prepare(allCached, 825-m.price)
	m.undisturbed()
	var now remains
	defer func() {
		if now != m.before {
			m.Logf("there is %+v, and there was %+v", now, m.before)
		}
	}()
	eventually(m, "all is as it was", func() bool {
		now = m.countRemains(m.home.dir, m.temporary.dir, m.supervisors)
		return now == m.before
	})
	m.supervisors = nil
}

// note counts a mishap, and logs it so that a failure can be traced.
func (m *mishaps) note(what string, w warmth, e ending) {
	result := map[int]string{-1: "killed", 0: "verified", 1: "failed", 3: "blocked"}[e.exit]
	m.hit[e.struck]++
	m.ended[result]++
	m.Logf("%s, with %s, at %s: %s", what, w, e.struck, cmp.Or(result, e.stderr))
}
