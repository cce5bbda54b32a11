package kube

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workload is an object that makes pods.
type Workload struct {
	Ref
	Controller Ref    // such as an operator's resource
	Template   *Spec  // nil if its kind is unknown, or it could not be read
	Selector   string // of its pods' labels; empty if it has none
	Rollout    Rollout
}

// Rollout says when a change to a workload's template reaches its pods.
type Rollout int

// The rollouts.
const (
	Never       Rollout = iota // the template cannot be changed
	AtOnce                     // the pods are replaced
	Recreate                   // all the pods stop before any new one starts
	OnDelete                   // as each pod is deleted
	OnResume                   // the Deployment is paused
	Partitioned                // only the StatefulSet's pods from its partition up
	NextRun                    // with the CronJob's next Job
)

// Workload gets a workload. For a kind that it does not know, and with an
// error, the result holds only ref.
func (c *Cluster) Workload(ctx context.Context, ref Ref) (*Workload, error) {
	w := &Workload{Ref: ref}
	o, err := c.get(ctx, ref)
	if err != nil || o.meta == nil {
		return w, err
	}
	w.Controller, w.Template, w.Rollout = controllerOf(o.meta), SpecOf(&o.template.Spec), o.rollout
	if parsed, err := metav1.LabelSelectorAsSelector(o.selector); err == nil {
		w.Selector = parsed.String()
	}
	return w, nil
}

// PodTemplate gets the whole template of a workload, or of a pod as if it had one.
func (c *Cluster) PodTemplate(ctx context.Context, ref Ref) (*corev1.PodTemplateSpec, error) {
	if ref.GroupKind != KindPod {
		o, err := c.get(ctx, ref)
		return o.template, err
	}
	pod, err := c.Core.Pods(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	return &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, err
}

// object holds what all kinds of workload have.
type object struct {
	meta     metav1.Object
	template *corev1.PodTemplateSpec
	selector *metav1.LabelSelector
	rollout  Rollout
}

// get relies on the clients to return an empty object beside an error.
func (c *Cluster) get(ctx context.Context, ref Ref) (object, error) {
	rollout := AtOnce
	switch ref.GroupKind {
	case KindDeployment:
		d, err := c.Apps.Deployments(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if d.Spec.Paused {
			rollout = OnResume
		} else if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
			rollout = Recreate
		}
		return object{d, &d.Spec.Template, d.Spec.Selector, rollout}, err
	case KindStatefulSet:
		s, err := c.Apps.StatefulSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if update := s.Spec.UpdateStrategy; update.Type == appsv1.OnDeleteStatefulSetStrategyType {
			rollout = OnDelete
		} else if r := update.RollingUpdate; r != nil && r.Partition != nil && *r.Partition > 0 {
			rollout = Partitioned
		}
		return object{s, &s.Spec.Template, s.Spec.Selector, rollout}, err
	case KindDaemonSet:
		d, err := c.Apps.DaemonSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			rollout = OnDelete
		}
		return object{d, &d.Spec.Template, d.Spec.Selector, rollout}, err
	case KindReplicaSet:
		r, err := c.Apps.ReplicaSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return object{r, &r.Spec.Template, r.Spec.Selector, OnDelete}, err
	case KindJob:
		j, err := c.Batch.Jobs(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return object{j, &j.Spec.Template, j.Spec.Selector, Never}, err
	case KindCronJob:
		j, err := c.Batch.CronJobs(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return object{j, &j.Spec.JobTemplate.Spec.Template, nil, NextRun}, err
	}
	return object{}, nil
}

// Owner gets the workload behind a pod's controller: the one that a person
// would edit. It looks past a ReplicaSet or a Job that something else made.
// With an error, the result names the object that could not be read.
func (c *Cluster) Owner(ctx context.Context, controller Ref) (*Workload, error) {
	w, err := c.Workload(ctx, controller)
	if w.Controller != (Ref{}) && (w.GroupKind == KindReplicaSet || w.GroupKind == KindJob) {
		return c.Workload(ctx, w.Controller)
	}
	return w, err
}
