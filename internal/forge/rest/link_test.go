package rest

import (
	"net/url"
	"strings"
	"testing"
)

func TestTheNextLink(t *testing.T) {
	for header, want := range map[string]string{
		``: "", `<a?p=1>; rel="prev"`: "", `<a?p=1>; rel=prev; rel=next`: "",
		`<a?p=1>; rel="first",<https://other.example/a?p=2,3>; REL = Next`: "p=2,3",
		`<a?p=2>; rel="next last"`: "p=2",
		`<a?p=9>; title="a \"; rel=next, <b>"; rel=last, <a?p=2>; rel=next`: "p=2",
		`<a?p=2; rel=next`: "error", `a?p=2>; rel=next`: "error", `<%?p=2>; rel=next`: "error", strings.Repeat("<a>,", maxLinks): "error",
	} {
		got, found, err := nextQuery(header)
		if err != nil {
			got = "error"
		}
		if got != want || found != strings.HasPrefix(want, "p") {
			t.Errorf("%.80s gave %q, %t, %v", header, got, found, err)
		}
	}
}

func TestAListWhoseLinkIsGarbledIsNoList(t *testing.T) {
	c, _ := serve(t, reply(200, "[1]", "Link", `<%?page=2>; rel="next"`))
	if got, err := List[int](t.Context(), c, "/a"); err == nil {
		t.Errorf("got %v", got)
	}
}

// Whatever a link's title says, the next page is the one that is marked so, and only its query is used.
func FuzzLink(f *testing.F) {
	for _, seed := range []string{`<a?p=2>; rel="next"`, `"; rel=next, <b?p=7>; rel="next`, `\`, `<//other.example/?#>;rel=next`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if query, found, _ := nextQuery(text); found {
			if to, err := url.Parse("https://forge.example/a?" + query); err != nil || to.Host+to.Path != "forge.example/a" || to.RawQuery != query {
				t.Fatalf("the query %q leads to %v, %v", query, to, err)
			}
		}
		header := `<a?p=1>; title="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"; rel=prev, <a?p=3>; rel=next`
		if query, _, err := nextQuery(header); query != "p=3" && len(header) <= maxLinks {
			t.Fatalf("%s gave %q, %v", header, query, err)
		}
	})
}
