package behaviour

import (
	"encoding/json"
	"strings"
	"testing"

	"proofrig/internal/record"
)

// runs returns an attempt for each text, whose one step got it.
func runs(texts ...string) (all []*Facts) {
	for _, text := range texts {
		got, _ := json.Marshal(text)
		all = append(all, Of(record.Attempt{Outcome: record.Passed, Steps: []record.Step{{Name: "look", Got: record.Values{"text": got}}}}))
	}
	return all
}

func TestTexts(t *testing.T) {
	long := strings.Repeat("é and ", 40)
	for name, c := range map[string]struct {
		base, head []*Facts
		want       string
	}{
		"the end of a long text": {runs(long + "paid"), runs(long + "owed"), `text was …d é and é and é and paid", and is …d é and é and é and owed"`},
		"the end of a long line": {runs("a\n" + long + "paid"), runs("a\n" + long + "owed"), "in text is new"},
		"a text that grows long": {runs("é and"), runs(long), `text was "é and", and is "é and é`},
		"a time in a long text":  {runs(long + "12:00:01"), runs(long + "12:00:02"), ""},
		"a toss of a coin":       {runs("heads", "heads", "tails"), runs("tails", "tails", "tails"), ""},
	} {
		found := Compare(c.base, c.head, func(string) bool { return false })
		if c.want == "" && len(found) > 0 || c.want != "" && (len(found) != 1 || !strings.Contains(found[0].Text, c.want)) {
			t.Errorf("%s: %v", name, found)
		}
	}
}

// No text differs from itself, and a plain word added to the end of a line is never masked away.
func FuzzTexts(f *testing.F) {
	for _, seed := range []string{"", "at 12:00:01", "<p>a</p><p>b</p>", "a\nb… (9000 bytes in all)", "5 ms\r\n" + strings.Repeat("é", 200)} {
		f.Add(seed)
	}
	shown := func(string) bool { return false }
	f.Fuzz(func(t *testing.T, text string) {
		if found := Compare(runs(text), runs(text), shown); len(found) > 0 {
			t.Errorf("%q differs from itself: %v", text, found)
		}
		if len(text) > maxFacts || strings.Contains(text, "owed") {
			return
		}
		if len(Compare(runs(text+" paid"), runs(text+" owed"), shown)) == 0 {
			t.Errorf("a changed word is missed after %q", text)
		}
	})
}
