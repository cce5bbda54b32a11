package testbed

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

// LowestPriorityClass returns the class with which a pod can evict no other, or "" if a pod
// with no class cannot.
func LowestPriorityClass(ctx context.Context, c *kube.Cluster) (string, error) {
	classes, err := c.Scheduling.PriorityClasses().List(ctx, metav1.ListOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("cannot tell which priority keeps a copy from evicting other pods: %w; name a class with --priority-class, or none with --priority-class=''", err)
	}
	return lowestOf(classes.Items), nil
}

func lowestOf(classes []schedulingv1.PriorityClass) string {
	var none schedulingv1.PriorityClass // has the value 0, or else the default class's
	if i := slices.IndexFunc(classes, func(c schedulingv1.PriorityClass) bool { return c.GlobalDefault }); i >= 0 {
		none.Value = classes[i].Value
	}
	byValue := func(a, b schedulingv1.PriorityClass) int { return cmp.Compare(a.Value, b.Value) }
	return slices.MinFunc(append([]schedulingv1.PriorityClass{none}, classes...), byValue).Name
}
