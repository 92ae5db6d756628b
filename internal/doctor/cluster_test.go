package doctor

import (
	"context"
	"io"
	"strings"
	"testing"

	"proofrig/internal/spec"
	"proofrig/internal/verify"
)

// answering is workers whose one pod says some text.
type answering string

func (a answering) Run(ctx context.Context, _ verify.WorkerJob, talk verify.Talk) (verify.WorkerReport, error) {
	return verify.WorkerReport{}, talk(ctx, 0, struct {
		io.Reader
		io.Writer
	}{strings.NewReader(string(a)), io.Discard})
}

func TestAWorkersReportIsBounded(t *testing.T) {
	for padding, want := range map[int]bool{0: true, maxReport: false} {
		report := ExamineCluster(t.Context(), answering(strings.Repeat(" ", padding)+`{"ok": true}`), new(spec.Proof), "")
		if report.OK != want {
			t.Errorf("after %d bytes: %+v", padding, report)
		}
	}
}
