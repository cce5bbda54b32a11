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
	OnDelete                   // as each pod is deleted
	OnResume                   // the Deployment is paused
	Partitioned                // only the StatefulSet's pods from its partition up
	NextRun                    // with the CronJob's next Job
)

// Workload gets a workload. For a kind that it does not know, and with an
// error, the result holds only ref.
func (c *Cluster) Workload(ctx context.Context, ref Ref) (*Workload, error) {
	return c.workload(ctx, ref, new(corev1.PodTemplateSpec))
}

// PodTemplate gets the whole template of a workload, or of a pod as if it had one.
func (c *Cluster) PodTemplate(ctx context.Context, ref Ref) (*corev1.PodTemplateSpec, error) {
	if ref.GroupKind != KindPod {
		var whole corev1.PodTemplateSpec
		_, err := c.workload(ctx, ref, &whole)
		return &whole, err
	}
	pod, err := c.Core.Pods(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, nil
}

func (c *Cluster) workload(ctx context.Context, ref Ref, whole *corev1.PodTemplateSpec) (*Workload, error) {
	w := &Workload{Ref: ref}
	fill := func(object metav1.Object, template *corev1.PodTemplateSpec, selector *metav1.LabelSelector, rollout Rollout) {
		*whole = *template
		w.Controller, w.Template, w.Rollout = controllerOf(object), SpecOf(&template.Spec), rollout
		if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil {
			w.Selector = parsed.String()
		}
	}
	switch ref.GroupKind {
	case KindDeployment:
		d, err := c.Apps.Deployments(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return w, err
		}
		fill(d, &d.Spec.Template, d.Spec.Selector, AtOnce)
		if d.Spec.Paused {
			w.Rollout = OnResume
		}
	case KindStatefulSet:
		s, err := c.Apps.StatefulSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return w, err
		}
		fill(s, &s.Spec.Template, s.Spec.Selector, AtOnce)
		if update := s.Spec.UpdateStrategy; update.Type == appsv1.OnDeleteStatefulSetStrategyType {
			w.Rollout = OnDelete
		} else if r := update.RollingUpdate; r != nil && r.Partition != nil && *r.Partition > 0 {
			w.Rollout = Partitioned
		}
	case KindDaemonSet:
		d, err := c.Apps.DaemonSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return w, err
		}
		fill(d, &d.Spec.Template, d.Spec.Selector, AtOnce)
		if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			w.Rollout = OnDelete
		}
	case KindReplicaSet:
		r, err := c.Apps.ReplicaSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return w, err
		}
		fill(r, &r.Spec.Template, r.Spec.Selector, OnDelete)
	case KindJob:
		j, err := c.Batch.Jobs(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return w, err
		}
		fill(j, &j.Spec.Template, j.Spec.Selector, Never)
	case KindCronJob:
		j, err := c.Batch.CronJobs(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return w, err
		}
		fill(j, &j.Spec.JobTemplate.Spec.Template, nil, NextRun)
	}
	return w, nil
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
