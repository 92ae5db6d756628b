//go:build engines

package docker_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"proofrig/internal/oci/ocitest"
	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/enginetest"
)

func TestEnginesShowTheirLimits(t *testing.T) {
	t.Parallel()
	for name, engine := range map[string]enginetest.Engine{
		"Docker": enginetest.Docker(t), "gVisor": enginetest.GVisor(t), "Podman": enginetest.Podman(t),
		"Podman as on cgroup v2": enginetest.Podman(t).Remote(t,
			`"CgroupVersion":"1"`, `"CgroupVersion":"2"`, `"CpuCfsQuota":true`, `"CpuCfsQuota":false`, `"MemoryLimit":true`, `"MemoryLimit":false`),
	} {
		isolation := engine.Open(t, t.TempDir(), t.TempDir()).Isolation()
		for _, resource := range []runtime.Resource{runtime.Memory, runtime.CPUs, runtime.Pids} {
			if !strings.Contains(isolation.Limits[resource].How, "the engine's cgroup") && (name != "gVisor" || resource != runtime.Pids) {
				t.Errorf("%s has the limits %v", name, isolation.Limits)
			}
		}
	}
}

func TestEnginesThatCommitByGlanceAreShownEachChange(t *testing.T) {
	t.Parallel()
	enginetest.Docker(t).Load(t, "localhost/glanced:1", ocitest.Base(t))
	for want, engine := range map[string]enginetest.Engine{
		"2\n1000\n": enginetest.Docker(t),
		"2\n1001\n": enginetest.Docker(t).Remote(t, `"Native Overlay Diff","true"`, `"Native Overlay Diff","false"`),
	} {
		rt := engine.Open(t, t.TempDir(), t.TempDir())
		image, err := rt.Build(t.Context(), runtime.Build{
			Dockerfile: []byte("FROM localhost/glanced:1\nRUN echo 1 >/file && touch -d @1000 /file\nRUN echo 2 >/file && touch -d @1000 /file\n"),
			Context:    func(io.Writer) error { return nil },
			Base: func(ctx context.Context, name string) (*runtime.Image, error) {
				return rt.Pull(ctx, runtime.Pull{Name: name})
			},
		})
		must(t, err)
		if got := output(t, rt, image.Root, "cat /file; stat -c %Y /file"); got != want {
			t.Errorf("the file and its time are %q, want %q", got, want)
		}
	}
}
