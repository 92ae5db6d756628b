package test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"proofrig/internal/dirtree"
	"proofrig/internal/record"
)

// PROOFRIG_STRESS_DISKS sets how often the disk fills in mid-run. Half as many runs
// start with little room.
func TestOnAFullDisk(t *testing.T) {
	if t.Parallel(); goneApart(t) {
		return
	}
	m, fills := newMishaps(t), stressSetting(t, "DISKS", 0)
	afterEach := fills > 0
	if !afterEach {
		fills = 4
	}
	endured := func(what string, w warmth, e ending) {
		m.note(what, w, e)
		m.endured(e)
		if afterEach {
			m.recover()
		}
	}
	for done := 0; done < fills; {
		at, ofFiles, brief := m.draw(), m.random.IntN(4) == 0, m.random.IntN(3) > 0
		disk := map[bool]memoryDisk{false: m.home, true: m.outside}[at.file == exporting]
		m.prepare(at.warmth, m.anyPrice())
		// A disk that stays full leaves no bundle, and so would hide a wrong verdict.
		var filled time.Time
		e := m.run(at, func(*os.Process) {
			disk.shrink(0, ofFiles)
			filled = time.Now()
		}, func(line string) {
			if brief && (strings.Contains(line, ": blocked") || time.Since(filled) > 250*time.Millisecond) {
				disk.grow()
			}
		})
		if disk.grow(); e.struck != "" {
			done++
			endured(fmt.Sprintf("fill %d (of files %v, brief %v)", done, ofFiles, brief), at.warmth, e)
		} else if m.checked["runs that ended first"]++; m.checked["runs that ended first"] > 20+fills {
			t.Fatalf("the runs end before their moments:\n%s", e.stderr)
		}
	}
	// The steps go from no room to about enough, with most of them where a run can begin.
	const enough, bundleSize = dirtree.Reserve + 160<<20, 1 << 20
	for step, steps := 0, max(fills/2, 3); step < steps; step++ {
		disk, room, w := m.home, int64(enough*step/steps), []warmth{freshEdit, coldHome}[step%2]
		name := "PROOFRIG_HOME"
		if step%4 == 2 {
			disk, room, name = m.outside, int64(bundleSize*(step-2)/steps), "--out"
			m.must(dirtree.Remove(m.out))
		}
		m.prepare(w, m.anyPrice())
		disk.shrink(room, false)
		e := m.run(moment{}, nil, nil)
		if e.struck = "the start, on a small disk"; step == 0 {
			m.inspect(true)
			m.proofrig(0, "gc")
		}
		disk.grow()
		endured(fmt.Sprintf("%d KiB under %s", room>>10, name), w, e)
	}
	m.temporary.shrink(0, false)
	m.recover() // which has no need of that folder
}

// endured requires that a run on a full disk told the truth, or said that it was blocked, and why.
func (m *mishaps) endured(e ending) {
	m.Helper()
	rec, err := record.Parse([]byte(e.stdout))
	if err == nil {
		m.judged(rec, true)
		m.audit(0, m.out, rec.ID)
	} else if _, missing := os.Stat(m.out); e.exit != 3 || missing == nil && m.passesAudit(m.out) != nil {
		m.Fatalf("it exits %d with no record, or has left an earlier verdict as its own:\n%s", e.exit, e.stderr)
	}
	if said := strings.ToLower(e.stderr); e.exit == 3 && !strings.Contains(said, "is full") && !strings.Contains(said, "no space left") {
		m.Fatalf("it does not say that the disk is full:\n%s", e.stderr)
	}
	m.inspect(true)
}
