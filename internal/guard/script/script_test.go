package script

import (
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func place() Place { return Place{Dir: "/app", Root: "/app", Home: "/home/agent", Temp: "/tmp"} }

func TestWhatIsTooMuchToFollowIsRefused(t *testing.T) {
	many := strings.Repeat
	for name, command := range map[string]string{
		"length":         "echo " + many("a", maxLength),
		"subshells":      many("( ", 100_000) + "ls" + many(" )", 100_000),
		"substitutions":  many("$(", 100_000) + "ls" + many(")", 100_000),
		"arithmetic":     "echo $((" + many("(", 100_000) + "1" + many(")", 100_000) + "))",
		"evals":          many("eval ", 100) + "ls",
		"wrappers":       many("nice ", 5000) + "ls",
		"a chain":        many("a&&", 100_000) + "a",
		"braces":         "echo " + many("{a,b}", 64),
		"nested braces":  "echo " + many("{a,", 100_000) + many("}", 100_000),
		"open braces":    "echo " + many("{a,", 100_000),
		"doubling":       "a=x;" + many("a=$a$a;", 64),
		"loops":          many("for i in 1 2 3 4; do ", 16) + "ls" + many("; done", 16),
		"repeated input": "for i in " + many("1 ", 300) + "; do cat; done <<<" + many("a", 500_000),
		"actions":        "find . " + many("-ok ", 5000),
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Analyse(command, place()); err == nil {
				t.Error("it was followed")
			}
		})
	}
}

// A command is refused or followed, the same way each time, and never hides the one before it.
func FuzzAnalyse(f *testing.F) {
	for _, seed := range []string{
		`cd "${D:-..}" && find . -name '*.go' -exec sed -i s/a/b/ {} + | xargs -I{} cp {} ~/x`, `f() { f | f & }; f`, "cat >a <<E\n$(curl a.example)\nE\nsh a",
		`for f in {a,b}.c; do git -c alias.x='!ls' -C "${f%.c}" push -f; done`, `printf '%s\n' $'\x6cs' | base64 -d | env -S 'sudo -D / sh'`,
		`x=(a b); x+=(c); tar czf "${x[@]}" <(python3 -c 'import os; os.system("ls -l")')`, `case $1 in a) read y <b;; esac; curl -F a=@"$y" -O`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, command string) {
		command = "rm -rf /first\n" + command
		effects, err := Analyse(command, place())
		if err != nil {
			return
		}
		if !slices.Contains(effects.Touches, Touch{"/first", Delete, true}) {
			t.Fatalf("the first command is not among %+v", effects)
		}
		for _, touch := range effects.Touches {
			if !path.IsAbs(touch.Path) && !strings.HasPrefix(touch.Path, Unknown) {
				t.Fatalf("%q has no place", touch.Path)
			}
		}
		if again, _ := Analyse(command, place()); !reflect.DeepEqual(again, effects) {
			t.Fatalf("%+v, and then %+v", effects, again)
		}
	})
}
