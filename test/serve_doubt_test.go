package test

import (
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// "verified" is not said of what was not, however the server comes to be behind.
func TestServeKeepsNoVerdictThatItCannotStandBy(t *testing.T) {
	t.Parallel()
	r := emptyRepo(t)
	s := newServed(r, "doubt", append(plainRemote(r, priced(400)), "--poll", "500ms")...)
	early := r.commitTo("overtaken", files{"CHANGE": "one"})
	r.commitTo("accepted", files{"proof/notes/why.txt": "A proof file."})
	accepted := r.sh("GIT_AUTHOR_EMAIL=other@example.test git commit -q --allow-empty -m tidy; git push -q --all origin; git rev-parse HEAD")
	overtaken, pull := s.start().stands("overtaken", early, "verified"), s.stands("accepted", accepted, "needs_review")
	s.api("owner", overtaken.path()+"/sign-off", "commit", early, "decision", "approve").is(200)

	// Someone else's commit on top does not make a change any less one's own.
	s.addToken("writer", "--role", "maintainer", "--login", "test@example.test")
	s.api("writer", pull.path()+"/accept", "commit", accepted, "item", pull.Review[0].ID).is(403, "You are the author")
	s.api("maintainer", pull.path()+"/accept", "commit", accepted, "item", pull.Review[0].ID).is(200)
	decision := s.stands("accepted", accepted, "verified").Decisions[0]

	// One branch gets a further commit and is merged, all while the server is down.
	s.stop()
	late := r.commitTo("overtaken", files{"price.sh": "echo 1"})
	r.sh("git push -q origin overtaken overtaken:main; mv ../remote.git ../away.git; mkdir ../remote.git")
	s.start().api("maintainer", pull.path()+"/withdraw", "decision", fmt.Sprint(decision.ID)).is(200)
	s.stands("accepted", accepted, "needs_review") // though the remote cannot be read
	r.sh("rmdir ../remote.git; mv ../away.git ../remote.git")
	ended := s.stands("overtaken", early, "unverified")
	if contains(t, ended.Summary, late[:10]); ended.SignOff != "" || ended.State != "merged" || ended.Runs[0].Verdict != "verified" {
		t.Errorf("after the merge: %s", asJSON(ended))
	}

	// The target gets a newer proof file, and then one that cannot be read.
	s.api("maintainer", pull.path()+"/accept", "commit", accepted, "item", pull.Review[0].ID).is(200)
	s.stands("accepted", accepted, "verified")
	r.commitTo("overtaken", files{"proof/notes/newer.txt": "A newer one."})
	r.sh("git push -q origin overtaken:main")
	if behind := s.stands("accepted", accepted, "needs_review"); len(behind.Run.Job.Accept) > 0 {
		t.Errorf("a branch that is behind ran with %q", behind.Run.Job.Accept)
	}
	s.api("maintainer", pull.path()+"/accept", "commit", accepted, "item", pull.Review[0].ID).is(409, "Merge or rebase")
	r.sh("ln -s nowhere proof/notes/link; git add -A; git commit -qm link; git push -q origin overtaken:main")
	contains(t, s.stands("accepted", accepted, "blocked").Summary, "cannot be read")
}

// A visitor comes before the server's first fetch has ended.
func TestServeOutlivesItsCopyOfTheRepository(t *testing.T) {
	t.Parallel()
	r := emptyRepo(t)
	s := newServed(r, "restored", plainRemote(r, priced(400))...)
	commit := r.commitTo("change", files{"CHANGE": "one"})
	r.sh("git push -q origin change")
	pull := s.start().stands("change", commit, "verified")
	s.stop()
	s.must(os.RemoveAll(s.stateDir() + "/repository"))
	r.env = append(r.env, "GIT_CONFIG_GLOBAL="+r.dir+"/../slow.gitconfig")
	r.sh(`git config --global uploadpack.packObjectsHook 'sleep 2;'`)
	s.start().signedIn("viewer").enter(pull.Preview)
}

func TestServeKeepsNoBrowserAfterSetup(t *testing.T) {
	t.Parallel()
	r, app := emptyRepo(t), priced(400)
	app["proofrig.yaml"] += "setup:\n  - browser: [{goto: /price}]\n"
	s := newServed(r, "setup", append(plainRemote(r, app), "--idle", "1h")...)
	commit := r.commitTo("change", files{"CHANGE": "one"})
	r.sh("git push -q origin change")
	pull := s.start().stands("change", commit, "verified")
	s.await("the app's is the only sandbox", func() bool { return len(sandboxes(s.cmd.Process.Pid)) == 1 })
	s.signedIn("viewer").enter(pull.Preview)
}

func TestServeLeavesNoGitBehind(t *testing.T) {
	t.Parallel()
	silent, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	s := newServed(emptyRepo(t), "silent")
	s.must(err)
	defer silent.Close()
	s.cmd = s.command("proofrig", "serve", "--name", s.name, "--listen", "0", "--repo", fmt.Sprint("git://", silent.Addr(), "/shop"))
	s.must(s.cmd.Start())
	s.must(silent.SetDeadline(time.Now().Add(time.Minute)))
	conn, err := silent.Accept()
	s.must(err)
	defer conn.Close()
	s.must(conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = conn.Read(make([]byte, 1))
	s.must(err)
	s.kill()
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("git is still waiting for the remote: %v", err)
	}
}
