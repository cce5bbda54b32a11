package advise

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/patch"
)

// patchable are the kinds whose pods follow a change to the template.
var patchable = []string{"Deployment", "StatefulSet", "DaemonSet", "CronJob"}

// addPatches gives the containers of each workload one patch, so that its pods restart once.
func addPatches(rows []*Workload, kubectlFlags []string) {
	pods := map[history.Workload]*patch.Spec{}
	for _, w := range rows {
		if pods[w.Workload] == nil {
			pods[w.Workload] = &patch.Spec{}
		}
		pods[w.Workload].Add(w.containerPatch(), w.isInit)
	}
	for _, w := range rows {
		switch {
		case w.Advice == Settings{}:
		case !slices.Contains(patchable, w.Kind):
			w.Notes = append(w.Notes, fmt.Sprintf("there is no patch for a %s: in its manifest, or in that of whatever makes it, %s", w.Kind, w.Advice.inWords()))
		default:
			w.Patch = new(patch.OfTemplate(w.Kind, *pods[w.Workload]))
			flags := kubectlFlags
			if w.Cluster != "" { // or it would go to whichever cluster is the current one
				flags = []string{"--context", w.Cluster}
			}
			w.Command = patch.Target{Namespace: w.Namespace, Kind: w.Kind, Name: w.Name, Flags: flags}.Patch(*w.Patch)
		}
		w.fillInFixes()
	}
}

// WithdrawPatch is for a workload that its patch turns out not to suit.
func (w *Workload) WithdrawPatch(why string) {
	w.Patch, w.Command = nil, ""
	w.Notes = append(w.Notes, why+": "+w.Advice.inWords())
	w.fillInFixes()
}

func (w *Workload) fillInFixes() {
	for i, f := range w.Findings {
		switch {
		case !f.isPatched:
		case w.Command != "":
			w.Findings[i].Fix = w.Command
		case w.Advice != Settings{}:
			w.Findings[i].Fix = w.Advice.inWords()
		default:
			w.Findings[i].Fix = "no setting can mend this; see the other findings"
		}
	}
}

func (w *Workload) containerPatch() patch.Container {
	c, advice := patch.Container{Name: w.Container}, w.Advice
	for _, v := range advice.variables() {
		// The template is not known, and an entry with both a value and a valueFrom is invalid.
		c.Env = append(c.Env, patch.Variable{Name: v[0], Value: &v[1], ValueFrom: json.RawMessage("null")})
	}
	r := &patch.Resources{Limits: map[string]string{}, Requests: map[string]string{}}
	addQuantities(r, "cpu", advice.CPULimit, advice.CPURequest, w.Now.CPURequest, cpuQuantity)
	addQuantities(r, "memory", advice.MemoryLimit, advice.MemoryRequest, w.Now.MemoryRequest, memoryQuantity)
	if len(r.Limits)+len(r.Requests) > 0 {
		c.Resources = r
	}
	return c
}

func addQuantities[T int64 | float64](r *patch.Resources, name string, limit, request, requestNow *T, format func(T) string) {
	if limit != nil {
		r.Limits[name] = format(*limit)
		if request == nil { // a template without a request would get the new limit for one
			request = requestNow
		}
	}
	if request != nil {
		r.Requests[name] = format(*request)
	}
}

func (s Settings) variables() (all [][2]string) {
	if s.GOMAXPROCS != nil {
		all = append(all, [2]string{"GOMAXPROCS", fmt.Sprint(*s.GOMAXPROCS)})
	}
	if s.GOMEMLIMIT != nil {
		all = append(all, [2]string{"GOMEMLIMIT", fmt.Sprint(*s.GOMEMLIMIT/mebibyte, "MiB")})
	}
	return all
}

func (s Settings) inWords() string {
	var steps []string
	for i, text := range s.texts()[:4] {
		if text != "" {
			steps = append(steps, "the "+settingNames[i]+" to "+text)
		}
	}
	for _, v := range s.variables() {
		steps = append(steps, v[0]+" to "+v[1])
	}
	return "set " + strings.Join(steps, ", ")
}

var settingNames = []string{"CPU request", "CPU limit", "memory request", "memory limit", "GOMAXPROCS", "GOMEMLIMIT"}

// texts returns the settings in the order of settingNames, with "" for nil.
func (s Settings) texts() []string {
	return []string{
		textOf(s.CPURequest, cpuQuantity), textOf(s.CPULimit, cpuQuantity), textOf(s.MemoryRequest, memoryQuantity), textOf(s.MemoryLimit, memoryQuantity),
		textOf(s.GOMAXPROCS, func(n int64) string { return fmt.Sprint(n) }), textOf(s.GOMEMLIMIT, sizeOf),
	}
}

func textOf[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

func sizeOf(bytes int64) string { return size(float64(bytes)) }
