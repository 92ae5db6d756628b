package forge

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"proofrig/internal/record"
)

// board is a forge in memory, which counts its writes.
type board struct {
	Forge
	comments []Comment
	statuses []Status
	writes   int
}

func (b *board) AddComment(_ context.Context, _ Pull, body string) error {
	b.writes++
	b.comments = append(b.comments, Comment{ID: int64(100 + b.writes), Body: body, Mine: true})
	return nil
}

func (b *board) EditComment(_ context.Context, _ Pull, id int64, body string) error {
	b.writes++
	b.comments[slices.IndexFunc(b.comments, func(c Comment) bool { return c.ID == id })].Body = body
	return nil
}

func (b *board) DeleteComment(_ context.Context, _ Pull, id int64) error {
	b.writes++
	b.comments = slices.DeleteFunc(b.comments, func(c Comment) bool { return c.ID == id })
	return nil
}

func (b *board) Statuses(context.Context, Pull) ([]Status, error) { return b.statuses, nil }

func (b *board) SetStatus(_ context.Context, _ Pull, s Status) error {
	b.writes++
	b.statuses = append(b.statuses, s)
	return nil
}

func (*board) Maintainer(_ context.Context, user User) (bool, error) {
	if user.Login == "unknown" {
		return false, errors.New("the forge will not say")
	}
	return user.Login != "visitor", nil
}

func TestAnnounceKeepsOneComment(t *testing.T) {
	marker := markerStart + "proofrig -->\n"
	b := &board{comments: []Comment{{ID: 1, Body: marker + "an imitation"}, {ID: 2, Body: markerStart + "other -->\nanother project's", Mine: true}}}
	announce := func(body string, writes, comments int) {
		t.Helper()
		if err := Announce(t.Context(), b, Pull{}, slices.Clone(b.comments), "proofrig", body); err != nil {
			t.Fatal(err)
		}
		if b.writes != writes || len(b.comments) != comments || b.comments[2].Body != marker+strings.TrimSpace(body) {
			t.Fatalf("%d writes, and the comments are %+v", b.writes, b.comments)
		}
	}
	announce("first\n", 1, 3)
	announce("first\n", 1, 3)
	announce("second", 2, 3)
	b.comments = append(b.comments, Comment{ID: 9, Body: marker + "a double", Mine: true})
	announce("second", 3, 3)
}

