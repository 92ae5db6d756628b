package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

// The typed clients are not used: they register every API group as the program starts,
// which each command and each hook would wait for.
const (
	coreAPI    = "/api/v1"
	batchAPI   = "/apis/batch/v1"
	networkAPI = "/apis/networking.k8s.io/v1"
)

// maxObject is well above the 3 MiB that the API server takes for one.
const maxObject = 16 << 20

// A statusError is the API server's refusal.
type statusError struct {
	code    int
	message string
}

func (e statusError) Error() string { return e.message }

func statusOf(err error) int {
	status, _ := errors.AsType[statusError](err)
	return status.code
}

func (c *Cluster) address(path string, query url.Values) *url.URL {
	base, _, _ := rest.DefaultServerUrlFor(c.config) // clientcmd has checked it
	if base == nil {
		base = new(url.URL)
	}
	full := base.JoinPath(path)
	full.RawQuery = query.Encode()
	return full
}

func (c *Cluster) within(api, resource string, query url.Values) *url.URL {
	return c.address(api+"/namespaces/"+url.PathEscape(c.Namespace)+"/"+resource, query)
}

func (c *Cluster) get(ctx context.Context, api, resource string, query url.Values, into any) error {
	return c.call(ctx, http.MethodGet, c.within(api, resource, query), nil, into)
}

// call sends body, and decodes the answer into into, unless they are nil.
func (c *Cluster) call(ctx context.Context, method string, address *url.URL, body, into any) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // the API's own types always encode
	}
	answer, err := c.send(ctx, method, address, data)
	if err != nil {
		return err
	}
	defer answer.Close()
	if into == nil {
		_, err = io.Copy(io.Discard, answer)
		return err
	}
	return readObjects(answer).next(into)
}

// send tries again when the server says that it is busy, and for how long. It does so once
// when it is not recognised, since that has client-go ask a credential plugin for a new token.
func (c *Cluster) send(ctx context.Context, method string, address *url.URL, body []byte) (io.ReadCloser, error) {
	for tries := 1; ; tries++ {
		request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := c.client.Do(request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode < http.StatusMultipleChoices {
			return response.Body, nil
		}
		status := meta.Status{Message: response.Status}
		_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&status) // a proxy may answer in its own way
		_ = response.Body.Close()
		refusal := statusError{response.StatusCode, status.Message}
		seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
		if err != nil && (refusal.code != http.StatusUnauthorized || tries > 1) || tries == 10 {
			return nil, refusal
		}
		select {
		case <-time.After(time.Duration(min(seconds, 30)) * time.Second):
		case <-ctx.Done():
			return nil, refusal
		}
	}
}

// objects reads a series of JSON objects, each of bounded size.
type objects struct {
	room    *io.LimitedReader
	decoder *json.Decoder
}

func readObjects(from io.Reader) objects {
	room := &io.LimitedReader{R: from}
	return objects{room, json.NewDecoder(room)}
}

func (o objects) next(into any) error {
	o.room.N = maxObject
	err := o.decoder.Decode(into)
	if err != nil && o.room.N == 0 {
		return fmt.Errorf("the API server sent an object of more than %d MiB", maxObject>>20)
	}
	return err
}

// A podEvent is a line of a watch.
type podEvent struct {
	Type   string
	Object core.Pod
}

// watchPods gives the state of a Job's pods, and each change, until ctx ends or it is
// refused. A watch that breaks is begun again, and gives each pod once more.
func (c *Cluster) watchPods(ctx context.Context, job string, events chan<- podEvent) error {
	address := c.within(coreAPI, "pods", url.Values{"watch": {"true"}, "labelSelector": {"job-name=" + job}})
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		stream, err := c.send(ctx, http.MethodGet, address, nil)
		if code := statusOf(err); code == http.StatusForbidden || code == http.StatusUnauthorized {
			return false, err
		} else if err == nil {
			relay(ctx, stream, events)
			_ = stream.Close()
		}
		return false, nil
	})
}

// relay passes on the events of one watch that are about a pod, until that breaks.
func relay(ctx context.Context, stream io.Reader, events chan<- podEvent) {
	for lines := readObjects(stream); ctx.Err() == nil; {
		var event podEvent
		if lines.next(&event) != nil || event.Type == "ERROR" {
			return
		}
		if len(event.Object.Spec.Containers) == 0 { // as a bookmark has not
			continue
		}
		select {
		case events <- event:
		case <-ctx.Done():
		}
	}
}

// warning returns the latest warning about an object, if there is one that can be read.
func (c *Cluster) warning(ctx context.Context, name string) (latest core.Event) {
	var events core.EventList
	_ = c.get(ctx, coreAPI, "events", url.Values{"fieldSelector": {"type=Warning,involvedObject.name=" + name}}, &events)
	for _, event := range events.Items {
		if !event.LastTimestamp.Before(&latest.LastTimestamp) {
			latest = event
		}
	}
	return latest
}
