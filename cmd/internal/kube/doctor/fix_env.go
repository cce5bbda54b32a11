package doctor

import (
	"maps"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/patch"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

// environment returns the patch for a container's env. It needs to change nothing
// else, because entries there take precedence over envFrom and the image.
func environment(f *Fix, written, live *kube.Container, change doctor.Change) (env []patch.Variable) {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(change.Set)), change.Unset) {
		value, set := change.Set[name]
		entries := entriesOf(written, name)
		// The webhook would merge its valueFrom into our entry, and a pod with both is invalid.
		if len(entries) == 0 && slices.ContainsFunc(entriesOf(live, name), func(v kube.Variable) bool { return v.ValueFrom }) {
			f.notef("a webhook gives the pod its %s, so no patch can: in that webhook's settings, %s", name, describeVariable(name, change))
			continue
		}
		remove := patch.Variable{Name: name, Directive: "delete"}
		if !set && len(entries) > 0 && !written.EnvFrom {
			env = append(env, remove)
			continue
		}
		// The old entry is removed first if merging would leave a valueFrom beside the
		// new value, or leave a second entry that overrides it.
		if len(entries) > 1 || len(entries) == 1 && entries[0].ValueFrom {
			env = append(env, remove)
		}
		env = append(env, patch.Variable{Name: name, Value: new(strings.ReplaceAll(value, "$", "$$"))})
		if len(entries) == 0 && len(entriesOf(live, name)) > 0 {
			f.notef("the running pod has %s but its template does not, so a webhook probably adds it: if the webhook overwrites this value, change it there", name)
		} else if !set {
			f.notef("this sets %s to empty, which counts as unset and hides any value from the image or from envFrom", name)
		}
	}
	return env
}

func entriesOf(c *kube.Container, name string) []kube.Variable {
	return slices.DeleteFunc(slices.Clone(c.Env), func(v kube.Variable) bool { return v.Name != name })
}

func describeVariable(name string, change doctor.Change) string {
	if value, set := change.Set[name]; set {
		return "set " + name + "=" + value
	}
	return "remove " + name
}
