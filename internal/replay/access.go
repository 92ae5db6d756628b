package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/gate"
	"proofrig/internal/shell"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/trust"
)

// ErrNotGranted says that the caller must allow more before the replay can run.
var ErrNotGranted = errors.New("a bundle grants itself nothing")

// checkAccess asks the caller for all that the run was granted. A stranger's manifest
// is also held to this checkout's own in what no grant spells out: the hosts of its
// install, and which variable goes where under a secret's name.
func (r *Run) checkAccess(ctx context.Context, repo *source.Repo, state, dir string, recorded *trust.Resolution) error {
	proof, err := spec.Load(dir, recorded.Files)
	if err != nil {
		return err
	}
	var asks, strange []string
	if len(r.Record.Environment.Granted) > 0 { // a run that was refused them is refused again
		asks = proof.Manifest.Asks()
	}
	if !r.Vouched {
		own := localManifest(ctx, repo, state, dir)
		strange = beyond(own, proof.Manifest)
		// A base that cannot start on the trusted manifest tries its own, and the bundle chose the base too.
		if base, err := spec.Load(dir, recorded.BaseFiles); err == nil {
			strange = append(strange, beyond(own, base.Manifest)...)
		}
	}
	allowed := func(ask string) bool {
		return slices.ContainsFunc(r.Allow, func(word string) bool {
			return word == ask || strings.Contains(ask, ".") && gate.Pattern(word).Includes(gate.Pattern(ask))
		})
	}
	strange = slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(strange, allowed))))
	missing := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.DeleteFunc(asks, allowed), strange))))
	if len(missing) == 0 {
		return nil
	}
	warning := ""
	if len(strange) > 0 {
		warning = "\nIt is from an unknown signer, and this checkout's trusted manifest does not ask for " + strings.Join(strange, ", ") + "."
	}
	return fmt.Errorf("%w, and this one's manifest asks for host access.%s\nIf you agree, add: %s",
		ErrNotGranted, warning, shell.Join("--allow", strings.Join(missing, ",")))
}

// beyond lists what a manifest takes that own does not. A secret is NAME=VARIABLE.
func beyond(own, other *spec.Manifest) (extra []string) {
	for _, host := range texts(other.Egress.Install) {
		if !slices.Contains(texts(own.Egress.Install), host) {
			extra = append(extra, host)
		}
	}
	for _, secret := range other.Secrets {
		variable, hosts := secret.Value.Env.Value, texts(secret.Value.Hosts)
		if !slices.ContainsFunc(own.Secrets, func(own spec.Entry[spec.Secret]) bool {
			return own.Name == secret.Name && own.Value.Env.Value == variable && slices.Equal(texts(own.Value.Hosts), hosts)
		}) {
			extra = append(append(extra, secret.Name+"="+variable), hosts...)
		}
	}
	return extra
}

func texts(list []spec.Text) (values []string) {
	for _, text := range list {
		values = append(values, text.Value)
	}
	return values
}

// localManifest is the one that verify would trust here, or else an empty one.
func localManifest(ctx context.Context, repo *source.Repo, state, dir string) *spec.Manifest {
	defer func(opened string) { repo.Prefix = opened }(repo.Prefix)
	repo.Prefix = dir
	if project, err := trust.Open(ctx, repo, state, ""); err == nil && project.Dir == dir {
		if local, err := project.Resolve(ctx, trust.Request{}); err == nil && local.Trusted {
			if proof, err := spec.Load(dir, local.Files); err == nil {
				return proof.Manifest
			}
		}
	}
	return new(spec.Manifest)
}
