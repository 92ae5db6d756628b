package oci

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"proofrig/internal/oci/ocitest"
	"proofrig/internal/runtime"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// storeFor is a store whose only source is the registry.
func storeFor(t *testing.T, dir string, registry *ocitest.Registry, more ...string) *Store {
	for _, variable := range append(registry.Env(), more...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	store := Open(dir)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// listing describes the flattened image, or else why there is none.
func listing(t *testing.T, store *Store, pull runtime.Pull) string {
	image, err := store.Fetch(t.Context(), pull, goruntime.GOARCH)
	if err != nil {
		return err.Error()
	}
	var archive bytes.Buffer
	must(t, image.Flatten(t.Context(), &archive))
	var lines []string
	must(t, eachEntry(&archive, func(_ int, h *tar.Header, content io.Reader) error {
		data, err := io.ReadAll(content)
		lines = append(lines, fmt.Sprintf("%s %o %d %s%s", h.Name, h.Mode, h.Uid, h.Linkname, data))
		return err
	}))
	return strings.Join(lines, "\n")
}

func expect(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("%q is not in:\n%s", text, got)
		}
	}
}

func saying(t *testing.T, text string) *ocitest.Image {
	return new(ocitest.Image).Add(t, ocitest.File("says", text))
}

func TestLayersAreFlattened(t *testing.T) {
	registry := ocitest.Public(t)
	setID, far := ocitest.File("bin/su", "su"), ocitest.File("far", "far")
	setID.Mode, far.Uid = 0o4755, 1<<20
	image := new(ocitest.Image).Add(t, ocitest.Dir("tmp", 0o1777, 0), ocitest.Dir("data", 0o700, 999), ocitest.File("old", "kept"), setID, far,
		ocitest.HardLink("a", "old"), ocitest.HardLink("b", "old"), ocitest.Entry{Header: tar.Header{Typeflag: tar.TypeChar, Name: "mem", Devmajor: 1, Devminor: 1}})
	image.Zstd = true
	registry.Push("app:1", image.Add(t, ocitest.File(".wh.old", ""), ocitest.Link("l", "/data"), ocitest.File("l/x", "new")))
	got := listing(t, storeFor(t, t.TempDir(), registry), runtime.Pull{Name: "app:1"})
	want := "bin 755 0 \ndata 700 999 \nl 777 0 /data\ntmp 1777 0 \na 644 0 kept\nb 644 0 a\nbin/su 755 0 su\nfar 644 65534 far\ndata/x 644 0 new"
	if got != want {
		t.Errorf("the image is:\n%s\nwant:\n%s", got, want)
	}
}

func TestTagsAreRememberedAndDigestsPinned(t *testing.T) {
	registry, dir, tag := ocitest.Public(t), t.TempDir(), runtime.Pull{Name: "team/app"}
	first := registry.Push("team/app:latest", saying(t, "one"))
	expect(t, listing(t, storeFor(t, dir, registry), tag), "one")

	registry.Push("team/app:latest", saying(t, "two"))
	later := func(days time.Duration) *Store {
		store := storeFor(t, dir, registry)
		store.now = func() time.Time { return time.Now().Add(days * tagLife) }
		return store
	}
	expect(t, listing(t, later(0), tag), "one")
	expect(t, listing(t, later(1), tag), "two")
	for _, pinned := range []runtime.Pull{{Name: "team/app", Digest: first}, {Name: "docker.io/team/app:latest@" + first}} {
		expect(t, listing(t, storeFor(t, t.TempDir(), registry), pinned), "one")
	}
	expect(t, listing(t, later(1), runtime.Pull{Name: "team/app:9"}), "does not have it")

	registry.Stop()
	expect(t, listing(t, later(3), tag), "two")
	expect(t, listing(t, later(3), runtime.Pull{Name: "team/app", Digest: first}), "one")
	expect(t, listing(t, later(3), runtime.Pull{Name: "other"}), registry.Host+" cannot be reached", MirrorsVariable)
}

func TestSharedLayersAreFetchedOnce(t *testing.T) {
	registry, base := ocitest.Public(t), saying(t, "base")
	registry.Push("one", base)
	registry.Push("two", base.Add(t, ocitest.File("more", "more")))
	store := storeFor(t, t.TempDir(), registry)
	var files []os.FileInfo
	for _, name := range []string{"one", "two"} {
		image, err := store.Fetch(t.Context(), runtime.Pull{Name: name}, goruntime.GOARCH)
		must(t, err)
		info, err := os.Stat(image.Layers[0].File)
		must(t, err)
		files = append(files, info)
	}
	if !os.SameFile(files[0], files[1]) {
		t.Error("each image has its own copy of the layer")
	}
}

