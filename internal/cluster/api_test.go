package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"proofrig/internal/cluster/worker"
	"proofrig/internal/verify"
)

// standIn is a cluster whose API server is the test's.
func standIn(t *testing.T, serve http.HandlerFunc) *Cluster {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	return &Cluster{Options{Namespace: "workers", Wait: time.Hour}, &rest.Config{Host: server.URL}, server.Client()}
}

// meshed is a running pod in which a webhook has put a container before the worker's.
const meshed = `{"type": "ADDED", "object": {
	"metadata": {"name": "pod", "annotations": {"batch.kubernetes.io/job-completion-index": "0"}},
	"spec": {"containers": [{"name": "mesh"}, {"name": "worker", "command": ["proofrig", "worker"]}]},
	"status": {"containerStatuses": [{"name": "mesh", "state": {"running": {}}}, {"name": "worker", "state": {"running": {}}}]}}}
`

func TestAJobThatWasMadeByALostRequestIsFollowedToItsWorker(t *testing.T) {
	var posts, deletes atomic.Int32
	c := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		refuse := func(code int, message string) {
			w.WriteHeader(code)
			fmt.Fprintf(w, `{"kind": "Status", "message": %q}`, message)
		}
		switch {
		case strings.HasSuffix(r.URL.Path, "/exec"):
			refuse(http.StatusForbidden, "the container "+r.URL.Query().Get("container")+" is forbidden")
		case r.Method == http.MethodDelete:
			deletes.Add(1)
		case r.Method == http.MethodGet:
			_, _ = io.WriteString(w, meshed)
		case posts.Add(1) == 1:
			w.Header().Set("Retry-After", "0")
			refuse(http.StatusGatewayTimeout, "no answer in time")
		default:
			refuse(http.StatusConflict, `jobs.batch "job" already exists`)
		}
	})
	job, manifest := verify.WorkerJob{Shards: 1, Progress: func(verify.Event) {}}, new(batch.Job)
	manifest.Name = "job"
	_, err := workers{c, worker.Verify}.newSupervisor(job, nil, false).run(t.Context(), manifest)
	if err == nil || !strings.Contains(err.Error(), "the container worker is forbidden") || deletes.Load() != 1 {
		t.Errorf("after %d deletions: %v", deletes.Load(), err)
	}
}

func TestATokenThatHasExpiredIsTriedOnceMore(t *testing.T) {
	for refusals, want := range map[int32]int{1: 0, 2: http.StatusUnauthorized} {
		var requests atomic.Int32
		c := standIn(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) <= refusals {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		if err := c.get(t.Context(), coreAPI, "events", nil, nil); statusOf(err) != want {
			t.Errorf("%d refusals gave %v", refusals, err)
		}
	}
}

func TestEachObjectIsBoundedAndAWatchIsNot(t *testing.T) {
	large := `"` + strings.Repeat("x", maxObject*2/3) + `" `
	lines := readObjects(strings.NewReader(large + large + strings.Repeat(" ", 3*maxObject) + "1 "))
	for _, want := range []string{"<nil>", "<nil>", "the API server sent an object of more than 16 MiB"} {
		if err := lines.next(new(json.RawMessage)); fmt.Sprint(err) != want {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

// Each pod of a watch can be judged, and none is taken to be sound that Kubernetes says is ending.
func FuzzWatch(f *testing.F) {
	f.Add(meshed + strings.Replace(meshed, `"running": {}}}]`, `"terminated": {"reason": "OOMKilled"}}}]`, 1))
	f.Add(`{"type": "BOOKMARK", "object": {"status": {"containerStatuses": [{}]}}}{"type": "ERROR", "object": {"status": "Failure"}}` + meshed)
	f.Fuzz(func(t *testing.T, stream string) {
		events := make(chan podEvent)
		go func() {
			defer close(events)
			relay(context.WithoutCancel(t.Context()), strings.NewReader(stream), events)
		}()
		s := &supervisor{shards: []*shard{{}}}
		for event := range events {
			pod := &event.Object
			describe(pod, map[string]string{})
			over := pod.DeletionTimestamp != nil || pod.Status.Phase == core.PodFailed || containerOf(pod).State.Terminated != nil
			if _, ends := ending(pod); over && !ends || event.Type == "ERROR" || s.shardOf(pod) != nil && pod.Annotations[batch.JobCompletionIndexAnnotation] == "" {
				t.Errorf("it passed on %+v", event)
			}
		}
	})
}