func TestWhoseCommandsCount(t *testing.T) {
	id, commit := strings.Repeat("a", 32), strings.Repeat("c", 40)
	accept := "/proofrig accept " + id
	pull, maintainer := Pull{Author: User{1, "author"}}, User{2, "maintainer"}
	for name, test := range map[string]struct {
		comment Comment
		counts  int
	}{
		"a maintainer":         {Comment{Author: maintainer, Body: "Fine.\r\n\r\n" + accept + ", as agreed\r\n"}, 1},
		"several, in any case": {Comment{Author: maintainer, Body: "/proofrig Accept `" + strings.Repeat("B", 32) + "`," + id + "."}, 2},
		"one after another":    {Comment{Author: maintainer, Body: "The price in `a<b>` went up.\n" + accept + "\n\n/proofrig allow " + commit + "\n\n> a quotation"}, 2},
		"an app":               {Comment{Author: maintainer, Body: accept, Program: true}, 0},
		"a quotation runs on":  {Comment{Author: maintainer, Body: "> They asked for\n" + accept}, 0},
		"GitLab's quotation":   {Comment{Author: maintainer, Body: ">>>\n" + accept + "\n>>>\nNo."}, 0},
		"an HTML quotation":    {Comment{Author: maintainer, Body: "<blockquote>\n\n" + accept + "\n</blockquote>"}, 0},
		"a reply by mail":      {Comment{Author: maintainer, Body: "No.\n\nFrom: proofrig\n\n" + accept}, 0},
		"a link's title":       {Comment{Author: maintainer, Body: "[a]: b '\n" + accept + "\n'"}, 0},
		"a code span":          {Comment{Author: maintainer, Body: "Never `\n" + accept + "\n`"}, 0},
		"inline code":          {Comment{Author: maintainer, Body: "`" + accept + "` is what they want"}, 0},
		"a fence in a list":    {Comment{Author: maintainer, Body: "- ```\n  " + accept + "\n  ```"}, 0},
		"a fence that goes on": {Comment{Author: maintainer, Body: "```\n    ```\n" + accept + "\n```"}, 0},
		"allow":                {Comment{Author: pull.Author, Body: "/proofrig allow " + commit}, 1},
		"a short commit":       {Comment{Author: maintainer, Body: "/proofrig allow " + commit[:12]}, 0},
		"the author":           {Comment{Author: pull.Author, Body: accept}, 0},
		"the author, renamed":  {Comment{Author: User{1, "renamed"}, Body: accept}, 0},
		"a visitor":            {Comment{Author: User{3, "visitor"}, Body: accept + "\n/proofrig allow " + commit}, 0},
		"edited":               {Comment{Author: maintainer, Body: accept, Edited: true}, 0},
		"quoted":               {Comment{Author: maintainer, Body: "> " + accept}, 0},
		"in a sentence":        {Comment{Author: maintainer, Body: "Do not " + accept}, 0},
		"indented":             {Comment{Author: maintainer, Body: "    " + accept + "\n\t" + accept}, 0},
		"fenced":               {Comment{Author: maintainer, Body: "````\n```\n" + accept + "\n````"}, 0},
		"hidden":               {Comment{Author: maintainer, Body: "<!-- a --> <!--\n" + accept + "\n-->"}, 0},
		"proofrig's own":       {Comment{Author: maintainer, Body: markerStart + "proofrig -->\n" + accept}, 0},
	} {
		all, err := ReadCommands(t.Context(), new(board), pull, []Comment{test.comment})
		if counted := len(all.Counted(Accept)) + len(all.Counted(Allow)); err != nil || counted != test.counts {
			t.Errorf("%s: %+v, %v", name, all, err)
		}
		if explained := all.Refusals() != ""; explained != (len(all) > test.counts) {
			t.Errorf("%s: the refusals are %q", name, all.Refusals())
		}
	}
	if _, err := ReadCommands(t.Context(), new(board), pull, []Comment{{Author: User{4, "unknown"}, Body: accept}}); err == nil {
		t.Error("a forge that would not say was taken for a no")
	}
}

func TestQuotingNeverCommands(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"/proofrig accept " + strings.Repeat("a", 32), "/proofrig", "```", "~~~", "<!--", "-->", "\n", "\r\n", " ", "\t", "é"})
	rapid.Check(t, func(t *rapid.T) {
		body := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		for _, c := range parseCommands(body) {
			if c.Refused == "" && !IsReviewID(c.ID) {
				t.Fatalf("%+v", c)
			}
		}
		opening := rapid.SampledFrom([]string{"```", "~~~", "<!--", "<pre>", "> a", ">>>", "$$", "---", "~~a"}).Draw(t, "opening")
		if counted := Commands(parseCommands(opening + "\n" + body)).Counted(Accept); len(counted) > 0 {
			t.Fatalf("%q counts after %s", counted, opening)
		}
		if found := parseCommands("> " + strings.ReplaceAll(body, "\n", "\n> ")); len(found) > 0 {
			t.Fatalf("a quotation gave %+v", found)
		}
	})
}

func TestSuccessIsOnlyForTheCommitThatWasVerified(t *testing.T) {
	pull := Pull{Head: strings.Repeat("a", 40), Target: "main", ToDefault: true}
	r := &record.Record{Summary: strings.Repeat("long 🙂\n", 40), Environment: record.Environment{Head: record.Source{Commit: pull.Head}}}
	for verdict, want := range map[record.Verdict]State{"verified": Success, "failed": Failure, "blocked": Error, "needs_review": Pending, "": Error} {
		r.Verdict = verdict
		if status, err := Judged("proofrig", pull, r, ""); err != nil || status.State != want || status.Context != "proofrig" {
			t.Errorf("%s: %+v, %v", verdict, status, err)
		}
	}
	r.Verdict = record.Verified
	status, _ := Judged("proofrig", Pull{Head: pull.Head, Target: "release/1"}, r, "")
	b := new(board)
	if err := errors.Join(Mark(t.Context(), b, pull, status), Mark(t.Context(), b, pull, status)); err != nil || b.writes != 1 {
		t.Fatalf("%d writes, %v", b.writes, err)
	}
	if got := b.statuses[0]; got.Context != "proofrig:release/1" || len([]rune(got.Description)) != 140 || strings.ContainsAny(got.Description, "🙂\n") {
		t.Errorf("%+v", got)
	}
	for _, head := range []record.Source{{Commit: strings.Repeat("b", 40)}, {Commit: pull.Head, Dirty: true}, {}} {
		r.Environment.Head = head
		if status, err := Judged("proofrig", pull, r, ""); err == nil {
			t.Errorf("a run of %s earned %+v", head, status)
		}
	}
}