func TestCredentialsAreDockers(t *testing.T) {
	registry := ocitest.Private(t)
	registry.Push("team/app:1", saying(t, "private"))
	helper := t.TempDir()
	must(t, os.WriteFile(filepath.Join(helper, "config.json"), []byte(`{"credsStore": "test"}`), 0o600))
	must(t, os.WriteFile(filepath.Join(helper, "docker-credential-test"),
		fmt.Appendf(nil, "#!/bin/sh\necho '{\"Username\": %q, \"Secret\": %q}'\n", ocitest.User, ocitest.Password), 0o700))
	t.Setenv("PATH", helper+":"+os.Getenv("PATH"))
	t.Setenv("HOME", t.TempDir())
	denied := "denies access to team/app; check the name, or run: docker login " + registry.Host
	for config, want := range map[string]string{registry.Login(ocitest.Password): "private", helper: "private", registry.Login("wrong"): denied, t.TempDir(): denied} {
		for _, name := range []string{"team/app:1", registry.Host + "/team/app:1"} {
			expect(t, listing(t, storeFor(t, t.TempDir(), registry, "DOCKER_CONFIG="+config), runtime.Pull{Name: name}), want)
		}
	}
}

func TestUnfitImagesAreRefused(t *testing.T) {
	registry, dir := ocitest.Public(t), t.TempDir()
	store, foreign := storeFor(t, dir, registry, LimitVariable+"=1MiB"), saying(t, "x")
	foreign.Arch = "s390x"
	half := ocitest.File("zeros", strings.Repeat("\x00", 600<<10))
	for want, image := range map[string]*ocitest.Image{
		`at layer 2, the path "../../x" leaves the root`: saying(t, "x").Add(t, ocitest.File("../../x", "x")),
		"expand past the limit of 1MiB":                  new(ocitest.Image).Add(t, half).Add(t, half),
		`only for ["linux/s390x"]`:                       foreign,
	} {
		expect(t, listing(t, store, runtime.Pull{Name: "bad", Digest: registry.Push("bad", image)}), "it is refused", want)
	}
	if left, _ := filepath.Glob(dir + "/*/*"); len(left) > 0 {
		t.Errorf("%q were kept", left)
	}
}

// front is a server of the test's that passes requests on to the registry.
func front(t *testing.T, registry *ocitest.Registry, prefix string, edit func(*http.Response) error) *httptest.Server {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host})
	proxy.ModifyResponse = edit
	server := httptest.NewUnstartedServer(http.StripPrefix(prefix, proxy))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

func TestAlteredContentIsNotUsed(t *testing.T) {
	registry := ocitest.Public(t)
	digest := registry.Push("app", saying(t, "x"))
	for part, want := range map[string]string{"/blobs/": "has another digest", "/manifests/": "does not match"} {
		server := front(t, registry, "", func(response *http.Response) error {
			data, err := io.ReadAll(response.Body)
			if strings.Contains(response.Request.URL.Path, part) {
				data[len(data)/2]++
			}
			response.Body = io.NopCloser(bytes.NewReader(data))
			return err
		})
		server.Start()
		expect(t, listing(t, storeFor(t, t.TempDir(), registry, MirrorsVariable+"="+server.URL), runtime.Pull{Name: "app", Digest: digest}), want)
	}
}

func settingsOf(t *testing.T, daemon string, env map[string]string) (*Settings, error) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "daemon.json"), []byte(daemon), 0o600))
	return readSettings(func(name string) string { return env[name] }, []string{dir, filepath.Join(dir, "missing")})
}

func TestSourcesComeInOrder(t *testing.T) {
	daemon := "\ufeff{\"registry-mirrors\": [\"https://a.example/hub/\"],\r\n\"insecure-registries\": [\"old.example:5000\", \"192.0.2.0/24\"]}"
	for _, c := range []struct{ image, mirrors, want string }{
		{"postgres", "", "[{a.example library/postgres hub false false} {index.docker.io library/postgres  false false}]"},
		{"postgres", "b.example/proxy, http://c.example", "[{b.example proxy/library/postgres  false false} {c.example library/postgres  true false}]"},
		{"postgres", "docker.io=b.example", "[{b.example library/postgres  false false}]"},
		{"r.example/team/app", "b.example", "[{r.example team/app  false false}]"},
		{"r.example/team/app", "r.example=b.example", "[{b.example team/app  false false}]"},
		{"old.example:5000/app", "", "[{old.example:5000 app  true true}]"},
		{"192.0.2.7:5000/app", "", "[{192.0.2.7:5000 app  true true}]"},
	} {
		settings, err := settingsOf(t, daemon, map[string]string{MirrorsVariable: c.mirrors})
		must(t, err)
		repository, err := name.NewRepository(c.image)
		must(t, err)
		if got := fmt.Sprint(settings.sources(repository)); got != c.want {
			t.Errorf("%s with %q comes from %s, want %s", c.image, c.mirrors, got, c.want)
		}
	}
}

