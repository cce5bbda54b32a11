package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// Pod holds the fields of a pod that the plugin uses.
type Pod struct {
	Ref
	Node       string // empty until it is scheduled
	Created    time.Time
	Controller Ref
	QOS        corev1.PodQOSClass
	Spec       *Spec
	Runs       []Run // one for each container that is running or should be
}

// Run is a container's current run.
type Run struct {
	Container string
	ID        string    // the runtime's, without its scheme; empty if it is not running
	Started   time.Time // by the node's clock, in whole seconds
	Restarts  int
	// Killed is when the run before this one was killed for lack of memory, if it was.
	Killed time.Time
}

// Running reports whether the container runs.
func (r Run) Running() bool { return r.ID != "" }

// EachPod lists pods a page at a time, in one namespace or in all for "". It
// leaves out those that have finished or are being deleted.
func (c *Cluster) EachPod(ctx context.Context, namespace, selector string, visit func(*Pod)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Core.Pods(namespace).List(ctx, options)
	})
	pages.PageBufferSize = 1
	options := metav1.ListOptions{LabelSelector: selector, FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	return pages.EachListItem(ctx, options, func(object runtime.Object) error {
		if pod := object.(*corev1.Pod); pod.DeletionTimestamp == nil {
			visit(PodOf(pod))
		}
		return nil
	})
}

// Pod gets one pod.
func (c *Cluster) Pod(ctx context.Context, ref Ref) (*Pod, error) {
	pod, err := c.Core.Pods(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return PodOf(pod), nil
}

// PodOf extracts a [Pod].
func PodOf(pod *corev1.Pod) *Pod {
	p := &Pod{
		Ref: Ref{KindPod, pod.Namespace, pod.Name}, Node: pod.Spec.NodeName, Created: pod.CreationTimestamp.Time,
		Controller: controllerOf(pod), QOS: pod.Status.QOSClass, Spec: SpecOf(&pod.Spec),
	}
	for _, c := range p.Spec.Containers {
		status := StatusOf(pod, c.Name)
		finished := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0 &&
			!c.Sidecar && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
		run := Run{Container: c.Name, Restarts: int(status.RestartCount)}
		if last := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); last != nil && last.Reason == "OOMKilled" {
			run.Killed = last.FinishedAt.Time
		}
		switch {
		case status.State.Running != nil:
			_, run.ID, _ = strings.Cut(status.ContainerID, "://")
			run.Started = status.State.Running.StartedAt.Time
			p.Runs = append(p.Runs, run)
		case !finished && (!c.Init || c.Sidecar):
			p.Runs = append(p.Runs, run)
		}
	}
	return p
}

// StatusOf returns an empty status for a container that has none yet.
func StatusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, list := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses} {
		if i := slices.IndexFunc(list, func(s corev1.ContainerStatus) bool { return s.Name == container }); i >= 0 {
			return list[i]
		}
	}
	return corev1.ContainerStatus{}
}
