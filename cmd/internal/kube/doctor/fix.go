package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/patch"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

// fixTarget is what to fix.
type fixTarget struct {
	Workload *kube.Workload // if the pod has no workload, this names the pod
	Pod      *kube.Pod      // a running pod, which shows what webhooks and defaults add to the template
	Flags    []string       // flags that point kubectl at the same cluster
}

// Fix is a command, and what its user should know. Both are safe to print.
type Fix struct {
	Command string // empty if no command can help
	Notes   []string
}

// String gives one line for a POSIX shell, with the notes as a comment.
func (f Fix) String() string {
	if len(f.Notes) == 0 {
		return f.Command
	}
	return strings.TrimSpace(f.Command + "  # " + strings.Join(f.Notes, "; "))
}

func (f *Fix) notef(format string, args ...any) {
	f.Notes = append(f.Notes, cli.Printable(fmt.Sprintf(format, args...)))
}

// renderFixes gives a fix for each container's change. They can run in any order,
// because those that alter the pod's own limits agree on the values.
func renderFixes(t fixTarget, changes map[string]doctor.Change) map[string]Fix {
	podLimits := t.podLimits(changes)
	fixes := make(map[string]Fix, len(changes))
	for container, change := range changes {
		var f Fix
		if change.AltersVariables() || change.AltersLimit() {
			f = t.render(container, change, podLimits)
		}
		// A patched template replaces the pods by itself. A resize does not.
		patchesTemplate := f.Command != "" && t.Workload.Template != nil
		if change.Restart && !patchesTemplate {
			t.restart(&f)
		}
		if change.Code != "" {
			f.notef("change the program and rebuild it: %s", change.Code)
		}
		if change.Advice != "" {
			f.notef("%s", change.Advice)
		}
		fixes[container] = f
	}
	return fixes
}

func (t fixTarget) render(container string, change doctor.Change, podLimits limits) (f Fix) {
	w, live := t.Workload, t.Pod.Spec.Container(container)
	switch words := describeChange(change); {
	case t.Pod.Controller.GroupKind == kube.KindNode:
		f.notef("this is a static pod: in its manifest on the node %s, %s; the pod then restarts", t.Pod.Node, words)
	case w.GroupKind == kube.KindPod && live != nil && (!live.Init || live.Sidecar):
		return t.resize(live, change, podLimits)
	case w.GroupKind == kube.KindPod || w.GroupKind == kube.KindJob:
		f.notef("this %s cannot be changed: %s in its manifest, and create it again", w.Kind, words)
	case w.Template == nil:
		f.notef("in the pod template of %s %s, %s; the pods must restart", w.Kind, w.Name, words)
	case live == nil || w.Template.Container(container) == nil:
		f.notef("the container is not in the template of %s, so a webhook probably adds it: in that webhook's settings, %s; the pods must restart", w.Ref, words)
	default:
		return t.patchTemplate(live, change, podLimits)
	}
	return f
}

var rolloutNotes = map[kube.Rollout]string{
	kube.AtOnce:      "this restarts the pods",
	kube.Recreate:    "this is an outage: the Deployment's strategy is Recreate, so all its pods stop before any new one starts",
	kube.OnDelete:    "this takes effect in each pod only when you delete it",
	kube.OnResume:    "the pods restart when you resume the paused rollout",
	kube.Partitioned: "this restarts only the pods whose number is at or above the StatefulSet's partition",
	kube.NextRun:     "this takes effect from the CronJob's next run",
}

func (t fixTarget) patchTemplate(live *kube.Container, change doctor.Change, podLimits limits) (f Fix) {
	w := t.Workload
	written := w.Template.Container(live.Name)
	own, pod := t.resources(&f, live.Name, change, podLimits)
	env := environment(&f, written, live, change)
	if own == nil && pod == nil && env == nil {
		return f
	}
	f.Command = t.object().Patch(patch.OfTemplate(w.Kind, podSpec(written, env, own, pod)))
	f.Notes = slices.Concat(rolloutNotesOf(w), f.Notes)
	return f
}

// rolloutNotesOf says what a patch to the workload's template does. It is safe to print.
func rolloutNotesOf(w *kube.Workload) []string {
	f := Fix{Notes: []string{rolloutNotes[w.Rollout]}}
	if w.Controller != (kube.Ref{}) {
		f.notef("%s %s manages this workload and may undo this, so make the change there too", w.Controller.Kind, w.Controller.Name)
	}
	return f.Notes
}

func podSpec(c *kube.Container, env []patch.Variable, own, pod *patch.Resources) patch.Spec {
	s := patch.Spec{Resources: pod}
	s.Add(patch.Container{Name: c.Name, Env: env, Resources: own}, c.Init)
	return s
}

// resize fixes a pod that has no workload to create it again. Its limits can change in
// place, but its variables cannot.
func (t fixTarget) resize(live *kube.Container, change doctor.Change, podLimits limits) (f Fix) {
	if own, pod := t.resources(&f, live.Name, change, podLimits); own != nil || pod != nil {
		f.Command = t.object().Patch(patch.Object{Spec: podSpec(live, nil, own, pod)}, "--subresource", "resize")
		f.notef("this resizes the pod in place, which needs Kubernetes 1.33 or later, and restarts the container only if its resizePolicy says so")
	}
	if words := describeChange(doctor.Change{Set: change.Set, Unset: change.Unset}); words != "" {
		f.notef("a pod's variables cannot be changed: %s in its manifest, and create it again", words)
	}
	return f
}

// restart replaces the pods, since a restart of the container alone would keep
// variables that the admission policy has set.
func (t fixTarget) restart(f *Fix) {
	w := t.Workload
	if w.Rollout == kube.Recreate {
		f.notef("%s", rolloutNotes[w.Rollout])
	} else if w.Rollout != kube.AtOnce {
		f.notef("replace the pod with a new one; that gets the limits in the manifest, so make any resize there too")
		return
	}
	f.Command = t.object().Kubectl("rollout", "restart", strings.ToLower(w.Kind)+"/"+w.Name)
	f.notef("the new pods get the limits in the template, so make any resize there too")
}

func (t fixTarget) object() patch.Target {
	return patch.Target{Namespace: t.Workload.Namespace, Kind: t.Workload.Kind, Name: t.Workload.Name, Flags: t.Flags}
}

func describeChange(c doctor.Change) string {
	var steps []string
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(c.Set)), c.Unset) {
		steps = append(steps, describeVariable(name, c))
	}
	whose := "the"
	if c.OnParent {
		whose = "the pod's"
	}
	for _, r := range resourceKinds {
		if limit := r.wanted(c); limit > 0 {
			steps = append(steps, fmt.Sprintf("set %s %s limit to %s", whose, r.name, r.format(limit)))
		}
	}
	return strings.Join(steps, " and ")
}
