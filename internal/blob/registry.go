package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A Registry is a repository of an OCI registry.
type Registry struct {
	Repository string            `json:"repository"`
	Plain      bool              `json:"plain"`
	Login      *authn.AuthConfig `json:"login"`
}

func locateRegistry(ctx context.Context, repository string, plain bool) (*Registry, error) {
	r := &Registry{Repository: repository, Plain: plain}
	parsed, err := r.parse()
	if err != nil {
		return nil, err
	}
	login, err := authn.Resolve(ctx, authn.DefaultKeychain, parsed)
	if err == nil && login != authn.Anonymous {
		r.Login, err = authn.Authorization(ctx, login)
	}
	if err != nil {
		return nil, fmt.Errorf("read Docker's credentials: %w", err)
	}
	return r, nil
}

func (r *Registry) parse() (name.Repository, error) {
	// Without strictness, a name that is mistyped would be one of Docker Hub's.
	options := []name.Option{name.StrictValidation}
	if r.Plain {
		options = append(options, name.Insecure)
	}
	return name.NewRepository(r.Repository, options...)
}

func (r *Registry) options(ctx context.Context) []remote.Option {
	login := authn.Anonymous
	if r.Login != nil {
		login = authn.FromConfig(*r.Login)
	}
	options := []remote.Option{remote.WithContext(ctx), remote.WithAuth(login), remote.WithUserAgent("proofrig")}
	if !r.Plain {
		options = append(options, remote.WithTransport(onlyTLS{remote.DefaultTransport}))
	}
	return options
}

// onlyTLS refuses plain HTTP, to which the library would fall back, with the credentials
// and the code, for any private address.
type onlyTLS struct{ http.RoundTripper }

func (t onlyTLS) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return nil, errors.New("a store without TLS must be written as oci+http://")
	}
	return t.RoundTripper.RoundTrip(request)
}

// Put stores the file as the one layer of a tagged image, since registries remove a blob
// that no manifest names. The tag is not sha256-…, which the distribution specification
// keeps for the list of what refers to a manifest.
func (r *Registry) Put(ctx context.Context, digest string, content *os.File, size int64) error {
	repository, err := r.parse()
	if err != nil {
		return err
	}
	hash, err := v1.NewHash(digest)
	if err != nil {
		return err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.AppendLayers(base, layer{hash, content, size})
	if err != nil {
		return err
	}
	return remote.Write(repository.Tag("blob-"+hash.Hex), image, r.options(ctx)...)
}

// Get implements cache.Store.
func (r *Registry) Get(ctx context.Context, digest string) (io.ReadCloser, error) {
	repository, err := r.parse()
	if err != nil {
		return nil, err
	}
	found, err := remote.Layer(repository.Digest(digest), r.options(ctx)...)
	if err != nil {
		return nil, err
	}
	return found.Compressed()
}

// A layer is a file that no one is meant to run, so it is not unpacked to learn a second digest.
type layer struct {
	digest  v1.Hash
	content *os.File
	size    int64
}

func (l layer) Digest() (v1.Hash, error)             { return l.digest, nil }
func (l layer) DiffID() (v1.Hash, error)             { return l.digest, nil }
func (l layer) Size() (int64, error)                 { return l.size, nil }
func (l layer) MediaType() (types.MediaType, error)  { return types.OCILayerZStd, nil }
func (l layer) Uncompressed() (io.ReadCloser, error) { return l.Compressed() }

func (l layer) Compressed() (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(l.content, 0, l.size)), nil
}
