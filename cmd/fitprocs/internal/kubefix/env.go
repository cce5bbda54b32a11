package kubefix

import (
	"maps"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/fix"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/kube"
)

// environment patches a template's env, whose entries beat envFrom and the image.
func environment(f *Fix, written, live *kube.Container, change fix.Change) (patch []variable) {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(change.Set)), change.Unset) {
		value, set := change.Set[name]
		entries := entriesOf(written, name)
		remove := variable{Name: name, Directive: "delete"}
		if !set && len(entries) > 0 && !written.EnvFrom {
			patch = append(patch, remove)
			continue
		}
		// A merge would leave valueFrom beside the value, or a later entry above it.
		if len(entries) > 1 || len(entries) == 1 && entries[0].ValueFrom {
			patch = append(patch, remove)
		}
		patch = append(patch, variable{Name: name, Value: new(strings.ReplaceAll(value, "$", "$$"))})
		if len(entries) == 0 && len(entriesOf(live, name)) > 0 {
			f.notef("%s is in the pod but not in the template: if a webhook adds it regardless, change it there", name)
		} else if !set {
			f.notef("an empty %s counts as unset, and hides the one from the image or from envFrom", name)
		}
	}
	return patch
}

func entriesOf(c *kube.Container, name string) []kube.Variable {
	return slices.DeleteFunc(slices.Clone(c.Env), func(v kube.Variable) bool { return v.Name != name })
}
