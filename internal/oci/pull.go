package oci

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"golang.org/x/sync/errgroup"

	"proofrig/internal/cache"
)

const (
	maxLayers      = 256
	maxConfigBytes = 8 << 20
	downloads      = 3
)

// An unreachableError says that a source gave no answer about an image.
type unreachableError struct{ error }

func (e *unreachableError) Unwrap() error { return e.error }

// A RefusedError says that an image was fetched, and is not fit to use.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return "it is refused: " + e.Reason }

func refuse(format string, args ...any) error { return &RefusedError{fmt.Sprintf(format, args...)} }

func (s *Store) pull(ctx context.Context, settings *Settings, ref name.Reference, arch string) (*Image, error) {
	var errs []error
	for _, at := range settings.sources(ref.Context()) {
		image, err := s.pullFrom(ctx, settings, at, ref, arch)
		if _, refused := errors.AsType[*RefusedError](err); err == nil || refused || ctx.Err() != nil {
			return image, err
		}
		errs = append(errs, explain(at, err))
	}
	return nil, errors.Join(errs...)
}

func explain(at source, err error) error {
	answer, answered := errors.AsType[*transport.Error](err)
	login := strings.TrimSuffix("docker login "+at.host, " "+name.DefaultRegistry)
	switch {
	case !answered:
		if _, unreachable := errors.AsType[*unreachableError](err); unreachable {
			return fmt.Errorf("%s cannot be reached (%w); check the network, or name a mirror in %s", at.host, err, MirrorsVariable)
		}
		return fmt.Errorf("%s: %w", at.host, err)
	case answer.StatusCode == http.StatusUnauthorized, answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s denies access to %s; check the name, or run: %s", at.host, at.repository, login)
	case answer.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s does not have it; check the name and the tag", at.host)
	case answer.StatusCode == http.StatusTooManyRequests:
		return &unreachableError{fmt.Errorf("%s has had too many requests; name a mirror in %s, or run: %s", at.host, MirrorsVariable, login)}
	}
	return &unreachableError{fmt.Errorf("%s answered with status %d; try again later", at.host, answer.StatusCode)}
}

// A session is a conversation with one source about one repository.
type session struct {
	*remote.Puller
	repository name.Repository
}

