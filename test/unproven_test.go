package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"proofrig/internal/record"
)

func (r result) notes(kind record.ReviewKind) string {
	var details []string
	for _, item := range r.Review {
		if item.Kind == kind {
			details = append(details, item.Detail)
		}
	}
	return strings.Join(details, "\n")
}

func TestBehaviourDiff(t *testing.T) {
	t.Parallel()
	const noisy = `printf '{"id": "%s", "at": "%s", "luck": %s, "total": 400, "password": "%s"%s}' $(cat /proc/sys/kernel/random/uuid) $(date -Is) $(od -An -N4 -tu4 /dev/urandom) "$word" "$more"`
	r := newRepo(t, watched(), files{
		"order.sh":     "word=one; psql -qc 'insert into orders (total, at) values (400, now())'\n" + noisy,
		"proof/c.yaml": contract(map[string]string{"order": "- {http: GET /order, expect: json.total == 400}"}),
	})
	if notes := r.verify(record.Verified).notes(record.BehaviourChanged); notes != "" {
		t.Errorf("with the same code: %s", notes)
	}
	r.replace("order.sh", "word=one;", `word=made-up-two; more=', "cost": 250'; psql -qc 'insert into loose values (1)'; curl -s $PAY/file >/dev/null
		for i in $(seq 20); do echo 'select 1;'; done | psql >/dev/null;`)
	notes := r.verify(record.Verified).notes(record.BehaviourChanged)
	contains(t, notes, "step 1 (GET /order): json.cost is new: 250", "rows inserted in db.loose: none on the base, 1 now", "queries: 1 on the base, 22 now",
		"GET /file from api to pay", "json.password has changed")
	for _, noise := range []string{"luck", "json.id", "json.at", "made-up"} {
		if strings.Contains(notes, noise) {
			t.Errorf("%s is in:\n%s", noise, notes)
		}
	}
}

func TestNoiseHidesNoDifferenceThatDecides(t *testing.T) {
	t.Parallel()
	criteria := "version: 1\ncriteria:\n"
	for i := range 12 {
		criteria += fmt.Sprintf("- {id: noisy-%d, steps: [{http: GET /luck, expect: status == 200}]}\n", i)
	}
	criteria += "- {id: last, cases: [{at: luck}, {at: note}], steps: [{http: 'GET /${{ at }}', expect: status == 200}]}\n"
	r := newRepo(t, files{
		"proofrig.yaml": api + "policy: {levels: {behaviour_changed: review}}\n", "proof/c.yaml": criteria,
		"luck.sh": "od -An -N3 -tu1 /dev/urandom", "note.sh": "echo old",
	})
	r.write(files{"note.sh": "echo new"})
	notes := r.verify(record.NeedsReview).notes(record.BehaviourChanged)
	if contains(t, notes, `body was "old", and is "new"`); strings.Contains(notes, "luck") {
		t.Errorf("noise is in:\n%s", notes)
	}
}

func TestARerunThatEndsEarlyHidesNoDifference(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]string{
		"at its start": "curl -sf https://api.example.com && exec fixture",
		"in its steps": "curl -sf https://api.example.com || echo 'exit 1' >note.sh; exec fixture",
	} {
		t.Run(name, func(t *testing.T) { rerunsEndEarly(t, start) })
	}
}

func rerunsEndEarly(t *testing.T, start string) {
	// This host lets the head start twice: for its snapshot, and for its criterion.
	var starts atomic.Int64
	host := newOutside(t, func(http.Handler) *httptest.Server {
		return httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if starts.Add(1) > 2 {
				w.WriteHeader(http.StatusForbidden)
			}
		}))
	})
	r := newRepo(t, files{
		"proofrig.yaml": strings.Replace(api, "[fixture], port", "sh start.sh, port", 1) + "egress: {run: [api.example.com]}\npolicy: {levels: {behaviour_changed: fail}}\n",
		"start.sh":      "exec fixture", "note.sh": "echo old",
		"proof/c.yaml": contract(map[string]string{"note": "- {http: GET /note, expect: status == 200}"}),
	})
	r.behindProxy(host)
	r.write(files{"start.sh": start, "note.sh": "echo new"})
	contains(t, r.verify(record.NeedsReview, "--allow=api.example.com").notes(record.BehaviourChanged), `body was "old", and is "new"`, "may be noise")
	if starts.Load() != 5 {
		t.Errorf("the head started %d times, and not twice and for three reruns", starts.Load())
	}
}

// What given sets off is not the steps' doing, however late it comes.
func TestBehaviourDiffWaitsOutGiven(t *testing.T) {
	t.Parallel()
	const write = "psql -qc 'insert into loose values (1)'"
	r := newRepo(t, watched(), files{
		"prepare.sh": write, "wait.sh": "sleep 0.5",
		"proof/c.yaml": "{version: 1, criteria: [{id: late, given: [http: GET /prepare], steps: [{http: GET /wait, expect: status == 200}]}]}",
	})
	r.write(files{"prepare.sh": "(sleep 0.1; " + write + ") >/dev/null 2>&1 &"})
	if notes := r.verify(record.Verified).notes(record.BehaviourChanged); notes != "" {
		t.Error(notes)
	}
}

