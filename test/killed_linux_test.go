package test

import (
	"fmt"
	"os"
	"testing"
)

// PROOFRIG_STRESS_KILLS sets the number of kills, and has the next runs follow each one.
func TestKilledAtAnyMoment(t *testing.T) {
	if t.Parallel(); goneApart(t) {
		return
	}
	m, kills, inARow := newMishaps(t), stressSetting(t, "KILLS", 0), 1
	if kills == 0 {
		kills, inARow = 12, 6
	}
	for done := 0; done < kills; {
		at := m.draw()
		m.prepare(at.warmth, m.anyPrice())
		e := m.run(at, func(p *os.Process) { _ = p.Kill() }, nil)
		if m.inspect(false); e.exit != -1 {
			if m.checked["runs that ended first"]++; m.checked["runs that ended first"] > 20+kills {
				t.Fatalf("the runs end before their moments:\n%s", e.stderr)
			}
			continue
		}
		done++
		if m.note(fmt.Sprint("kill ", done), at.warmth, e); done%inARow == 0 || done == kills {
			m.recover()
		}
	}
}
