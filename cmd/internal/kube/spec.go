package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Spec is the part of a pod's spec, or of a template's, that a fix depends on.
type Spec struct {
	Resources  Resources // pod-level
	Containers []Container
}

// Container is one container of a [Spec].
type Container struct {
	Name      string
	Init      bool // it is under initContainers
	Sidecar   bool // it is under initContainers, but keeps running
	Resources Resources
	Env       []Variable // only Go's and fitprocs' own
	EnvFrom   bool
}

// Variable is an entry of a container's env.
type Variable struct {
	Name      string
	ValueFrom bool
}

// Resources holds CPU in millicores, and memory in bytes.
type Resources struct{ CPU, Memory Amounts }

// Amounts is a request and a limit. A limit of 0 is none.
type Amounts struct {
	Request, Limit int64
	HasRequest     bool // a request of 0 stays, but an absent one defaults to the limit
}

// SpecOf extracts a [Spec].
func SpecOf(spec *corev1.PodSpec) *Spec {
	s := &Spec{Containers: make([]Container, 0, len(spec.InitContainers)+len(spec.Containers))}
	if spec.Resources != nil {
		s.Resources = resourcesOf(spec.Resources)
	}
	for i, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		kept := Container{Name: c.Name, Init: i < len(spec.InitContainers), Resources: resourcesOf(&c.Resources), EnvFrom: len(c.EnvFrom) > 0}
		kept.Sidecar = kept.Init && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		for _, v := range c.Env {
			if strings.HasPrefix(v.Name, "GO") || strings.HasPrefix(v.Name, "FITPROCS_") {
				kept.Env = append(kept.Env, Variable{v.Name, v.ValueFrom != nil})
			}
		}
		s.Containers = append(s.Containers, kept)
	}
	return s
}

// Container returns the container of that name, or nil.
func (s *Spec) Container(name string) *Container {
	if i := slices.IndexFunc(s.Containers, func(c Container) bool { return c.Name == name }); i >= 0 {
		return &s.Containers[i]
	}
	return nil
}

func resourcesOf(r *corev1.ResourceRequirements) Resources {
	amounts := func(name corev1.ResourceName, scale resource.Scale) Amounts {
		request, hasRequest := r.Requests[name]
		limit := r.Limits[name]
		return Amounts{request.ScaledValue(scale), limit.ScaledValue(scale), hasRequest}
	}
	return Resources{amounts(corev1.ResourceCPU, resource.Milli), amounts(corev1.ResourceMemory, 0)}
}
