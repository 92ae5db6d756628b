package trust

import (
	"errors"
	"os"
	"testing"

	"proofrig/internal/source"
)

func TestAnApprovalThatIsNotStoredClearsNoDoubt(t *testing.T) {
	p := &Project{ID: "project", Head: new(source.Tree), state: t.TempDir()}
	// No file can take the place of a folder.
	if err := errors.Join(save(p.watchFile(), watch{Version: storeVersion}), os.Mkdir(p.approvalFile(), 0o700)); err != nil {
		t.Fatal(err)
	}
	failed := p.Approve(new(Proposal), "test")
	if watched, err := load[watch](p.watchFile()); failed == nil || watched == nil {
		t.Errorf("approving gave %v, and the note of the failed run is %v, %v", failed, watched, err)
	}
}