func (s *Store) pullFrom(ctx context.Context, settings *Settings, at source, wanted name.Reference, arch string) (*Image, error) {
	link, err := settings.connect(at)
	if err != nil {
		return nil, err
	}
	defer link.CloseIdleConnections()
	var options []name.Option
	if at.plain {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(at.host, options...)
	if err != nil {
		return nil, err
	}
	c := session{repository: registry.Repo(at.repository)}
	credentials, err := authn.Resolve(ctx, authn.DefaultKeychain, c.repository)
	if err != nil {
		return nil, fmt.Errorf("read Docker's credentials: %w; mend its config.json, or set DOCKER_CONFIG to a folder with another", err)
	}
	c.Puller, err = remote.NewPuller(remote.WithTransport(link), remote.WithAuth(credentials), remote.WithUserAgent("proofrig"),
		remote.WithRetryBackoff(remote.Backoff{Duration: 200 * time.Millisecond, Factor: 4, Steps: 3}))
	if err != nil {
		return nil, err
	}
	var ref name.Reference = c.repository.Tag(wanted.Identifier())
	if _, pinned := wanted.(name.Digest); pinned {
		ref = c.repository.Digest(wanted.Identifier())
	}
	top, err := c.Get(ctx, ref)
	if err != nil {
		return nil, &unreachableError{err}
	}
	// The library takes the server's word for the digest of an old kind of manifest.
	if digestOf(top.Manifest) != top.Digest.String() {
		return nil, refuse("its manifest is of a kind that is no longer supported, or does not match its digest")
	}
	digest := top.Digest.String()
	defer s.Turn(digest)()
	image, _, err := cache.Fill(s.Cache, s.key(digest, arch), func(dir string) (*Image, error) {
		manifest, err := choose(ctx, top.Manifest, arch, c.manifest)
		if err != nil {
			return nil, err
		}
		image := &Image{Digest: digest, limit: settings.Limit}
		return image, c.download(ctx, image, manifest, arch, dir)
	})
	if err != nil {
		return nil, err
	}
	if image.limit = settings.Limit; image.Size > image.limit {
		return nil, tooLarge(image.limit)
	}
	return image, nil
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// manifest returns the manifest with a digest.
func (c session) manifest(ctx context.Context, digest v1.Hash) ([]byte, error) {
	found, err := c.Get(ctx, c.repository.Digest(digest.String()))
	if err != nil {
		return nil, err
	}
	if digestOf(found.Manifest) != digest.String() {
		return nil, refuse("one of its manifests does not match its digest")
	}
	return found.Manifest, nil
}

func (c session) download(ctx context.Context, image *Image, manifest *manifest, arch, dir string) error {
	if manifest.Config.Size > maxConfigBytes || len(manifest.Layers) > maxLayers {
		return refuse("it has more than %d layers, or more than %d MiB of settings", maxLayers, maxConfigBytes>>20)
	}
	left := image.limit
	for _, layer := range manifest.Layers {
		if left -= layer.Size; layer.Size < 0 || left < 0 {
			return tooLarge(image.limit)
		}
	}
	file, err := c.blob(ctx, *manifest.Config, dir)
	if err != nil {
		return err
	}
	settings, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if tooIntricate(settings) {
		return refuse("its settings have more than %d parts", maxObjects)
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(settings))
	switch {
	case err != nil || config.RootFS.Type != "layers" || len(config.RootFS.DiffIDs) != len(manifest.Layers):
		return refuse("its settings cannot be read, or do not list its layers")
	case config.OS != "linux" || config.Architecture != arch:
		return refuse("it is not made for linux/%s, only for %q", arch, config.OS+"/"+config.Architecture)
	}
	image.Config = config.Config
	group, fetching := errgroup.WithContext(ctx)
	group.SetLimit(downloads)
	begun := map[v1.Hash]bool{}
	for i, layer := range manifest.Layers {
		image.Layers = append(image.Layers, Layer{File: filepath.Join(dir, layer.Digest.Hex), Content: config.RootFS.DiffIDs[i].String()})
		if !begun[layer.Digest] {
			begun[layer.Digest] = true
			group.Go(func() error {
				_, err := c.blob(fetching, layer, dir)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if image.files, err = image.scan(ctx); err == nil {
		image.Size = image.files.bytes
	}
	return err
}

// blob puts a blob into dir. It has its name only once it has been checked, so
// one that another image has under that name needs no download.
func (c session) blob(ctx context.Context, blob v1.Descriptor, dir string) (file string, err error) {
	if blob.Digest.Algorithm != "sha256" {
		return "", refuse("it names a part by a digest other than sha256")
	}
	file = filepath.Join(dir, blob.Digest.Hex)
	others, _ := os.ReadDir(filepath.Dir(dir))
	for _, other := range others {
		held := filepath.Join(filepath.Dir(dir), other.Name(), blob.Digest.Hex)
		if info, err := os.Stat(held); err == nil && info.Size() == blob.Size && os.Link(held, file) == nil {
			return file, nil
		}
	}
	const tries = 3
	for range tries {
		// The library tries a request again, but not a body that breaks off.
		if err = c.save(ctx, blob, file+".part"); !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	if err != nil {
		return "", err
	}
	return file, os.Rename(file+".part", file)
}

// save asks the registry alone: the other URLs that a manifest may give are ignored.
func (c session) save(ctx context.Context, blob v1.Descriptor, name string) error {
	layer, err := c.Layer(ctx, c.repository.Digest(blob.Digest.String()))
	if err != nil {
		return err
	}
	body, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	hash := sha256.New()
	_, err = io.CopyN(io.MultiWriter(file, hash), body, blob.Size)
	if err == nil && fmt.Sprintf("%x", hash.Sum(nil)) != blob.Digest.Hex {
		err = fmt.Errorf("what it sent for %s has another digest", blob.Digest)
	}
	return errors.Join(err, file.Close())
}
