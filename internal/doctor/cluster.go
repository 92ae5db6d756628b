package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"proofrig/internal/cluster/worker"
	"proofrig/internal/runtime/choose"
	"proofrig/internal/spec"
	"proofrig/internal/verify"
)

// maxReport bounds what is read from a worker.
const maxReport = 4 << 20

// A question is what a worker is to examine. With no Files, that is only itself.
type question struct {
	Dir     string
	Files   spec.Files
	Version string
}

// ExamineCluster starts a worker as a run would, and has it examine its own pod.
// proof may be empty.
func ExamineCluster(ctx context.Context, workers verify.Workers, proof *spec.Proof, version string) *Report {
	outside := proof.Manifest != nil && proof.Manifest.ReachesOutside()
	r, inside := &Report{OK: true}, new(Report)
	job := verify.WorkerJob{Shards: 1, Time: 15 * time.Minute, Outside: outside, Progress: func(verify.Event) {}}
	report, err := workers.Run(ctx, job, func(_ context.Context, _ int, conn io.ReadWriter) error {
		if err := json.NewEncoder(conn).Encode(question{proof.Dir, proof.Files, version}); err != nil {
			return err
		}
		if err := json.NewDecoder(io.LimitReader(conn, maxReport)).Decode(inside); err != nil {
			return fmt.Errorf("read the worker's report, of at most %d MiB: %w", maxReport>>20, err)
		}
		return nil
	})
	facts := report.Cluster
	if !r.add("cluster", true, fmt.Sprintf("Kubernetes %s runs %s in %s", facts["kubernetes"], facts["image"], facts["namespace"]), err) {
		return r
	}
	r.add("pod", true, facts["pod user"]+"; "+facts["pod limits"], nil)
	r.add("runtime class", true, facts["runtime class"], nil)
	expect := func(name, fact, want, detail, otherwise string) {
		var err error
		if facts[fact] != want {
			err = errors.New(otherwise)
		}
		r.add(name, false, detail, err)
	}
	expect("token", worker.Token, worker.None, "no service account token is mounted",
		"something has mounted a service account token\nExempt the namespace from the webhook that adds it.")
	refusal := ""
	if why := facts[worker.Refused]; why != "" {
		refusal = " (" + why + ")"
	}
	expect("host users", worker.UserNamespace, worker.Own, "each pod has a user namespace",
		"pods run as a user of their node"+refusal+"\nhostUsers: false needs Kubernetes 1.33, Linux 6.3, and containerd 2.0 or CRI-O 1.25.")
	expect("network", worker.Network, worker.Contained, "a pod gets no answer from the API server",
		"the NetworkPolicy does not keep a pod from the API server\nUse a network plugin that enforces policies. Sandboxes have no network either way.")
	r.OK, r.Probes = inside.OK, append(r.Probes, inside.Probes...)
	return r
}

// Answer is the worker's side of ExamineCluster.
func Answer(ctx context.Context, conn io.ReadWriter, station verify.Station) error {
	var asked question
	if err := json.NewDecoder(conn).Decode(&asked); err != nil {
		return err
	}
	var manifest *spec.Manifest
	if proof, err := spec.Load(asked.Dir, asked.Files); err == nil {
		manifest = proof.Manifest
	}
	r := Examine(ctx, station.Home, "", manifest, choose.Wish{InPod: true})
	for i, probe := range r.Probes {
		// What would mend these on a machine cannot be done in a pod.
		if strings.HasSuffix(probe.Name, " limit") && probe.Status == Warning {
			r.Probes[i] = Probe{Name: probe.Name, Status: OK, Detail: probe.Detail + ", within the pod's own"}
		} else if probe.Name == "image users" && probe.Status == Warning {
			r.Probes[i].Detail, r.Probes[i].Fix = "a program in an image cannot change user, as a pod has one id", "Install such a program in the workers' image instead."
		}
	}
	var unlike error
	if asked.Version != station.Version {
		unlike = fmt.Errorf("the image has proofrig %s; build one with %s", station.Version, asked.Version)
	}
	r.add("version", true, "the image has this same proofrig", unlike)
	if err := json.NewEncoder(conn).Encode(r); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, conn) // to end now could cut the answer short
	return err
}
