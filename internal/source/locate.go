package source

import "context"

// Locate says where Open would find the repository around dir. It writes nothing, so
// it works on a full disk, and the result serves only for its folders.
func Locate(ctx context.Context, dir string) (*Repo, error) {
	found, prefix, err := locate(ctx, dir)
	return &Repo{checkout: found, Prefix: prefix}, err
}
