package registry

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"proofrig/internal/gate"
)

// nowhere is what Maven's settings give a mirror that is not to be used. To allow it would
// let an install read from the host itself.
const nowhere = "http://0.0.0.0/"

// readMaven takes the mirrors in ~/.m2/settings.xml, and Maven's own default unless one stands in for that.
func (s *Settings) readMaven(context.Context) error {
	data, err := readFile(inHome(".m2/settings.xml"))
	if err != nil {
		return err
	}
	before := len(s.endpoints)
	central, err := s.addMavenMirrors(data)
	if err != nil || central {
		return err
	}
	if err := s.addMavenDefault(); len(s.endpoints) == before {
		return err
	}
	return nil // a project may need no more than the mirrors
}

// addMavenMirrors reports whether one of them is for the default repository.
func (s *Settings) addMavenMirrors(data []byte) (central bool, err error) {
	var settings struct {
		Mirrors []struct {
			ID       string `xml:"id"`
			URL      string `xml:"url"`
			MirrorOf string `xml:"mirrorOf"`
			Blocked  string `xml:"blocked"`
		} `xml:"mirrors>mirror"`
		Servers []struct {
			ID       string `xml:"id"`
			Username string `xml:"username"`
			Password string `xml:"password"`
		} `xml:"servers>server"`
	}
	if len(data) > 0 && xml.Unmarshal(data, &settings) != nil {
		return false, errors.New("cannot read ~/.m2/settings.xml")
	}
	variable := regexp.MustCompile(`\$\{env\.(\w+)}`)
	value := func(text string) string { return expand(variable, strings.TrimSpace(text)) }
	logins := map[string]string{}
	for _, server := range settings.Servers {
		logins[value(server.ID)] = gate.Basic(url.UserPassword(value(server.Username), value(server.Password)))
	}
	var mirrors strings.Builder
	for _, mirror := range settings.Mirrors {
		address, blocked := value(mirror.URL), ""
		if value(mirror.Blocked) == "true" {
			address, blocked = nowhere, "<blocked>true</blocked>"
		} else if strings.TrimSuffix(address, "/")+"/" == nowhere {
			address = nowhere
		} else if address, err = s.add(address, logins[value(mirror.ID)]); err != nil {
			return false, err
		}
		fmt.Fprintf(&mirrors, "<mirror><id>%s</id><url>%s</url><mirrorOf>%s</mirrorOf>%s</mirror>",
			html.EscapeString(mirror.ID), html.EscapeString(address), html.EscapeString(mirror.MirrorOf), blocked)
		of := strings.Fields(strings.ReplaceAll(mirror.MirrorOf, ",", " "))
		central = central || !slices.Contains(of, "!central") && slices.ContainsFunc(of, func(id string) bool { return id == "*" || id == "external:*" || id == "central" })
	}
	if mirrors.Len() > 0 {
		s.writeHome(".m2/settings.xml", "<settings><mirrors>"+mirrors.String()+"</mirrors></settings>\n")
	}
	return central, nil
}

// addMavenDefault reads the POM that every project inherits from.
func (s *Settings) addMavenDefault() error {
	program, err := exec.LookPath("mvn")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return err
	}
	jars, _ := filepath.Glob(filepath.Join(filepath.Dir(program), "..", "lib", "maven-model-builder*.jar"))
	if len(jars) == 0 {
		return errors.New("its installation has no default repository; set a mirror in ~/.m2/settings.xml")
	}
	jar, err := zip.OpenReader(jars[0])
	if err != nil {
		return err
	}
	defer jar.Close()
	var pom struct {
		URL string `xml:"repositories>repository>url"`
	}
	data, err := fs.ReadFile(jar, "org/apache/maven/model/pom-4.0.0.xml")
	if err == nil {
		err = xml.Unmarshal(data, &pom)
	}
	if err == nil {
		_, err = s.add(pom.URL, "")
	}
	return err
}
