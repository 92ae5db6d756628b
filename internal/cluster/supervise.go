package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"

	"proofrig/internal/record"
	"proofrig/internal/verify"
)

// A supervisor follows one Job, and talks to each of its pods as that begins to run.
// Only run's goroutine touches its state.
type supervisor struct {
	workers
	job  verify.WorkerJob
	talk verify.Talk
	// hopeful says that the pods ask for a user namespace, and none has run yet.
	hopeful bool

	name   string
	shards []*shard
	// pods has the last known state of each, and used those that are of no more use.
	pods  map[string]*core.Pod
	used  map[string]bool
	facts map[string][]string
	ended chan conversation
}

type shard struct {
	number int
	tries  []record.ShardTry
	// hangUp is set while a conversation is under way, with the pod talkingTo.
	hangUp    context.CancelFunc
	talkingTo string
	// waiting is when it began to wait for a pod, and idle when the Job last had none at work.
	waiting, idle time.Time
	over          bool
	err           error
}

func (w workers) newSupervisor(job verify.WorkerJob, talk verify.Talk, hopeful bool) *supervisor {
	return &supervisor{
		workers: w, job: job, talk: talk, hopeful: hopeful,
		pods: map[string]*core.Pod{}, used: map[string]bool{}, facts: map[string][]string{}, ended: make(chan conversation),
	}
}

func (s *supervisor) run(ctx context.Context, manifest *batch.Job) (verify.WorkerReport, error) {
	s.name = manifest.Name
	report := verify.WorkerReport{Runtime: "kubernetes", Cluster: map[string]string{"job": s.name}}
	// If this were cut short, the Job could come into being after it has been deleted.
	err := s.call(context.WithoutCancel(ctx), http.MethodPost, s.within(batchAPI, "jobs", nil), manifest, nil)
	if code := statusOf(err); code == http.StatusConflict && strings.Contains(err.Error(), "already exists") {
		err = nil // the name is random, so a try that seemed to fail has made it
	} else if code >= 400 && code < 500 {
		if refusal := (obstacle{"Invalid", err.Error()}); s.hopeful && refusal.mayBeUserNamespace() {
			return report, unsupportedError{refusal}
		}
		return report, fmt.Errorf("create the Job: %w", err)
	}
	if err == nil {
		err = s.follow(ctx)
	}
	if left := s.remove(ctx); left != nil {
		report.Left = append(report.Left, fmt.Sprintf("the Job %s is left for Kubernetes to remove: %v", s.name, left))
	}
	for name, values := range s.facts {
		report.Cluster[name] = strings.Join(values, "; ")
	}
	for _, shard := range s.shards {
		report.Tries, err = append(report.Tries, shard.tries), cmp.Or(err, shard.err)
	}
	return report, err
}

func (s *supervisor) remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	// By default a Job's pods outlive it.
	err := s.call(ctx, http.MethodDelete, s.within(batchAPI, "jobs/"+s.name, url.Values{"propagationPolicy": {"Background"}}), nil, nil)
	if statusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// follow returns when no shard has anything left to do, and no conversation is under way.
func (s *supervisor) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	events, began := make(chan podEvent), time.Now()
	go func() { cancel(s.watchPods(ctx, s.name, events)) }()
	for i := range s.job.Shards {
		s.shards = append(s.shards, &shard{number: i})
		s.await(s.shards[i])
	}
	look := time.After(time.Second / 2)
	for ctx.Err() == nil && slices.ContainsFunc(s.shards, func(sh *shard) bool { return !sh.over }) {
		select {
		case event := <-events:
			s.observe(event)
		case c := <-s.ended:
			s.conclude(c)
		case <-look:
			s.lookIntoWaits(ctx)
			look = time.After(min(max(time.Since(began)/8, time.Second/4), 5*time.Second))
		case <-ctx.Done():
		}
		for _, pod := range s.pods {
			s.consider(ctx, pod)
		}
	}
	for slices.ContainsFunc(s.shards, func(sh *shard) bool { return sh.hangUp != nil }) {
		s.conclude(<-s.ended)
	}
	for _, sh := range s.shards {
		s.stopWaiting(sh, record.Blocked)
	}
	return context.Cause(ctx)
}

func (s *supervisor) shardOf(pod *core.Pod) *shard {
	index, err := strconv.Atoi(pod.Annotations[batch.JobCompletionIndexAnnotation])
	if err != nil || index < 0 || index >= len(s.shards) {
		return nil
	}
	return s.shards[index]
}

