package redact

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// FuzzSecret puts a value into any text, plain and encoded. Its two ends are marks that nothing else has.
func FuzzSecret(f *testing.F) {
	f.Add("a+b/c &\n", "key=", "…")
	f.Add("\xff\xfe\xfd", "", "")
	f.Fuzz(func(t *testing.T, middle, before, after string) {
		value := "Zq7" + middle + "Xw9"
		if len(value) > 64 || strings.Contains(before+middle+after, "Zq7") {
			return
		}
		found := New(nil, nil, nil)
		found.Found = NewFound([]string{value})
		for _, r := range []*Redactor{New([]string{value}, nil, nil), found} {
			for _, form := range []string{value, url.QueryEscape(value), hex.EncodeToString([]byte(value)), base64.StdEncoding.EncodeToString([]byte(value))} {
				if got := r.Source(before + " " + form + " " + after); strings.Count(got, form) > strings.Count(before+after, form) {
					t.Errorf("%q is still in %q", form, got)
				}
			}
		}
	})
}

// FuzzText gives the redactor any pattern that a manifest could, and any output after a password.
func FuzzText(f *testing.F) {
	f.Add(`tok_(\d+)`, `insert into u (password) values ('a… {"args": ["AUTH", "://:@`)
	f.Add(`\Qtok`, "tok")
	f.Fuzz(func(t *testing.T, expression, text string) {
		pattern, err := regexp.Compile(expression)
		if err != nil || strings.Contains(text, "Zq7") {
			return
		}
		if got := New(nil, []string{"ssn"}, []*regexp.Regexp{pattern}).Text("password=Zq7\n" + text); strings.Contains(got, "Zq7") {
			t.Errorf("it gave %q", got)
		}
	})
}
