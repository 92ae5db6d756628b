package spec

import (
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/expr"
)

// A Route is one answer of a stub.
type Route struct {
	Place
	Match   Text            `key:"match" required:"yes" doc:"METHOD PATH; * is any method or any text, and {name} is one segment"`
	When    Expression      `key:"when" doc:"a condition on the request: method, path, params, query, headers, body, json and form"`
	Status  int             `key:"status" range:"200..599" doc:"the status to answer with; 200 by default"`
	Headers Table[Template] `key:"headers" doc:"response headers"`
	JSON    *Data           `key:"json" doc:"a JSON body"`
	Body    Template        `key:"body" doc:"a body, as it is"`
	File    Text            `key:"file" doc:"a proof file to send as the body"`
	Delay   Duration        `key:"delay" doc:"how long to wait before answering"`
}

// Target splits match into its method and its path. The method may be left out.
func (r Route) Target() (method, path string) {
	words := strings.Fields(r.Match.Value)
	if len(words) == 1 {
		return "*", words[0]
	}
	if len(words) != 2 {
		return "", ""
	}
	return strings.ToUpper(words[0]), words[1]
}

// Params lists the names in braces in the route's path.
func (r Route) Params() (names []string) {
	_, path := r.Target()
	for _, rest := range strings.Split(path, "{")[1:] {
		name, _, _ := strings.Cut(rest, "}")
		names = append(names, name)
	}
	return names
}

// requestNames lists what a route's expressions know of the request.
func requestNames() []string {
	return []string{"method", "path", "params", "query", "headers", "body", "json", "form"}
}

// checkRoutes returns the digests of the files that the routes send.
func (c *checker) checkRoutes(routes []Route, names []string) (depends []string) {
	for _, route := range routes {
		method, path := route.Target()
		if route.Match.Value != "" && (method != "*" && !isASCIIName(method, "-") || path != "*" && !strings.HasPrefix(path, "/") ||
			strings.Count(path, "{") != strings.Count(path, "}")) {
			c.problems.add(route.Match.Pos, "match takes a method and a path", "write it as POST /v1/charges or GET /v1/charges/{id}")
		} else if strings.Contains(path, "?") {
			c.problems.add(route.Match.Pos, "match does not look at the query", `leave it out, and write when: query.page == "2"`)
		}
		for _, name := range route.Params() {
			if parsed, err := expr.Compile(name); err != nil || len(parsed.Names()) != 1 || parsed.Names()[0].Path[0] != name {
				c.problems.add(route.Match.Pos, fmt.Sprintf("%q cannot be the name of a segment", name), "use letters, digits and underscores")
			}
		}
		exactlyOne(&c.problems, route.Place, true, "json", "body", "file")
		if c.checkFile(route.File) {
			depends = append(depends, c.digest(c.proof.Path(route.File.Value)))
		}
		uses := slices.Concat(route.When.uses, route.Body.uses)
		for _, header := range route.Headers {
			uses = append(uses, header.Value.uses...)
		}
		if route.JSON != nil {
			uses = append(uses, route.JSON.uses...)
		}
		c.checkUses(uses, slices.Concat(inputs(names), requestNames(), route.Params()))
	}
	return depends
}
