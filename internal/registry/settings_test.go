package registry

import (
	"encoding/xml"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestNetrc(t *testing.T) {
	for text, want := range map[string]string{
		"machine a.example login me password one":                                          "me:one",
		"# machine a.example login old password old\nmachine a.example\n login me\n":       "me:",
		"macdef init\nmachine a.example login in password macro\n\nmachine b.example\n":    "",
		"machine a.example account default login me password one\ndefault login anonymous": "me:one",
	} {
		if got := loginFor(text, "a.example").String(); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestNpmrc(t *testing.T) {
	t.Setenv("TOKEN", "made-up")
	for text, want := range map[string]string{
		"//a.example/:_authToken=${TOKEN}":                                      "Bearer made-up",
		"//a.example/:_authToken = \"pa$TOKEN\"":                                "Bearer pa$TOKEN",
		"//a.example/:_authToken=old\n//a.example/:_authToken=new":              "Bearer new",
		"//a.example/:_auth=basic\n//a.example/:_authToken=token":               "Bearer token",
		"//a.example/all:_auth=near\n//a.example/:_authToken=far":               "Basic near",
		"//a.example/all/:username=me\n//a.example/all/:_password=bWFkZS11cA==": "Basic bWU6bWFkZS11cA==",
		"//a.example/al/:_authToken=other\n;//a.example/:_authToken=comment":    "",
	} {
		if got := npmAuthorization(text, "https://a.example/all/"); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

const mavenSample = `<settings><mirrors>
	<mirror><id>blocker</id><mirrorOf>external:http:*</mirrorOf><url>http://blocked.example/</url><blocked>true</blocked></mirror>
	<mirror><id>unused</id><mirrorOf>none</mirrorOf><url>` + nowhere + `</url></mirror>
	<mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://${env.MIRROR}/m2</url></mirror>
</mirrors><servers><server><id>m</id><username>me</username><password>${env.TOKEN}</password></server></servers></settings>`

func TestMavenHasVariablesAndBlockedMirrors(t *testing.T) {
	useHome(t, nil)
	t.Setenv("MIRROR", "maven.example")
	t.Setenv("TOKEN", "made-up")
	for mirrorOf, want := range map[string]bool{"*": true, "own, central": true, "*,!central": false, "own": false} {
		s := new(Settings)
		central, err := s.addMavenMirrors([]byte(strings.Replace(mavenSample, ">*<", ">"+mirrorOf+"<", 1)))
		if err != nil || central != want || len(s.endpoints) != 1 || fmt.Sprint(s.endpoints[0].url, " ", s.endpoints[0].authorization) != "https://maven.example/m2 Basic bWU6bWFkZS11cA==" {
			t.Errorf("%s gives %v, %v and %v", mirrorOf, central, s.endpoints, err)
		}
	}
}

func TestGoKeepsItsKindsOfFallback(t *testing.T) {
	useHome(t, nil)
	t.Setenv("GOPROXY", "https://me:made-up@a.example|b.example,direct")
	s, err := Read(t.Context(), []string{"go"})
	if err != nil || !slices.Contains(s.Env, "GOPROXY=https://a.example|https://b.example,direct") {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestAHugeFileOfSettingsIsRefused(t *testing.T) {
	useHome(t, map[string]string{".m2/settings.xml": strings.Repeat(" ", maxFileBytes+1)})
	if _, err := Read(t.Context(), []string{"maven"}); err == nil || !strings.Contains(err.Error(), "larger than 1 MiB") {
		t.Error(err)
	}
}

// No text gives credentials to a host that it does not name.
func FuzzCredentials(f *testing.F) {
	f.Add("machine a.example login me password one\ndefault login anyone password two")
	f.Add("//a.example/all/:_authToken=one\n//b.example/:_auth=two\n_auth=three")
	f.Fuzz(func(t *testing.T, text string) {
		for _, host := range []string{"a.example", "b.example", "a.example.test"} {
			given := loginFor(text, host) != nil || npmAuthorization(text, "https://"+host+"/all/") != ""
			if given && !strings.Contains(text, host) && !strings.Contains(text, "${") {
				t.Errorf("%q has credentials for %s", text, host)
			}
		}
	})
}

// The sandbox's settings are XML that lists the mirrors which the gate allows, and no login.
func FuzzMaven(f *testing.F) {
	f.Setenv("NETRC", os.DevNull)
	f.Add(mavenSample)
	f.Add(`<settings><mirrors><mirror><id>&lt;</id><url>https://me:made-up@a.example/?a&amp;b</url></mirror></mirrors></settings>`)
	f.Fuzz(func(t *testing.T, text string) {
		s := new(Settings)
		if _, err := s.addMavenMirrors([]byte(text)); err != nil || len(s.Files) == 0 || len(s.Mounts) > 0 {
			return
		}
		var inside struct {
			URLs []string `xml:"mirrors>mirror>url"`
		}
		err := xml.Unmarshal(s.Files[0].Data, &inside)
		usable := slices.DeleteFunc(inside.URLs, func(address string) bool { return address == nowhere })
		if err != nil || !slices.EqualFunc(usable, s.endpoints, func(address string, e endpoint) bool { return address == e.url.String() && e.url.User == nil }) {
			t.Errorf("the sandbox gets %s: %v", s.Files[0].Data, err)
		}
	})
}
