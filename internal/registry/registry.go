// Package registry lets an install read from the package registries that the
// host's own tools are set to, and from nowhere else.
//
// No registry's address is written here: each comes from its tool. Credentials
// stay on the host, and are added to reads as they pass the gate.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"proofrig/internal/gate"
	"proofrig/internal/runtime"
	"proofrig/internal/textfile"
)

// maxFileBytes bounds a file of settings.
const maxFileBytes = 1 << 20

// Settings are what an install needs to use some registries.
type Settings struct {
	// Env, Files and Mounts point the sandbox's tools to them.
	Env    []string
	Files  []runtime.File
	Mounts []runtime.Mount

	endpoints []endpoint
	// hosts are the plain names that the manifest lists.
	hosts   []gate.Pattern
	caFiles []string
	proxy   *url.URL
	// borrowed says that the settings being read are from elsewhere.
	elsewhere Asker
	borrowed  bool
}

// An endpoint is a registry's URL, and the Authorization header for reads below it.
type endpoint struct {
	url           *url.URL
	authorization string
}

// Read gathers the host's settings for the entries of egress.install.
func Read(ctx context.Context, entries []string) (*Settings, error) {
	return ReadWith(ctx, entries, nil)
}

// ReadWith is Read with somewhere else to ask about a tool that the host lacks.
func ReadWith(ctx context.Context, entries []string, elsewhere Asker) (*Settings, error) {
	s := &Settings{elsewhere: elsewhere}
	readers := map[string]func(context.Context) error{"go": s.readGo, "npm": s.readNPM, "pip": s.readPip, "cargo": s.readCargo, "maven": s.readMaven}
	for _, entry := range entries {
		s.borrowed = false
		if read, isTool := readers[entry]; !isTool {
			s.hosts = append(s.hosts, gate.Pattern(entry))
		} else if err := read(ctx); err != nil {
			return nil, fmt.Errorf("cannot tell which registry %s is set to: %w; or list its host names in egress.install", entry, err)
		}
	}
	return s, nil
}

// add allows a registry, and returns its address without the credentials.
func (s *Settings) add(address, authorization string) (string, error) {
	u, err := url.Parse(address)
	if err == nil && u.Scheme == "file" && !s.borrowed {
		s.Mounts = append(s.Mounts, runtime.Mount{Target: filepath.Clean(u.Path), Host: u.Path})
		return address, nil
	}
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return "", errors.New("its setting is not an HTTP URL") // which may hold a password, so is not quoted
	}
	if u.User == nil {
		if u.User, err = netrc(u.Hostname()); err != nil {
			return "", err
		}
	}
	if authorization == "" && u.User != nil {
		authorization = gate.Basic(u.User)
	}
	u.User = nil
	s.endpoints = append(s.endpoints, endpoint{u, authorization})
	return u.String(), nil
}

// netrc returns what ~/.netrc, which Go and pip both honour, has for a host.
func netrc(host string) (*url.Userinfo, error) {
	data, err := readFile(cmp.Or(os.Getenv("NETRC"), inHome(".netrc")))
	return loginFor(string(data), host), err
}

// loginFor reads a netrc file. As Go does, it leaves out the default entry, which is for no host in particular.
func loginFor(netrc, host string) *url.Userinfo {
	var words []string
	inMacro := false
	for line := range strings.Lines(netrc) {
		fields := strings.Fields(line)
		if inMacro = len(fields) > 0 && (inMacro || fields[0] == "macdef"); len(fields) > 0 && !inMacro && !strings.HasPrefix(fields[0], "#") {
			words = append(words, fields...)
		}
	}
	entry := map[string]string{}
	words = append(words, "machine", "")
	for i := 0; i+1 < len(words); i++ {
		if words[i] == "machine" || words[i] == "default" {
			if entry["machine"] == host && entry["login"] != "" {
				return url.UserPassword(entry["login"], entry["password"])
			}
			clear(entry)
		}
		if slices.Contains([]string{"machine", "login", "password", "account"}, words[i]) {
			entry[words[i]] = words[i+1]
			i++
		}
	}
	return nil
}

func inHome(name string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(home, name)
}

// readFile gives nothing for a file that cannot be opened, as no file is no settings.
func readFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxFileBytes>>20)
	}
	return textfile.CleanIfText(data), nil
}

// ask runs a tool on the host, away from the project: a change's own settings
// must not choose the registry.
func ask(ctx context.Context, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", program, args[0], err)
	}
	return out, nil
}

func (s *Settings) writeHome(name, text string) {
	s.Files = append(s.Files, runtime.File{Path: runtime.Home + "/" + name, Data: []byte(text), Mode: 0o644})
}

// useProxy takes a proxy from a tool's own settings.
func (s *Settings) useProxy(address string) {
	if proxy, err := url.Parse(address); err == nil && proxy.Host != "" {
		s.proxy = proxy
	}
}
