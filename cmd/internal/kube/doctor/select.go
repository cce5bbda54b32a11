// Package doctor gathers doctor's scans from a cluster, and groups their
// findings by workload.
package doctor

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

// Doctor examines a cluster.
type Doctor struct {
	Cluster  *kube.Cluster
	Progress io.Writer // shown only on a terminal
}

// Query chooses pods.
type Query struct {
	Namespace string   // empty for all
	Target    kube.Ref // a pod or a workload; zero for all
	Selector  string   // of labels
	Container string   // empty for all
}

// Selection is the pods that a [Query] chose, with their workloads.
type Selection struct {
	Pods     []*kube.Pod
	owners   map[kube.Ref]*kube.Workload // by the pods' controllers
	warnings []string
}

// workload returns the object to show and to fix for a pod: its workload, or the pod
// itself if it has none.
func (s *Selection) workload(pod *kube.Pod) *kube.Workload {
	if w := s.owners[pod.Controller]; w != nil && w.GroupKind != kube.KindNode {
		return w
	}
	return &kube.Workload{Ref: pod.Ref}
}

// Select lists the pods, and finds their workloads.
func (d *Doctor) Select(ctx context.Context, q Query) (*Selection, error) {
	pods, err := d.list(ctx, q)
	if err != nil {
		return nil, err
	}
	if q.Container != "" {
		for _, pod := range pods {
			pod.Runs = slices.DeleteFunc(pod.Runs, func(r kube.Run) bool { return r.Container != q.Container })
		}
	}
	s := &Selection{Pods: slices.DeleteFunc(pods, func(p *kube.Pod) bool { return len(p.Runs) == 0 })}
	failures := d.findOwners(ctx, s)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if q.Target != (kube.Ref{}) && q.Target.GroupKind != kube.KindPod {
		if len(failures) > 0 {
			return nil, fmt.Errorf("cannot tell which pods belong to %s, because the owner of one cannot be read: %w", q.Target, failures[0])
		}
		// Labels alone are not enough, since workloads' selectors can overlap and a
		// CronJob has none.
		s.Pods = slices.DeleteFunc(s.Pods, func(p *kube.Pod) bool { return p.Controller != q.Target && s.workload(p).Ref != q.Target })
	}
	if len(failures) > 0 {
		s.warnings = append(s.warnings, fmt.Sprintf("%s cannot be read, so fixes there are described in words and not as commands: %v", cli.Count(len(failures), "workload"), failures[0]))
	}
	return s, nil
}

func (d *Doctor) list(ctx context.Context, q Query) (pods []*kube.Pod, err error) {
	if q.Target.GroupKind == kube.KindPod {
		pod, err := d.Cluster.Pod(ctx, q.Target)
		return []*kube.Pod{pod}, err
	}
	w, err := d.Cluster.Workload(ctx, q.Target)
	if err != nil {
		return nil, err
	}
	bar := cli.Bar(d.Progress, "listing pods", -1)
	defer bar.Close()
	err = d.Cluster.EachPod(ctx, q.Namespace, strings.Trim(w.Selector+","+q.Selector, ","), func(pod *kube.Pod) {
		pods = append(pods, pod)
		_ = bar.Add(1)
	})
	return pods, err
}

func (d *Doctor) findOwners(ctx context.Context, s *Selection) (failures []error) {
	s.owners = map[kube.Ref]*kube.Workload{}
	for _, pod := range s.Pods {
		if pod.Controller != (kube.Ref{}) {
			s.owners[pod.Controller] = nil
		}
	}
	controllers := slices.Collect(maps.Keys(s.owners))
	owners, errs := make([]*kube.Workload, len(controllers)), make([]error, len(controllers))
	d.forEachParallel(ctx, "reading workloads", len(controllers), func(i int) { owners[i], errs[i] = d.Cluster.Owner(ctx, controllers[i]) })
	for i, controller := range controllers {
		s.owners[controller] = owners[i]
	}
	failures = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	slices.SortFunc(failures, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return failures
}
