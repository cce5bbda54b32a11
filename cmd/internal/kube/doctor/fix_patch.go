package doctor

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

// These types make a strategic merge patch. The API's own would not do: they
// write empty fields, and have no room for directives.

type object struct {
	Spec spec `json:"spec"`
}

type spec struct {
	JobTemplate    *object          `json:"jobTemplate,omitempty"`
	Template       *object          `json:"template,omitempty"`
	InitContainers []containerPatch `json:"initContainers,omitempty"`
	Containers     []containerPatch `json:"containers,omitempty"`
	Resources      *requirements    `json:"resources,omitempty"`
}

type containerPatch struct {
	Name      string        `json:"name"`
	Env       []variable    `json:"env,omitempty"`
	Resources *requirements `json:"resources,omitempty"`
}

type variable struct {
	Name      string  `json:"name"`
	Value     *string `json:"value,omitempty"`
	Directive string  `json:"$patch,omitempty"`
}

type requirements struct {
	Limits   map[corev1.ResourceName]string `json:"limits,omitempty"`
	Requests map[corev1.ResourceName]string `json:"requests,omitempty"`
}

func podSpec(c *kube.Container, env []variable, own, pod *requirements) spec {
	s := spec{Resources: pod}
	switch patch := []containerPatch{{c.Name, env, own}}; {
	case env == nil && own == nil:
	case c.Init:
		s.InitContainers = patch
	default:
		s.Containers = patch
	}
	return s
}
