package grant

import (
	"net/http"

	"proofrig/internal/gate"
)

// Scrub puts a placeholder wherever a response echoes one secret's value.
func Scrub(response *http.Response, value, placeholder string) error {
	return single(value, placeholder).scrub(response)
}

// ScrubInterim is Scrub for the responses that come before the final one. Call it on a
// request that a reverse proxy has handed to its transport.
func ScrubInterim(request *http.Request, value, placeholder string) *http.Request {
	return single(value, placeholder).scrubInterim(request)
}

func single(value, placeholder string) *Grant {
	return &Grant{secrets: []*secret{{value: value, placeholder: placeholder, hosts: []gate.Pattern{"*"}}}}
}

// Placeholder returns what stands for a secret inside a sandbox.
func (g *Grant) Placeholder(name string) string {
	for _, s := range g.secrets {
		if s.name == name {
			return s.placeholder
		}
	}
	return ""
}
