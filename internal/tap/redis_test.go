package tap

import (
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"proofrig/internal/expr"
	"proofrig/internal/seen"
)

// realRedis starts a server, and returns a way to have it answer commands that are sent all at once.
func realRedis(t *testing.T) func(commands string) script {
	dir, err := os.MkdirTemp("", "redis") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	server := exec.Command("redis-server", "--port", "0", "--unixsocket", dir+"/s", "--save", "", "--dir", dir)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _, _ = server.Process.Kill(), server.Wait(), os.RemoveAll(dir) })
	return func(commands string) script {
		conn, err := net.Dial("unix", dir+"/s")
		for start := time.Now(); err != nil && time.Since(start) < time.Minute; conn, err = net.Dial("unix", dir+"/s") {
			time.Sleep(5 * time.Millisecond)
		}
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		commands = strings.ReplaceAll(commands+"; quit; ", "; ", "\r\n")
		_, _ = io.WriteString(conn, commands)
		replies, err := io.ReadAll(conn)
		if err != nil {
			t.Fatal(err)
		}
		return script{commands, string(replies)}
	}
}

func TestEachReplyOfRedisGoesToItsCommand(t *testing.T) {
	ask := realRedis(t)
	for commands, want := range map[string]string{
		"subscribe a b; subscribe c; psubscribe d; unsubscribe; unsubscribe; punsubscribe d e; ssubscribe f g; sunsubscribe; echo 1": `["subscribe","a",1] | ["subscribe","c",3] | ` +
			`["psubscribe","d",4] | * | ["unsubscribe",null,1] | ["punsubscribe","d",0] | ["ssubscribe","f",1] | * | 1`,
		"subscribe a; reset; rpush l message a b; lpop l 3; subscribe": `["subscribe","a",1] | RESET | 3 | ["message","a","b"] | null ERR wrong*`,
		"multi; set a b; incr a; exec; multi; set a c; discard":        "OK | QUEUED | QUEUED ERR value* | * | OK | QUEUED " + notRun + " | OK",
		"watch w; set w 1; multi; del w; exec; multi; del w; no; exec": "OK | OK | OK | QUEUED " + notRun + " | null | OK | QUEUED " + notRun + " | null ERR* | null EXECABORT*",
		"client reply on; echo QUEUED; exec":                           "OK | QUEUED | null ERR EXEC*",
	} {
		for _, version := range []string{"2", "3"} {
			got := strings.Split(pick(play(t, Redis, ask("hello "+version+"; "+commands), whole), seen.Commands, "reply", "error"), " | ")[1:]
			for i, pattern := range strings.Split(want+" | OK", " | ") {
				if start, open := strings.CutSuffix(pattern, "*"); got[i] != pattern && (!open || !strings.HasPrefix(got[i], start)) {
					t.Errorf("RESP%s, %s: reply %d is %s, want %s", version, commands, i, got[i], pattern)
				}
			}
		}
	}
	for _, word := range []string{`"a b"`, `a"b c"`, `'a\'b\n'`, `"\x41\xzz\n\q\""`, "a\u00a0b", "a\vb", `""`} {
		log := play(t, Redis, ask(`"echo" `+word), whole)
		args, _, _ := strings.Cut(pick(log, seen.Commands, "args"), " | ")
		reply, _, _ := strings.Cut(pick(log, seen.Commands, "reply"), " | ")
		if want := expr.JSON(expr.Strings([]string{"ECHO", reply})); args != want {
			t.Errorf("%s is read as %s, and by Redis as %s", word, args, want)
		}
	}
}
