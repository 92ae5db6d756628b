package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"proofrig/internal/logbuf"
	"proofrig/internal/record"
)

// What testdata/stored/record made with the first release must open in every later one.
// If this fails, mend the program: the data is what its users have.
func TestWhatWasStoredStillOpens(t *testing.T) {
	if t.Parallel(); goneApart(t) {
		return
	}
	// An approval is for a repository at one path.
	mountMemoryDisk(t, "/srv")
	r := &repo{t, "/srv/app", []string{"PROOFRIG_HOME=/srv/home"}}
	r.must(os.CopyFS("/srv", os.DirFS("testdata/stored/v1")))
	r.in("..").sh(`git init -q -b main app; cd app; git fast-import --quiet <../repository; git reset -q --hard
		git clone -q --bare . ../remote.git; git switch -q change`)
	openStoredHistory(r)
	openStoredTrust(r)
	openStoredAgent(r)
	openStoredServer(r)
}

func openStoredHistory(r *repo) {
	var runs []struct{ ID, Verdict, Bundle string }
	listed, complaints := r.proofrig(0, "runs", "--all", "--json")
	r.must(json.Unmarshal([]byte(listed), &runs))
	var verdicts []string
	for _, run := range runs {
		verdicts = append(verdicts, run.Verdict)
		r.audit(0, run.ID+" --key ../signer.pub --require "+run.Verdict)
		shown, _ := r.proofrig(0, "show", run.ID)
		contains(r, shown, "It costs what was agreed", run.Verdict+": ")
		shown, _ = r.proofrig(0, "show", "--json", run.ID)
		keepsAll(r, run.ID, decodedJSON(r, r.read(run.Bundle+"/record.json")), decodedJSON(r, shown))
	}
	if got := strings.Join(verdicts, " "); got != "verified failed verified failed failed failed" || complaints != "" {
		r.Fatalf("the history has %s: %s", got, complaints)
	}
	verified, failed := runs[2].ID, runs[3].ID
	notes, _ := r.proofrig(0, "annotate", failed)
	contains(r, notes, "explained the price", "cause pricing")
	if card := r.score(); card.Runs != 5 || card.Verdicts[record.Verified] != 1 || card.Interventions.Count != 1 || card.Interventions.MS != 600_000 {
		r.Errorf("the score is %s", asJSON(card))
	}
	// Neither head is in the repository, so each is rebuilt from its bundle.
	r.replay(0, verified+" --key ../signer.pub", "head passed", "base failed", "agrees: ")
	r.replay(0, failed+" --key ../signer.pub", "head failed", "agrees: ")
}

func decodedJSON(r *repo, text string) (value any) {
	r.must(json.Unmarshal([]byte(text), &value))
	return value
}

// keepsAll requires that all that was stored has been read. More may have been added.
func keepsAll(r *repo, place string, stored, read any) {
	switch stored := stored.(type) {
	case map[string]any:
		fields, _ := read.(map[string]any)
		for key, value := range stored {
			keepsAll(r, place+"."+key, value, fields[key])
		}
	case []any:
		items, _ := read.([]any)
		if len(items) != len(stored) {
			r.Fatalf("%s has %d items, and had %d", place, len(items), len(stored))
		}
		for i, item := range stored {
			keepsAll(r, place+"[]", item, items[i])
		}
	default:
		if stored != read {
			r.Errorf("%s is %v, and was %v", place, read, stored)
		}
	}
}

func openStoredTrust(r *repo) {
	// The base asks for 500, and only the approval for 400.
	r.write(files{"price.sh": "echo 400\n"})
	if res := r.verify("verified").criteria("price passed fixed"); res.Trust.Source != record.TrustApproval || !strings.Contains(res.Trust.Detail, "approved by test") {
		r.Errorf("trust is %+v", res.Trust)
	}
	// A run has failed on main's contract, so a local commit cannot weaken it unseen.
	r.sh("git checkout -q .; git switch -q main; sed -i 's/== 500/> 0/' proof/price.yaml; git commit -qam weaker; echo edit >CHANGE")
	contains(r, asJSON(r.verify("needs_review").review(record.ProofChanged).Review), "changed by a local commit")
	r.sh("rm CHANGE; git reset -q --hard HEAD~; git switch -q change")
}

func openStoredAgent(r *repo) {
	contains(r, r.sh("proofrig guard log --since 876000h"), "discards_work", "git clean -fd")
	// A call is held for a day, so it is made today's.
	r.sh(`sed -i "s/\"at\":\"[0-9-]*T[0-9:]*/\"at\":\"$(date -u +%FT%T)/" /srv/home/state/guard/held/*`)
	contains(r, r.sh("proofrig guard review"), "git clean -fd")
	runSession(r, r.command("proofrig", "loop", "--json", "--resume", "--rounds=2", "--agent", "grep -q 450 price.sh && echo 'echo 400' >price.sh"), 0).ended("verified", 2)
}

func openStoredServer(r *repo) {
	token := strings.TrimSpace(r.read("/srv/token"))
	s := &served{
		repo: r, name: "proofrig", args: []string{"--repo", "/srv/remote.git", "--branch", "served"},
		tokens: map[string]string{"viewer": token}, log: logbuf.New(64 << 10), listen: "127.0.0.1:0",
	}
	defer s.explainFailure()
	defer s.start().stop()
	pull := s.stands("served", r.sh("git rev-parse served"), "verified")
	if len(pull.Runs) != 1 || len(pull.Decisions) != 1 || pull.Decisions[0].By != "keeper" || pull.Decisions[0].Reason != "It is what we meant" {
		r.Fatalf("the server has %s", asJSON(pull))
	}
	v := s.signedIn("viewer").enter(pull.Preview)
	v.get(pull.Preview.URL+"/notes").is(200, "written in the preview")
	v.get(s.url+pull.path()).is(200, "It is what we meant", "regression only")
	r.audit(0, filepath.Join(s.stateDir(), "evidence", pull.Name, "1")+" --key ../signer.pub --require verified --head served")
}
