package oci

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"proofrig/internal/oci/ocitest"
	"proofrig/internal/runtime"
)

const (
	imageType = "application/vnd.oci.image.manifest.v1+json"
	listType  = "application/vnd.oci.image.index.v1+json"
	amd64     = `, "platform": {"os": "linux", "architecture": "amd64"}`
	arm64     = `, "platform": {"os": "linux", "architecture": "arm64"}`
)

// imageOf is a manifest that is known by the size of its configuration.
func imageOf(size int) string {
	return fmt.Sprintf(`{"schemaVersion": 2, "config": {"mediaType": "application/vnd.oci.image.config.v1+json", "size": %d}, "layers": []}`, size)
}

func listOf(entries ...string) string {
	return `{"schemaVersion": 2, "manifests": [` + strings.Join(entries, ",") + `]}`
}

// A shelf has manifests by their digests.
type shelf map[string]string

func (s shelf) entry(kind, text, more string) string {
	s[digestOf([]byte(text))] = text
	return fmt.Sprintf(`{"mediaType": %q, "digest": %q%s}`, kind, digestOf([]byte(text)), more)
}

func (s shelf) get(_ context.Context, digest v1.Hash) ([]byte, error) {
	return []byte(s[digest.String()]), nil
}

func TestTheManifestThatIsChosen(t *testing.T) {
	s := shelf{}
	deep := imageOf(1)
	for range maxManifests {
		deep = listOf(s.entry(listType, deep, ""))
	}
	foreign := listOf(s.entry(imageType, imageOf(1), arm64))
	for _, c := range [][2]string{
		{listOf(s.entry(imageType, imageOf(1), ""), s.entry(imageType, imageOf(2), amd64)), "image 2"},
		{listOf(s.entry(imageType, imageOf(1), "")), "image 1"},
		{listOf(s.entry("application/x.example", "?", amd64), s.entry(imageType, imageOf(2), amd64)), "image 2"},
		{listOf(s.entry(imageType, "?", amd64+`, "artifactType": "application/x.example"`), s.entry(imageType, imageOf(2), amd64)), "image 2"},
		{listOf(s.entry(listType, foreign, ""), s.entry(listType, listOf(s.entry(imageType, imageOf(3), amd64)), "")), "image 3"},
		{foreign, `only for ["linux/arm64"]`},
		{strings.Replace(imageOf(1), `"layers"`, `"manifests": [], "layers"`, 1), "both an image's and a list"},
		{strings.Replace(imageOf(1), "image.config", "helm.config", 1), "not a container image"},
		{`{"schemaVersion": 1}`, "no longer supported"},
		{deep, "not among the first 8"},
		{listOf(strings.Repeat("{},", maxObjects) + "{}"), "more than 100000 parts"},
		{imageOf(1) + strings.Repeat(" ", maxManifestBytes), "larger than 4 MiB"},
	} {
		m, err := choose(t.Context(), []byte(c[0]), "amd64", s.get)
		if err == nil {
			err = fmt.Errorf("image %d", m.Config.Size)
		}
		expect(t, err.Error(), c[1])
	}
}

func TestTheTypeThatARegistryGivesIsNotHeeded(t *testing.T) {
	registry := ocitest.Public(t)
	registry.Push("app", saying(t, "found"))
	server := front(t, registry, "", func(response *http.Response) error {
		response.Header.Set("Content-Type", response.Header.Get("Content-Type")+"; charset=utf-8")
		return nil
	})
	server.Start()
	expect(t, listing(t, storeFor(t, t.TempDir(), registry, MirrorsVariable+"="+server.URL), runtime.Pull{Name: "app"}), "says 644 0 found")
}

// Whatever a registry sends, that is an image's manifest or a refusal, after a bounded number of requests.
func FuzzManifest(f *testing.F) {
	s := shelf{}
	f.Add(listOf(s.entry(imageType, "", amd64)), imageOf(1))
	f.Add(listOf(s.entry(listType, "", "")), listOf(s.entry(listType, "", ""), s.entry(listType, "", "")))
	f.Fuzz(func(t *testing.T, top, other string) {
		requests := 0
		m, err := choose(t.Context(), []byte(top), "amd64", func(context.Context, v1.Hash) ([]byte, error) {
			requests++
			return []byte(other), nil
		})
		_, refused := errors.AsType[*RefusedError](err)
		if requests > maxManifests || !refused && (err != nil || m.isList() || !m.Config.MediaType.IsConfig()) {
			t.Errorf("after %d requests: %+v, %v", requests, m, err)
		}
	})
}
