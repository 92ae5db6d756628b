package oci

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/google/go-containerregistry/pkg/name"

	"proofrig/internal/textfile"
)

// The variables that proofrig adds to Docker's own settings.
const (
	MirrorsVariable = "PROOFRIG_MIRRORS"
	LimitVariable   = "PROOFRIG_IMAGE_LIMIT"
)

const (
	defaultLimit   = 16 << 30
	maxDaemonBytes = 1 << 20
)

// Settings say where images come from.
type Settings struct {
	// Limit is the most bytes that an image's layers may expand to.
	Limit int64

	// instead are the mirrors that replace a registry, by its host. before are
	// Docker's, which are tried before Docker Hub.
	instead map[string][]*url.URL
	before  []*url.URL
	// insecure lists hosts and ranges that need no valid certificate, or no TLS.
	insecure []string
	// certificates are the folders that have a folder of them for each registry.
	certificates []string
}

// HostSettings reads the settings of Docker Desktop, of a rootless engine and of
// the system's engine, whether or not any of those is installed.
func HostSettings() (*Settings, error) {
	var dirs []string
	if home, err := os.UserHomeDir(); err == nil {
		dirs = []string{
			cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker")),
			filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "docker"),
		}
	}
	return readSettings(os.Getenv, append(dirs, "/etc/docker"))
}

func readSettings(getenv func(string) string, dirs []string) (*Settings, error) {
	s := &Settings{Limit: defaultLimit, instead: map[string][]*url.URL{}}
	if text := getenv(LimitVariable); text != "" {
		var err error
		if s.Limit, err = units.RAMInBytes(text); err != nil || s.Limit <= 0 {
			return nil, fmt.Errorf("%s: %q is not a size; write one such as 32GiB", LimitVariable, text)
		}
	}
	for entry := range strings.FieldsSeq(strings.ReplaceAll(getenv(MirrorsVariable), ",", " ")) {
		host, address, named := strings.Cut(entry, "=")
		if !named {
			host, address = name.DefaultRegistry, entry
		}
		registry, badHost := name.NewRegistry(host)
		mirror, err := parseMirror(address)
		if badHost != nil { // which quotes it, and it may be the start of a URL with a password
			err = errors.New("what comes before = is not a registry's host")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w; write URL for Docker Hub's mirror, or REGISTRY=URL", MirrorsVariable, err)
		}
		s.instead[registry.Name()] = append(s.instead[registry.Name()], mirror)
	}
	for _, dir := range dirs {
		s.certificates = append(s.certificates, filepath.Join(dir, "certs.d"))
		file := filepath.Join(dir, "daemon.json")
		if err := s.readDaemon(file); err != nil {
			return nil, fmt.Errorf("%s: %w; mend it, as it may name the mirrors to use", file, err)
		}
	}
	return s, nil
}

func (s *Settings) readDaemon(file string) error {
	if info, err := os.Stat(file); err == nil && info.Size() > maxDaemonBytes {
		return fmt.Errorf("it is larger than %d MiB", maxDaemonBytes>>20)
	}
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if data = textfile.CleanIfText(data); err != nil || strings.TrimSpace(string(data)) == "" {
		return err
	}
	var daemon struct {
		Mirrors  []string `json:"registry-mirrors"`
		Insecure []string `json:"insecure-registries"`
	}
	if err := json.Unmarshal(data, &daemon); err != nil {
		return err
	}
	for _, address := range daemon.Mirrors {
		mirror, err := parseMirror(address)
		if err != nil {
			return err
		}
		s.before = append(s.before, mirror)
	}
	for _, host := range daemon.Insecure {
		s.insecure = append(s.insecure, strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(host, "http://"), "https://"), "/"))
	}
	return nil
}

// parseMirror's errors do not quote the address, which may hold a password.
func parseMirror(address string) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	mirror, err := url.Parse(address)
	switch {
	case err != nil || mirror.Host == "" || mirror.Scheme != "http" && mirror.Scheme != "https":
		return nil, errors.New("a mirror is not an http or https URL")
	case mirror.User != nil:
		return nil, errors.New("a mirror's URL holds credentials, which belong in docker login " + mirror.Host)
	}
	mirror.Path = strings.Trim(mirror.Path, "/")
	return mirror, nil
}

// A source is one place to ask for a repository.
type source struct {
	host, repository string
	// prefix comes before /v2/ in every request.
	prefix string
	// plain allows HTTP, and unverified allows any certificate.
	plain, unverified bool
}

// sources lists the places to ask, in order.
func (s *Settings) sources(repository name.Repository) (all []source) {
	add := func(at source) {
		at.unverified = s.isInsecure(at.host)
		at.plain = at.plain || at.unverified
		all = append(all, at)
	}
	registry, wanted := repository.RegistryStr(), repository.RepositoryStr()
	for _, mirror := range s.instead[registry] {
		add(source{host: mirror.Host, repository: path.Join(mirror.Path, wanted), plain: mirror.Scheme == "http"})
	}
	if len(all) > 0 {
		return all
	}
	if registry == name.DefaultRegistry {
		for _, mirror := range s.before {
			add(source{host: mirror.Host, repository: wanted, prefix: mirror.Path, plain: mirror.Scheme == "http"})
		}
	}
	add(source{host: registry, repository: wanted})
	return all
}

// isInsecure counts the loopback, as Docker does.
func (s *Settings) isInsecure(host string) bool {
	bare, _, err := net.SplitHostPort(host)
	if err != nil {
		bare = host
	}
	address, _ := netip.ParseAddr(bare)
	return bare == "localhost" || address.IsLoopback() || slices.ContainsFunc(s.insecure, func(listed string) bool {
		within, err := netip.ParsePrefix(listed)
		return listed == host || err == nil && within.Contains(address)
	})
}