func TestProbe(t *testing.T) {
	t.Parallel()
	r := newRepo(t, priced(425), files{
		"price.sh": "# the price\n:\nn=425\n:\ntax=1\n:\necho $n\n", "parts.sh": ":\n:\n:\n", "NOTES.md": "a\n", "proofrig.yaml": api + "build: sh -n parts.sh\n",
	})
	r.sh("rm CHANGE")
	r.write(files{"price.sh": "# what it costs\n:\nn=400\n:\ntax=2\n:\necho $n\n", "parts.sh": "if true; then\n:\n:\n:\nfi\n", "NOTES.md": "b\n"})
	statuses := func(res result) (all []string) {
		for _, h := range res.Hunks {
			all = append(all, strings.TrimSpace(fmt.Sprint(h.Path, ":", h.Line, " ", h.Status, " ", h.Criterion)))
		}
		return all
	}
	res := r.verify(record.NeedsReview, "--probe").criteria("price passed fixed")
	if want := []string{
		"NOTES.md:1 not_probed", "parts.sh:1 unproven", "parts.sh:5 unproven", "price.sh:1 not_probed", "price.sh:3 proven price", "price.sh:5 unproven",
	}; !slices.Equal(statuses(res), want) {
		t.Errorf("the hunks are %s", asJSON(res.Hunks))
	}
	r.sh("git checkout -q parts.sh")
	contains(t, r.verify(record.NeedsReview, "--probe").review(record.UnprovenHunk).notes(record.UnprovenHunk), "price.sh:5")
	r.replace("price.sh", "tax=2", "tax=1")
	r.verify(record.Verified, "--probe")
	contains(t, r.verify(record.NeedsReview, "--probe", "--probe-time=1ms").review(record.Partial).notes(record.Partial), "ran out of time")
}

func TestChanged(t *testing.T) {
	t.Parallel()
	const steps = "- {http: GET /price, expect: json == 400}\n"
	r := newRepo(t, priced(400), files{"web/a/page": "", "proof/price.yaml": "version: 1\ncriteria:\n" +
		"- {id: price, paths: ['*.sh'], steps: [" + steps[2:] + "  ]}\n- {id: web, paths: [web], steps: [" + steps[2:] + "  ]}\n- {id: always, steps: [" + steps[2:] + "  ]}\n"})
	r.sh("rm CHANGE; echo x >web/a/page; echo x >README.md")
	r.verify(record.NeedsReview, "--changed").criteria("web passed held", "always passed held").review(record.Partial)
	r.sh("echo x >unclaimed")
	r.verify(record.Verified, "--changed").criteria("price passed held", "web passed held", "always passed held")
}

func TestHoldout(t *testing.T) {
	t.Parallel()
	r := newRepo(t, priced(425), files{"proof/price.yaml": strings.Replace(priceContract, "It costs 400", "It is priced right\n    holdout: true", 1)})
	stdout, stderr := r.proofrig(1, "verify", "--out=../out")
	told := stdout + stderr + r.sh("cd ../out; cat record.json summary.md junit.xml report.html")
	if contains(t, told, "It is priced right", "holdout"); strings.Contains(told, "json == 400") || strings.Contains(told, "GET /price") {
		t.Errorf("its steps are told:\n%s", stdout)
	}
	contains(t, r.read("../out/artifacts/holdout/price.json"), "json is 425")
	r.verify(record.VerdictFailed, "--reveal").finding("price", "json is 425")
}

func TestInputsThatFailedAreTriedAgain(t *testing.T) {
	t.Parallel()
	r := newRepo(t, files{"proofrig.yaml": api, "same.sh": "echo wrong", "proof/c.yaml": contract(map[string]string{
		"same": "- {http: POST /same, body: '${{ n }}', expect: body == n}\nvars: {n: '${{ random.text(20) }}'}",
	})})
	first := r.verify(record.VerdictFailed)
	// Another tree, which is right for all but that one input.
	r.write(files{"same.sh": "sed s/" + strings.Trim(string(first.Findings[0].Inputs["n"]), `"`) + "/wrong/"})
	second := r.verify(record.VerdictFailed).finding("same", "--seed "+first.Seed)
	r.proofrig(0, "replay", r.sh(`echo "$PROOFRIG_HOME/state/runs/`+second.ID+`"`))
	r.write(files{"same.sh": "cat"})
	if attempts := r.verify(record.Verified).Criteria[0].Attempts; len(attempts) != 2 || attempts[1].Seed != first.Seed {
		t.Errorf("the attempts are %s", asJSON(attempts))
	}
}