func (s *supervisor) observe(event podEvent) {
	pod := &event.Object
	sh := s.shardOf(pod)
	if sh == nil {
		return
	}
	s.pods[pod.Name] = pod
	// The stream to a node that has died may never end by itself.
	if sh.talkingTo == pod.Name && (event.Type == "DELETED" || pod.DeletionTimestamp != nil || pod.Status.Phase == core.PodFailed) {
		sh.hangUp()
	}
}

// consider talks to a pod if it is ready for that, and its shard is.
func (s *supervisor) consider(ctx context.Context, pod *core.Pod) {
	sh := s.shardOf(pod)
	if s.used[pod.Name] || sh.over || sh.hangUp != nil || ctx.Err() != nil {
		return
	}
	if why, ends := ending(pod); ends {
		s.used[pod.Name] = true
		if !s.refusesUserNamespace(why) {
			s.lose(sh, record.ShardTry{Worker: pod.Name, Lost: why.Error()})
		}
	} else if containerOf(pod).State.Running != nil {
		s.used[pod.Name], s.hopeful, sh.talkingTo = true, false, pod.Name
		s.stopWaiting(sh, record.Passed)
		ctx, hangUp := context.WithCancel(ctx)
		sh.hangUp = hangUp
		go func() { s.ended <- s.converse(ctx, sh.number, pod, s.talk) }()
	}
}

// refusesUserNamespace gives up every shard, if an obstacle may be just that.
func (s *supervisor) refusesUserNamespace(why obstacle) bool {
	if !s.hopeful || !why.mayBeUserNamespace() {
		return false
	}
	for _, sh := range s.shards {
		s.stopWaiting(sh, record.Skipped)
		sh.over, sh.err = true, unsupportedError{why}
	}
	return true
}

func (s *supervisor) conclude(c conversation) {
	sh := s.shards[c.shard]
	sh.hangUp()
	try := record.ShardTry{Worker: sh.talkingTo, MS: c.took.Milliseconds()}
	sh.hangUp, sh.talkingTo = nil, ""
	for name, value := range c.facts {
		if !slices.Contains(s.facts[name], value) {
			s.facts[name] = append(s.facts[name], value)
		}
	}
	if c.err == nil {
		sh.tries, sh.over = append(sh.tries, try), true
		return
	}
	if why, ends := ending(s.pods[try.Worker]); ends {
		c.err = why
	}
	try.Lost = c.err.Error()
	s.lose(sh, try)
	if _, refused := errors.AsType[forbiddenError](c.err); refused {
		sh.over, sh.err = true, c.err
	}
}

func (s *supervisor) lose(sh *shard, try record.ShardTry) {
	if sh.tries = append(sh.tries, try); len(sh.tries) < s.tries() {
		s.await(sh)
	} else {
		sh.over, sh.err = true, fmt.Errorf("the worker %s was lost, on try %d: %s", try.Worker, len(sh.tries), try.Lost)
	}
}

func (s *supervisor) await(sh *shard) {
	if sh.idle = time.Now(); sh.waiting.IsZero() {
		sh.waiting = sh.idle
		s.job.Progress(verify.Event{What: fmt.Sprint("pod ", sh.number+1)})
	}
}

func (s *supervisor) stopWaiting(sh *shard, outcome record.Outcome) {
	if !sh.waiting.IsZero() {
		s.job.Progress(verify.Event{What: fmt.Sprint("pod ", sh.number+1), Outcome: outcome, Elapsed: time.Since(sh.waiting)})
		sh.waiting = time.Time{}
	}
}

// lookIntoWaits gives up the shards that have waited long enough, with Kubernetes' reason.
func (s *supervisor) lookIntoWaits(ctx context.Context) {
	atWork := slices.ContainsFunc(s.shards, func(sh *shard) bool { return sh.hangUp != nil })
	for _, sh := range s.shards {
		if sh.over || sh.hangUp != nil {
			continue
		}
		if atWork {
			sh.idle = time.Now() // it may be waiting for the room that another shard has
		}
		why := s.obstacleTo(ctx, sh)
		patience, short := why.patience()
		if !s.refusesUserNamespace(why) && (time.Since(sh.idle) > s.Wait || short && time.Since(sh.waiting) >= patience) {
			sh.over, sh.err = true, fmt.Errorf("its pod did not start: %w", why)
			s.stopWaiting(sh, record.Blocked)
		}
	}
}

func (s *supervisor) obstacleTo(ctx context.Context, sh *shard) obstacle {
	for name, pod := range s.pods {
		if !s.used[name] && s.shardOf(pod) == sh {
			return s.pending(ctx, pod)
		}
	}
	why := s.absent(ctx, s.name)
	if why.reason == "FailedCreate" && len(sh.tries) > 0 {
		why.reason = "Replacing" // the Job has made a pod since, so the warning may be an old one
	}
	return why
}
