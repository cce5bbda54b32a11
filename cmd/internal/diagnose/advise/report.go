// Package advise says what each Go container of a cluster should be given, from its
// history, and writes that as text, JSON, CSV, patches and a page.
package advise

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/patch"
)

// Report is the advice for a cluster.
type Report struct {
	Schema      int               `json:"schema"`
	Start       time.Time         `json:"start"`
	End         time.Time         `json:"end"`
	StepSeconds float64           `json:"step_seconds"`
	Workloads   []*Workload       `json:"workloads"` // faults first, and then the largest change
	Frees       Frees             `json:"frees"`     // in total
	Gone        int               `json:"gone"`      // Go containers that are left out, since they have no pod any more
	Missing     []history.Missing `json:"missing"`
	Warnings    []string          `json:"warnings"`
}

// Workload is one container of a workload.
type Workload struct {
	history.Workload
	Container string   `json:"container"`
	Pods      int      `json:"pods"` // that run now
	Now       Settings `json:"now"`
	Advice    Settings `json:"advice"`
	Use       Use      `json:"use"`
	Frees     Frees    `json:"frees"` // in all its pods
	// BudgetGain is nil unless a heap budget would pay.
	BudgetGain *BudgetGain `json:"heap_budget_gain"`
	Holdout    *Comparison `json:"holdout"`
	Findings   []Finding   `json:"findings"` // worst first
	// Patch is for the whole workload, and Command applies it. Notes go with either.
	Patch   *patch.Object `json:"patch"`
	Command string        `json:"command"`
	Notes   []string      `json:"notes"`

	isInit bool
	kills  int
	chart  timeline
}

// Settings are what a container is given. In what it has now, nil is none or unknown. In
// advice, nil leaves the setting as it is.
type Settings struct {
	CPURequest    *float64 `json:"cpu_request"`
	CPULimit      *float64 `json:"cpu_limit"`
	MemoryRequest *int64   `json:"memory_request_bytes"`
	MemoryLimit   *int64   `json:"memory_limit_bytes"`
	GOMAXPROCS    *int64   `json:"gomaxprocs"`
	GOMEMLIMIT    *int64   `json:"gomemlimit_bytes"`
}

// Use is what one replica has used. Amounts of memory are the highest of any replica. Each
// figure is nil if it is unknown.
type Use struct {
	WorkingSet *int64   `json:"working_set_bytes"`
	Live       *int64   `json:"live_bytes"`
	Garbage    *int64   `json:"garbage_bytes"` // usually, between two collections
	Outside    *int64   `json:"outside_bytes"` // of the working set, beyond what Go holds
	Allocation *int64   `json:"allocated_bytes_per_second"`
	CPU        *float64 `json:"cpu_p95"`
	PeakCPU    *float64 `json:"cpu_peak"`
}

// Frees is what advice takes off the requests. It is negative where that is a cost.
type Frees struct {
	CPUs  float64 `json:"cpus"`
	Bytes int64   `json:"memory_bytes"`
	// CollectorCPUs is the CPU that the smaller heap is expected to use in more collections.
	CollectorCPUs float64 `json:"extra_collector_cpus"`
}

// BudgetGain is doctor's estimate, with the memory limit under which it holds.
type BudgetGain struct {
	doctor.BudgetGain
	MemoryLimit int64 `json:"memory_limit_bytes"`
}

// Finding is doctor's, for a container's history.
type Finding struct {
	Code     string          `json:"code"`
	Severity doctor.Severity `json:"severity"`
	Message  string          `json:"message"`
	Fix      string          `json:"fix"` // the workload's command, or words

	isPatched bool // the advice is its fix
}

// Options are the choices that shape advice.
type Options struct {
	// MinHistory is the least history from which anything is cut.
	MinHistory time.Duration
	// KubectlFlags go into every command.
	KubectlFlags []string
}

// Advise turns a history into advice, without I/O.
func Advise(h *history.History, o Options) *Report {
	r := &Report{
		Schema: cli.Schema, Start: h.Start().UTC(), End: h.End.UTC(), StepSeconds: h.Step.Seconds(),
		Workloads: []*Workload{}, Gone: h.Gone, Missing: append([]history.Missing{}, h.Missing...), Warnings: append([]string{}, h.Warnings...),
	}
	for _, c := range h.Containers {
		r.Workloads = append(r.Workloads, adviseContainer(c, h.Grid, o.MinHistory))
	}
	slices.SortFunc(r.Workloads, mostPressingFirst)
	for _, w := range r.Workloads {
		r.Frees = Frees{toMilli(r.Frees.CPUs + w.Frees.CPUs), r.Frees.Bytes + w.Frees.Bytes, toMilli(r.Frees.CollectorCPUs + w.Frees.CollectorCPUs)}
	}
	addPatches(r.Workloads, o.KubectlFlags)
	return r
}

func (w *Workload) worst() doctor.Severity {
	if len(w.Findings) == 0 {
		return ""
	}
	return w.Findings[0].Severity
}

func (w *Workload) worth() doctor.Worth {
	return doctor.Worth{Kills: w.kills, CPUs: math.Abs(w.Frees.CPUs) + math.Abs(float64(w.Frees.Bytes))/bytesPerCPU}
}

func mostPressingFirst(a, b *Workload) int {
	return cmp.Or(
		doctor.MostWorthFirst(cmp.Or(a.worst(), doctor.Info), a.worth(), cmp.Or(b.worst(), doctor.Info), b.worth()),
		cmp.Compare(len(b.Findings), len(a.Findings)),
		cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Container, b.Container))
}