func TestNoTwoTargetsShareAStatus(t *testing.T) {
	names := []string{Context("proofrig", Pull{Target: "release", ToDefault: true})}
	for _, target := range []string{"release", "Release", "RELEASE", "releaſe"} {
		name := Context("proofrig", Pull{Target: target})
		if slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) }) {
			t.Errorf("%s is among %q", name, names)
		}
		names = append(names, name)
	}
}

func TestSignature(t *testing.T) {
	// The second case of RFC 4231.
	const body, signature = "what do ya want for nothing?", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	if err := CheckSignature("Jefe", "sha256="+signature, []byte(body)); err != nil {
		t.Error(err)
	}
	const ofNothing = "b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad"
	for _, wrong := range [][3]string{{"other", signature, body}, {"Jefe", signature, body + "!"}, {"Jefe", "", body}, {"Jefe", signature[:32], body}, {"", ofNothing, ""}} {
		if !errors.Is(CheckSignature(wrong[0], wrong[1], []byte(wrong[2])), ErrSignature) {
			t.Errorf("%q passed", wrong)
		}
	}
}

func TestACommentThatTheForgeRespacedIsLeftAlone(t *testing.T) {
	b := &board{comments: []Comment{{ID: 1, Mine: true, Body: markerStart + "proofrig -->\r\nthe app said\r\n /merge"}}}
	if err := Announce(t.Context(), b, Pull{}, b.comments, "proofrig", "the app said\n/merge\n"); err != nil || b.writes != 0 {
		t.Errorf("%d writes, %v", b.writes, err)
	}
}

func TestALongCommentIsCut(t *testing.T) {
	b := new(board)
	for range 2 {
		if err := Announce(t.Context(), b, Pull{}, b.comments, "proofrig", strings.Repeat("€", 70_000)); err != nil {
			t.Fatal(err)
		}
	}
	if body := b.comments[0].Body; b.writes != 1 || len(body) > 65_536 || !utf8.ValidString(body) {
		t.Errorf("%d writes, of %d bytes", b.writes, len(body))
	}
}

func TestACommentOfTooManyIdsIsRefusedWhole(t *testing.T) {
	for count, want := range map[int]int{maxCommands: maxCommands, maxCommands + 1: 1} {
		all := parseCommands("/proofrig accept" + strings.Repeat(" "+strings.Repeat("a", 32), count))
		if len(all) != want || (all[0].Refused != "") != (want == 1) {
			t.Errorf("%d ids gave %d commands, the first %+v", count, len(all), all[0])
		}
	}
}

// What counts is an id that the comment spells out, and nothing counts once it is quoted.
func FuzzCommands(f *testing.F) {
	accept := "/proofrig accept " + strings.Repeat("a", 32)
	for _, seed := range []string{accept, "Fine.\r\n\r\n" + accept + ", as agreed", "`a`\n/proofrig allow " + strings.Repeat("C", 40), "```\n" + accept, "-->\n" + accept} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		all := parseCommands(body)
		for _, c := range all {
			wellFormed := c.Verb == Accept && IsReviewID(c.ID) || c.Verb == Allow && IsCommit(c.ID)
			if c.Refused == "" && (!wellFormed || !strings.Contains(strings.ToLower(body), c.ID)) || len(all) > maxCommands {
				t.Fatalf("%+v, of %d", c, len(all))
			}
		}
		for _, quoted := range []string{"> " + strings.ReplaceAll(body, "\n", "\n> "), "```\n" + body, "<!--\n" + body, "No.\n\nFrom: a\n\n" + body, markerStart + body} {
			if all := Commands(parseCommands(quoted)); len(all.Counted(Accept))+len(all.Counted(Allow)) > 0 {
				t.Fatalf("%q gave %+v", quoted, all)
			}
		}
	})
}
