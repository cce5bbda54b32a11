package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

const (
	// Label is on all that a sweep creates. Its value is the name of the Job.
	Label = "fitprocs-sweep"

	// finishedJobTTLSeconds is how long a Job that has ended stays, so that its log can be read.
	finishedJobTTLSeconds = 20
	pollInterval          = 250 * time.Millisecond
	// nodePatience is how long a pod waits for its own node, which a rollout can fill for a moment.
	nodePatience = 30 * time.Second
	// removeTimeout is for a pod to go, beyond its grace period.
	removeTimeout = 2 * time.Minute
)

// A job runs one pod. Kubernetes itself ends the pod at the job's deadline and then
// deletes both, so nothing depends on this process living to clean up.
type job struct {
	bed   *clusterTestbed
	name  string
	grace time.Duration
	// isPinned means that its pod may run on only one node.
	isPinned bool
}

var errNodeIsGone = errors.New("the node of the earlier runs cannot take it")

func (b *clusterTestbed) createJob(ctx context.Context, role string, t *corev1.PodTemplateSpec, deadline time.Duration) (*job, error) {
	j := &job{bed: b, name: "fitprocs-" + role + "-" + rand.String(8), grace: time.Duration(*t.Spec.TerminationGracePeriodSeconds) * time.Second}
	metav1.SetMetaDataLabel(&t.ObjectMeta, Label, j.name)
	keepOnItsNode(&t.ObjectMeta)
	t.Spec.PriorityClassName = b.PriorityClass
	t.Spec.ActiveDeadlineSeconds = new(min(int64(math.Ceil(deadline.Seconds())), math.MaxInt32))
	// A Job does not fail when admission refuses its pod, so a dry run of the pod is
	// used to get that error.
	trial := &corev1.Pod{ObjectMeta: *t.ObjectMeta.DeepCopy(), Spec: t.Spec}
	trial.Name = j.name
	err := retryPassing(ctx, func() error {
		_, err := b.Core.Pods(b.Namespace).Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	if err != nil {
		return nil, err
	}
	object := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: j.name, Labels: map[string]string{Label: j.name}},
		Spec: batchv1.JobSpec{
			Template: *t, BackoffLimit: new(int32(0)), ActiveDeadlineSeconds: t.Spec.ActiveDeadlineSeconds, TTLSecondsAfterFinished: new(int32(finishedJobTTLSeconds)),
		},
	}
	err = retryPassing(ctx, func() error {
		// An interrupt must not leave it unknown whether the Job exists.
		_, err := b.Batch.Jobs(b.Namespace).Create(context.WithoutCancel(ctx), object, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) { // from a try whose answer was lost
			return nil
		}
		return err
	})
	if isPassing(err) { // it may exist all the same
		err = errors.Join(err, j.remove())
	}
	return j, err
}

// backoff gives up after about 15 s.
var backoff = wait.Backoff{Duration: pollInterval, Factor: 2, Steps: 7}

// retryPassing repeats a call while it fails in a way that passes, as when etcd changes its
// leader.
func retryPassing(ctx context.Context, call func() error) error {
	return retry.OnError(backoff, func(err error) bool { return ctx.Err() == nil && isPassing(err) }, call)
}

func isPassing(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err)
	}
	_, noAnswer := errors.AsType[*url.Error](err)
	return noAnswer
}

// pod returns nil if there is none.
func (j *job) pod(ctx context.Context) (*corev1.Pod, error) {
	var pods *corev1.PodList
	err := retryPassing(ctx, func() (err error) {
		pods, err = j.bed.Core.Pods(j.bed.Namespace).List(ctx, metav1.ListOptions{LabelSelector: Label + "=" + j.name})
		return err
	})
	if err != nil || len(pods.Items) == 0 {
		return nil, err
	}
	return &pods.Items[0], nil
}

// awaitStart returns the pod once a container of it has started, even if it has since ended.
func (j *job) awaitStart(ctx context.Context, container string, timeout time.Duration) (pod *corev1.Pod, err error) {
	waiting := "the Job has made no pod"
	err = wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(ctx context.Context) (started bool, err error) {
		if pod, err = j.pod(ctx); pod == nil {
			return false, err
		}
		if state := kube.StatusOf(pod, container).State; state.Running != nil || state.Terminated != nil {
			return true, nil
		}
		before := waiting
		waiting, err = whyWaiting(pod)
		switch {
		case !isUnschedulable(pod):
		case j.isPinned && time.Since(pod.CreationTimestamp.Time) > nodePatience:
			return false, fmt.Errorf("%w: %s", errNodeIsGone, waiting)
		case waiting != before && j.isPinned:
			cli.Warnf(j.bed.notes, "the node of the earlier runs cannot take job/%s: %s Waiting up to %v for it.", j.name, waiting, nodePatience)
		case waiting != before:
			cli.Warnf(j.bed.notes, "no node can take job/%s: %s Waiting up to %v, in case an autoscaler adds one. It may not for a low priority; see --priority-class.", j.name, waiting, timeout)
		}
		return false, err
	})
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case wait.Interrupted(err):
		return nil, fmt.Errorf("the container %s of job/%s had not started after %v: %s", container, j.name, timeout, waiting)
	case err != nil:
		return nil, fmt.Errorf("the container %s of job/%s cannot start: %w", container, j.name, err)
	}
	return pod, nil
}

func isUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}

// whyWaiting returns an error if the pod will never start.
func whyWaiting(pod *corev1.Pod) (string, error) {
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		if w := s.State.Waiting; w != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing", "ErrImagePull"}, w.Reason) {
			return "", fmt.Errorf("%s: %s: %s", s.Name, w.Reason, w.Message)
		}
	}
	if pod.Status.Phase == corev1.PodFailed {
		return "", errors.New(cmp.Or(pod.Status.Message, "an init container failed"))
	}
	for _, c := range pod.Status.Conditions {
		if c.Status == corev1.ConditionFalse && c.Message != "" {
			return c.Message, nil
		}
	}
	return "its pod is " + string(pod.Status.Phase), nil
}

// log returns the end of a container's output, or nothing.
func (j *job) log(pod, container string) []byte {
	options := &corev1.PodLogOptions{Container: container, TailLines: new(int64(200)), LimitBytes: new(int64(64 << 10))}
	text, err := j.bed.Core.Pods(j.bed.Namespace).GetLogs(pod, options).DoRaw(context.Background())
	if err != nil {
		return nil
	}
	return text
}

// remove returns when the pod has gone, so that it cannot disturb the next run.
func (j *job) remove() error {
	ctx := context.Background()
	err := retryPassing(ctx, func() error {
		return j.bed.Batch.Jobs(j.bed.Namespace).Delete(ctx, j.name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})
	if err == nil || apierrors.IsNotFound(err) {
		err = wait.PollUntilContextTimeout(ctx, pollInterval, j.grace+removeTimeout, true, func(ctx context.Context) (bool, error) {
			pod, err := j.pod(ctx)
			return pod == nil, err
		})
	}
	if err != nil {
		return fmt.Errorf("cannot remove job/%s: %w; Kubernetes will remove it when its deadline passes", j.name, err)
	}
	return nil
}
