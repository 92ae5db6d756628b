package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/source"
	"proofrig/internal/spec"
)

// reviewInstruments raises an item for each edit to a file that is the revision's own, and
// yet shapes what a step observes: a Dockerfile that supplies the shell and the programs
// of a run step, and the init scripts and settings that are mounted in a database.
func (p *plan) reviewInstruments(ctx context.Context) {
	if p.trust.Base == nil {
		return
	}
	for _, entry := range p.proof.Manifest.Services {
		service := entry.Value
		switch {
		case service.Source.Value != "":
		case service.Kind().Backing():
			for _, mount := range service.Mounts {
				p.flagEdits(ctx, mount.Value.Value, "It sets up "+entry.Name+", which steps and seen rely on.")
			}
		case service.Has("dockerfile") && service.Dockerfile.Text.Value == "" && runsIn(p.proof, entry.Name):
			p.flagEdits(ctx, service.Dockerfile.Path(), "It supplies the programs that run steps use in "+entry.Name+".")
		}
	}
}

// flagEdits raises an item if what is at or below a path, from the manifest's folder, differs in the head.
func (p *plan) flagEdits(ctx context.Context, relative, why string) {
	name := p.proof.Path(relative)
	before, after := contentsAt(ctx, p.trust.Base, name), contentsAt(ctx, p.project.Head, name)
	flagged := slices.ContainsFunc(p.diff.Items, func(item record.ReviewItem) bool { return item.Kind == record.TestChanged && item.Path == name })
	if before != after && !flagged && !p.isProofFile(name) {
		p.diff.Items = append(p.diff.Items, record.NewReviewItem(record.TestChanged, name, "This is changed in the head. "+why, before, after))
	}
}

// contentsAt identifies the files at or below a path, with links followed.
func contentsAt(ctx context.Context, tree *source.Tree, name string) string {
	top, err := tree.Follow(ctx, name)
	if err != nil {
		return err.Error()
	}
	entries := tree.Under(top)
	if entry, found := tree.Find(top); found {
		entries = []source.Entry{entry}
	}
	var contents strings.Builder
	for _, entry := range entries {
		fmt.Fprintf(&contents, "%q %s %s\n", strings.TrimPrefix(entry.Path, top), entry.Mode, entry.Object)
	}
	return contents.String()
}

// runsIn reports whether any criterion has a run step inside a service.
func runsIn(proof *spec.Proof, service string) bool {
	return slices.ContainsFunc(proof.Criteria, func(c spec.Criterion) bool { return slices.Contains(proof.Callees(c, spec.Run), service) })
}
