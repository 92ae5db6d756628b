package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// maxManifestBytes is the size that the distribution specification has registries support.
	maxManifestBytes = 4 << 20
	// maxObjects bounds a manifest or a configuration, in which {} takes 50 times its size once read.
	maxObjects = 100_000
	// maxManifests bounds how many are fetched to find an image in lists that hold lists.
	maxManifests = 8
)

// A manifest is an image's, or else a list of others.
type manifest struct {
	SchemaVersion int
	MediaType     types.MediaType
	Config        *v1.Descriptor
	Layers        []v1.Descriptor
	Manifests     []v1.Descriptor
}

func (m *manifest) isList() bool { return m.Manifests != nil }

func tooIntricate(document []byte) bool { return bytes.Count(document, []byte("{")) > maxObjects }

// parseManifest goes by the bytes alone. The digest does not cover the type that a registry
// gives them, so by that a registry could have one digest stand for two images.
func parseManifest(data []byte) (*manifest, error) {
	if len(data) > maxManifestBytes || tooIntricate(data) {
		return nil, refuse("its manifest is larger than %d MiB, or has more than %d parts", maxManifestBytes>>20, maxObjects)
	}
	m := new(manifest)
	if err := json.Unmarshal(data, m); err != nil {
		return nil, refuse("its manifest cannot be read: %v", err)
	}
	switch {
	case m.SchemaVersion != 2:
		return nil, refuse("its manifest is of a kind that is no longer supported")
	case m.isList() && (m.Config != nil || m.Layers != nil || m.MediaType != "" && !m.MediaType.IsIndex()):
		return nil, refuse("its manifest is both an image's and a list of images")
	case !m.isList() && (m.Config == nil || !m.Config.MediaType.IsConfig() || m.MediaType != "" && !m.MediaType.IsImage()):
		return nil, refuse("it is not a container image")
	}
	return m, nil
}

// candidates returns the entries of a list that may be for an architecture, with those
// that say so first, and the platforms that it names.
func (m *manifest) candidates(arch string) (entries []v1.Descriptor, offered []string) {
	var unsaid []v1.Descriptor
	for _, entry := range m.Manifests {
		switch platform := entry.Platform; {
		case !entry.MediaType.IsImage() && !entry.MediaType.IsIndex(), entry.ArtifactType != "" && !types.MediaType(entry.ArtifactType).IsConfig():
		case platform == nil:
			unsaid = append(unsaid, entry)
		// Later variants use instructions that a machine may lack.
		case platform.OS == "linux" && platform.Architecture == arch && slices.Contains([]string{"", "v1", "v7", "v8"}, platform.Variant):
			entries = append(entries, entry)
		case platform.OS != "unknown":
			offered = append(offered, platform.String())
		}
	}
	return append(entries, unsaid...), offered
}

// choose finds the manifest for an architecture, given one that may be a list. get must check the digest.
func choose(ctx context.Context, data []byte, arch string, get func(context.Context, v1.Hash) ([]byte, error)) (*manifest, error) {
	var next []v1.Descriptor
	var offered []string
	for range maxManifests {
		m, err := parseManifest(data)
		if err != nil || !m.isList() {
			return m, err
		}
		entries, others := m.candidates(arch)
		if next, offered = append(entries, next...), append(offered, others...); len(next) == 0 {
			return nil, refuse("it is not made for linux/%s, only for %.60q", arch, offered[:min(len(offered), 20)])
		}
		if data, err = get(ctx, next[0].Digest); err != nil {
			return nil, err
		}
		next = next[1:]
	}
	return nil, refuse("it is not among the first %d of its manifests, which are all lists", maxManifests)
}
