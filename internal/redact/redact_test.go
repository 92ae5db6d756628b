package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"flag"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"proofrig/internal/record"
)

func TestASecretIsHiddenInEveryForm(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	asJSON := func(text string) string { data, _ := json.Marshal(text); return string(data) }
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`Zq[a-z0-9/+=&"'<é \\%]{8,30}Xw`).Draw(t, "value")
		before := rapid.StringMatching(`[a-z:]{0,5}`).Draw(t, "before")
		r := New([]string{value}, nil, nil)
		for _, form := range []string{
			value, url.QueryEscape(value), url.PathEscape(url.QueryEscape(value)), asJSON(value), asJSON(asJSON(value)), strconv.QuoteToASCII(value),
			html.EscapeString(value), strings.ReplaceAll(value, "'", "''"), "Zq\n+" + value[2:],
		} {
			if got := r.Source(before + form); strings.Contains(got, "Zq") || !strings.Contains(got, Mask) {
				t.Fatalf("%q became %q", form, got)
			}
		}
		plain := []byte(before + value + before)
		for _, form := range []string{base64.StdEncoding.EncodeToString(plain), base64.RawURLEncoding.EncodeToString(plain), strings.ToUpper(hex.EncodeToString(plain))} {
			if got := r.Source(form); len(got)-len(Mask) > len(form)-len(value) {
				t.Fatalf("%q became %q", form, got)
			}
		}
	})
}

func TestText(t *testing.T) {
	const keyFile = "-----BEGIN KEY-----\nbWFkZS11cC1saW5lLW9uZQ\nbWFkZS11cC1saW5lLXR3bw\n-----END KEY-----\n"
	r := New([]string{"ass", "made-up-long-secret", keyFile}, []string{"ssn"}, []*regexp.Regexp{regexp.MustCompile(`tok_(\d+)`)})
	r.Learn("a-session-cookie")
	r.Learn("short")
	for text, want := range map[string]string{
		"3 passed, ass ass":                    "3 passed, [redacted] [redacted]",
		"cut at made-up-lo…":                   "cut at [redacted]…",
		"api | bWFkZS11cC1saW5lLXR3bw":         "api | [redacted]",
		`{"newPassword": "a\"b", "ssn":"1"}`:   `{"newPassword": "[redacted]", "ssn":"[redacted]"}`,
		"user=a&password=b&next=c":             "user=a&password=[redacted]&next=c",
		"Authorization: Bearer x\nCookie: a=b": "Authorization: [redacted]\nCookie: [redacted]",
		"postgres://app:pw@db:5432/app tok_12": "postgres://app:[redacted]@db:5432/app [redacted]",
		"user%5Bpassword%5D=a&user[password]=b&password1=c&passwordConfirm=d&password_length=8": "user%5Bpassword%5D=[redacted]&user[password]=[redacted]&password1=[redacted]&passwordConfirm=[redacted]&password_length=8",
		`[{"sql": "insert into u (password) values ('a', $1)", "args": ["b]"], "rows": 1}]`:     `[{"sql": "insert into u (password) values ('[redacted]', $1)", "args": [redacted], "rows": 1}]`,
		"it's a password, isn't it":              "it's a password, isn't it",
		"/go/a-session-cookie is short":          "/go/[redacted] is short",
		"http://db:5432/a@b: the password is ok": "http://db:5432/a@b: the password is ok",
	} {
		if got := r.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestARecordKeepsItsOwnWords(t *testing.T) {
	attempt := record.Attempt{
		Outcome: record.Passed, Trace: "passed", Inputs: record.Values{"password": []byte("1"), "row": []byte(`{"n":123456,"s":"passed"}`)},
		Timeline: []record.Event{
			{Kind: record.EventQuery, Text: "insert into users (password, n) values ('a', $1)" + record.Parameters + `["b"]`},
			{Kind: record.EventQuery, Text: "select 'a'" + record.Parameters + `["b"]`},
			{Kind: record.EventCommand, Text: "AUTH user word"},
		},
	}
	Value(New([]string{"passed", "123456"}, nil, nil), &attempt)
	got, _ := json.Marshal(attempt)
	for _, want := range []string{
		`"outcome":"passed"`, `"trace":"passed"`, `"password":"[redacted]"`, `{"n":"[redacted]","s":"[redacted]"}`,
		`values ('[redacted]', $1) -- with [redacted]`, `select 'a' -- with [\"b\"]`, `"AUTH [redacted]"`,
	} {
		if !strings.Contains(string(got), want) {
			t.Errorf("%s is not in %s", want, got)
		}
	}
}

func TestALongSecretIsHidden(t *testing.T) {
	var value string
	for i := 0; len(value) < 2*longestSpelt; i++ {
		value += "Zq/" + strconv.Itoa(i*i)
	}
	r := New([]string{value}, nil, nil)
	for _, form := range []string{value, url.QueryEscape(value), base64.StdEncoding.EncodeToString([]byte(value))} {
		if got := strings.ReplaceAll(r.Source("key: "+form), Mask, ""); len(got) > len("key: ")+3 { // base64 ends in bits of padding
			t.Errorf("%.100q is left", got)
		}
	}
}
