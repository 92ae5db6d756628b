package rest

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

const maxLinks = 64 << 10

// nextQuery reads a Link header (RFC 8288), and takes only the query of the next page's address.
// Behind a proxy a forge often names another host there, and the token must not follow.
// A header that cannot be read is an error, since the list may go on.
func nextQuery(header string) (query string, found bool, err error) {
	if len(header) > maxLinks {
		return "", false, fmt.Errorf("the Link header goes past the limit of %d KiB", maxLinks>>10)
	}
	for rest := header; ; {
		if rest = strings.TrimLeft(rest, ", \t"); rest == "" {
			return "", false, nil
		}
		address, after, closed := strings.Cut(rest[1:], ">")
		opened := rest[0] == '<'
		var parameters []string
		parameters, rest = splitParameters(after)
		next, err := url.Parse(address)
		switch wanted := isNext(parameters); {
		case !opened || !closed || wanted && err != nil:
			return "", false, fmt.Errorf("the Link header cannot be read: %.200q", header)
		case wanted:
			return next.RawQuery, true, nil
		}
	}
}

// splitParameters reads up to the comma that ends a link, and takes the quotes off.
func splitParameters(text string) (parameters []string, rest string) {
	var current []byte
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\' && i+1 < len(text):
			i++
			current = append(current, text[i])
		case !quoted && c == ';':
			parameters, current = append(parameters, string(current)), current[:0]
		case !quoted && c == ',':
			return append(parameters, string(current)), text[i+1:]
		default:
			current = append(current, c)
		}
	}
	return append(parameters, string(current)), ""
}

// isNext goes by the first rel, which may list several relations.
func isNext(parameters []string) bool {
	for _, parameter := range parameters {
		if name, value, _ := strings.Cut(strings.ToLower(parameter), "="); strings.TrimSpace(name) == "rel" {
			return slices.Contains(strings.Fields(value), "next")
		}
	}
	return false
}
