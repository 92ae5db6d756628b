package cluster

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-logr/logr"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"proofrig/internal/cluster/worker"
	"proofrig/internal/logbuf"
	"proofrig/internal/verify"
)

// A conversation is what came of talking to one pod.
type conversation struct {
	shard int
	facts map[string]string
	took  time.Duration
	err   error
}

// A forbiddenError means that no other pod could be reached either.
type forbiddenError struct{ error }

func (w workers) converse(ctx context.Context, shard int, pod *core.Pod, talk verify.Talk) conversation {
	c, began := conversation{shard: shard}, time.Now()
	var link *stream
	// A pod is said to run a moment before it can be reached.
	if err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		link = w.open(ctx, pod)
		if c.facts, c.err = worker.Greet(link.Reader, link, w.task); c.err == nil {
			return true, nil
		}
		if c.err = cmp.Or(link.close(), c.err); strings.Contains(c.err.Error(), "is forbidden") {
			return false, forbiddenError{fmt.Errorf("%w; bind the Role of deploy/kubernetes/workers to this user", c.err)}
		}
		return time.Since(began) >= worker.ClaimTime/2, nil
	}); err != nil {
		c.took, c.err = time.Since(began), err
		return c
	}
	if c.err == nil {
		describe(pod, c.facts)
		c.err = talk(ctx, shard, link)
		if broke := link.close(); c.err != nil {
			c.err = errors.Join(c.err, broke)
		}
	}
	if c.took = time.Since(began); c.err != nil {
		lingering, cancel := context.WithTimeout(ctx, 3*time.Second) // for the pod's status to say why
		defer cancel()
		<-lingering.Done()
	}
	return c
}

// describe adds what Kubernetes says of a pod to what the pod says of itself.
func describe(pod *core.Pod, facts map[string]string) {
	container := workerOf(pod)
	facts["image"], facts["image id"] = container.Image, containerOf(pod).ImageID
	facts["runtime class"] = *cmp.Or(pod.Spec.RuntimeClassName, new("the default"))
	limits := container.Resources.Limits
	facts["pod limits"] = fmt.Sprintf("%s CPUs, %s of memory, %s of disk", limits.Cpu(), limits.Memory(), limits.StorageEphemeral())
}

// A stream is the standard input and output of a command in a pod.
type stream struct {
	*bufio.Reader
	io.Writer
	// close returns why the stream broke, if it did.
	close func() error
}

func (c *Cluster) open(ctx context.Context, pod *core.Pod) *stream {
	address := c.within(coreAPI, "pods/"+pod.Name+"/exec", url.Values{
		"container": {workerOf(pod).Name}, "command": {worker.Program, "worker", "connect"}, "stdin": {"true"}, "stdout": {"true"}, "stderr": {"true"},
	})
	stdin, toPod := io.Pipe()
	fromPod, stdout := io.Pipe()
	// client-go would log each broken stream to the terminal.
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	cut := func() { _, _ = stdin.Close(), stdout.Close() }
	context.AfterFunc(ctx, cut)
	ended, complaints := make(chan error, 1), logbuf.New(1<<10)
	go func() {
		executor, err := c.executor(address)
		if err == nil {
			err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: complaints})
		}
		if text, _ := complaints.Bytes(); err != nil && len(text) > 0 {
			err = fmt.Errorf("%w: %s", err, strings.TrimSpace(string(text)))
		}
		ended <- err
		cut()
	}()
	return &stream{bufio.NewReaderSize(fromPod, 64<<10), toPod, func() error {
		defer cancel()
		_, _ = toPod.Close(), fromPod.Close()
		select { // for what was last written to arrive
		case err := <-ended:
			return err
		case <-time.After(2 * time.Second):
			return nil
		}
	}}
}

// executor speaks WebSocket, as kubectl does, and SPDY to a server or proxy that will not.
func (c *Cluster) executor(address *url.URL) (remotecommand.Executor, error) {
	socket, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, address.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, address)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(socket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}
