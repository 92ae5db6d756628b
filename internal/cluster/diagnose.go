package cluster

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"

	"proofrig/internal/cluster/worker"
)

// An obstacle is why a shard has no running pod, in Kubernetes' words.
type obstacle struct {
	reason, message string
}

func (o obstacle) Error() string {
	return strings.TrimSuffix(cmp.Or(o.reason, "Kubernetes gave no reason")+": "+strings.TrimSpace(o.message), ": ")
}

// patience is how long the obstacle is worth waiting out, if less than the usual.
func (o obstacle) patience() (_ time.Duration, short bool) {
	switch o.reason {
	case "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError", "JobEnded":
		return 0, true
	case "FailedCreate":
		return 20 * time.Second, !strings.Contains(o.message, "exceeded quota") // which ends when other runs do
	case "ErrImagePull", "ImagePullBackOff":
		return 30 * time.Second, true // the kubelet has tried again by then
	}
	return 0, false
}

// mayBeUserNamespace reports whether a pod might start if it did not ask for one.
func (o obstacle) mayBeUserNamespace() bool {
	if o.reason == "FailedCreate" || o.reason == "Invalid" {
		text := strings.ToLower(o.message)
		return strings.Contains(text, "hostusers") || strings.Contains(text, "procmount")
	}
	return slices.Contains([]string{"FailedCreatePodSandBox", "CreateContainerError", "RunContainerError", "StartError"}, o.reason)
}

// namesUserNamespace reports whether that is surely so, and so worth remembering.
func (o obstacle) namesUserNamespace() bool {
	return regexp.MustCompile(`(?i)hostUsers|procMount|user ?n(ame)?s|id.?map`).MatchString(o.message)
}

// An unsupportedError is the obstacle to a pod that asked for a user namespace.
type unsupportedError struct{ obstacle }

// workerOf returns the worker's container. A mesh's webhook may have put its own first.
func workerOf(pod *core.Pod) core.Container {
	isWorker := func(c core.Container) bool { return slices.Equal(c.Command, []string{worker.Program, "worker"}) }
	return pod.Spec.Containers[max(slices.IndexFunc(pod.Spec.Containers, isWorker), 0)]
}

func containerOf(pod *core.Pod) core.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == workerOf(pod).Name {
			return status
		}
	}
	return core.ContainerStatus{}
}

// ending says why a pod has ended or is about to, if it has or is.
func ending(pod *core.Pod) (_ obstacle, ends bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == core.DisruptionTarget && condition.Status == core.ConditionTrue {
			return obstacle{condition.Reason, condition.Message}, true
		}
	}
	switch ended := containerOf(pod).State.Terminated; {
	case pod.DeletionTimestamp != nil:
		return obstacle{"Deleted", "the pod was deleted"}, true
	case pod.Status.Reason != "":
		return obstacle{pod.Status.Reason, pod.Status.Message}, true
	case ended != nil:
		return obstacle{ended.Reason, cmp.Or(ended.Message, fmt.Sprint("exit code ", ended.ExitCode))}, true
	}
	return obstacle{}, pod.Status.Phase == core.PodFailed
}

// pending says why a pod is not running yet.
func (c *Cluster) pending(ctx context.Context, pod *core.Pod) obstacle {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == core.PodScheduled && condition.Status == core.ConditionFalse {
			return obstacle{condition.Reason, condition.Message}
		}
	}
	if waiting := containerOf(pod).State.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" {
		return obstacle{waiting.Reason, waiting.Message}
	}
	event := c.warning(ctx, pod.Name)
	return obstacle{cmp.Or(event.Reason, "Pending"), event.Message}
}

// absent says why a Job has no pod for a shard.
func (c *Cluster) absent(ctx context.Context, name string) obstacle {
	var job batch.Job
	if err := c.get(ctx, batchAPI, "jobs/"+name, nil, &job); statusOf(err) == 404 || job.DeletionTimestamp != nil {
		return obstacle{"JobEnded", "the Job was deleted"}
	} else if err != nil {
		return obstacle{"Unknown", err.Error()}
	}
	for _, condition := range job.Status.Conditions {
		if condition.Status == core.ConditionTrue && (condition.Type == batch.JobFailed || condition.Type == batch.JobComplete) {
			return obstacle{"JobEnded", condition.Message}
		}
	}
	event := c.warning(ctx, name)
	return obstacle{event.Reason, event.Message}
}