// Settings are refused without quoting a password, or have only web addresses that hold none.
func FuzzSettings(f *testing.F) {
	f.Add(`{"registry-mirrors": ["a.example/hub"], "insecure-registries": ["192.0.2.0/24"]}`, "r.example=http://b.example, c.example")
	f.Add("", "https://me:made-up@a.example")
	f.Add("", "https://me:made-up=@a.example")
	f.Fuzz(func(t *testing.T, daemon, mirrors string) {
		settings, err := settingsOf(t, daemon, map[string]string{MirrorsVariable: mirrors})
		if err != nil {
			if strings.Contains(err.Error(), "me:made-up") {
				t.Error(err)
			}
			return
		}
		for _, mirror := range slices.Concat(append(slices.Collect(maps.Values(settings.instead)), settings.before)...) {
			if mirror.Host == "" || mirror.User != nil || mirror.Scheme != "http" && mirror.Scheme != "https" {
				t.Errorf("%s is a mirror", mirror)
			}
		}
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, c := range []struct{ daemon, name, value, want string }{
		{"{", "", "", "daemon.json: unexpected end"},
		{"", MirrorsVariable, "ftp://a.example", "not an http or https URL"},
		{"", MirrorsVariable, "https://me:made-up@a.example", "belong in docker login a.example"},
		{strings.Repeat(" ", maxDaemonBytes+1), "", "", "larger than 1 MiB"},
		{"", LimitVariable, "lots", "is not a size"},
	} {
		_, err := settingsOf(t, c.daemon, map[string]string{c.name: c.value})
		if expect(t, fmt.Sprint(err), c.want); strings.Contains(fmt.Sprint(err), "made-up") {
			t.Errorf("the password is in: %v", err)
		}
	}
}

// The loopback is trusted, so these sources are made by hand to be treated as any other host.
func TestOtherHostsNeedTLS(t *testing.T) {
	registry := ocitest.Public(t)
	registry.Push("app", saying(t, "x"))
	secure := front(t, registry, "/hub", nil)
	secure.StartTLS()
	store, certificates, host := storeFor(t, t.TempDir(), registry), t.TempDir(), secure.Listener.Addr().String()
	try := func(at source) string {
		at.repository = "library/app"
		_, err := store.pullFrom(t.Context(), &Settings{Limit: defaultLimit, certificates: []string{certificates}}, at, name.MustParseReference("app"), goruntime.GOARCH)
		return fmt.Sprint(err)
	}
	expect(t, try(source{host: registry.Host}), "must be reached over HTTPS")
	expect(t, try(source{host: host, prefix: "hub"}), "unknown authority")
	must(t, os.Mkdir(filepath.Join(certificates, host), 0o700))
	must(t, os.WriteFile(filepath.Join(certificates, host, "ca.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	expect(t, try(source{host: host, prefix: "hub"}), "<nil>")
}

// Docker Hub and its like ask for a token, and send blobs from another host.
func TestTokensAndRedirects(t *testing.T) {
	registry := ocitest.Public(t)
	registry.Push("team/app", saying(t, "behind a token"))
	direct := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host})
	blobs := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token went to the host of the blobs")
		}
		direct.ServeHTTP(w, r)
	}))
	defer blobs.Close()
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token" && r.URL.Query().Get("scope") == "repository:team/app:pull":
			fmt.Fprint(w, `{"token": "made-up"}`)
		case r.Header.Get("Authorization") != "Bearer made-up":
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/blobs/"):
			http.Redirect(w, r, strings.Replace(blobs.URL, "127.0.0.1", "localhost", 1)+r.URL.Path, http.StatusTemporaryRedirect)
		default:
			direct.ServeHTTP(w, r)
		}
	}))
	defer hub.Close()
	store := storeFor(t, t.TempDir(), registry, MirrorsVariable+"="+hub.URL)
	expect(t, listing(t, store, runtime.Pull{Name: "team/app"}), "behind a token")
	expect(t, listing(t, store, runtime.Pull{Name: "team/other"}), "denies access to team/other")
}
