// Package patch writes Kubernetes' strategic merge patches, and the kubectl commands that
// apply them. The API's own types would not do: they write empty fields, have no room for
// directives, and only the plugin links them.
package patch

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// Object is a patch, or a template within one.
type Object struct {
	Spec Spec `json:"spec"`
}

// Spec is that of a pod or of a workload.
type Spec struct {
	JobTemplate    *Object     `json:"jobTemplate,omitempty"`
	Template       *Object     `json:"template,omitempty"`
	InitContainers []Container `json:"initContainers,omitempty"`
	Containers     []Container `json:"containers,omitempty"`
	Resources      *Resources  `json:"resources,omitempty"`
}

// Container is the changes to one container.
type Container struct {
	Name      string     `json:"name"`
	Env       []Variable `json:"env,omitempty"`
	Resources *Resources `json:"resources,omitempty"`
}

// Variable is the change to an entry of env.
type Variable struct {
	Name      string          `json:"name"`
	Value     *string         `json:"value,omitempty"`
	ValueFrom json.RawMessage `json:"valueFrom,omitempty"` // null removes one
	Directive string          `json:"$patch,omitempty"`
}

// Resources has quantities by the resource's name.
type Resources struct {
	Limits   map[string]string `json:"limits,omitempty"`
	Requests map[string]string `json:"requests,omitempty"`
}

// Add adds a container to a pod's spec, unless nothing in it changes.
func (s *Spec) Add(c Container, isInit bool) {
	switch {
	case c.Env == nil && c.Resources == nil:
	case isInit:
		s.InitContainers = append(s.InitContainers, c)
	default:
		s.Containers = append(s.Containers, c)
	}
}

// OfTemplate returns the patch for a workload's pod template.
func OfTemplate(kind string, pod Spec) Object {
	o := Object{Spec{Template: &Object{pod}}}
	if kind == "CronJob" {
		return Object{Spec{JobTemplate: &o}}
	}
	return o
}

// Target is an object, and the flags that point kubectl at its cluster.
type Target struct {
	Namespace, Kind, Name string
	Flags                 []string
}

// Patch returns the command that applies a patch.
func (t Target) Patch(o Object, flags ...string) string {
	body, _ := json.Marshal(o) // it holds only strings
	return t.Kubectl(slices.Concat([]string{"patch", strings.ToLower(t.Kind), t.Name}, flags, []string{"-p", string(body)})...)
}

// Kubectl returns a command for a POSIX shell that is safe to print.
func (t Target) Kubectl(args ...string) string {
	words := slices.Concat([]string{"kubectl", "-n", t.Namespace}, t.Flags, args)
	for i, word := range words {
		words[i] = cli.Printable(word)
	}
	return cli.ShellWords(words)
}
