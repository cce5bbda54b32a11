// Package doctor finds Go processes that do not fit their limits.
//
// Package inspect reads the processes, and the rules here work only on its snapshots. A
// new finding is a function in a findings_ file, and an entry in the lists in diagnose.go.
package doctor

import (
	"cmp"
	"slices"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/limits"
)

// Report is the result of one scan. Every string in it is safe to print.
type Report struct {
	Schema    int        `json:"schema"`
	Processes []*Process `json:"processes"` // worst first
	// Unreadable counts the processes that could not be read, and so may be Go
	// programs that the report lacks.
	Unreadable int      `json:"unreadable"`
	Warnings   []string `json:"warnings"`
	Worth      Worth    `json:"worth,omitzero"` // of all the fixes together

	containers []*container // worst first
}

// Process is one row of a report. What could not be learnt is nil or empty,
// and a note says why.
type Process struct {
	PID     int    `json:"pid"`
	Program string `json:"program"`
	Owner
	GoVersion  string            `json:"go_version,omitempty"`
	CPU        CPULimit          `json:"cpu"`
	Memory     MemoryLimit       `json:"memory"`
	CPUs       int               `json:"cpus"` // usable ones
	GOMAXPROCS *Procs            `json:"gomaxprocs"`
	GOMEMLIMIT *SoftLimit        `json:"gomemlimit"`
	GOGC       *GCPercent        `json:"gogc"`
	HeapBudget *int64            `json:"heap_budget_bytes"` // 0 for none
	Collector  *Collector        `json:"collector"`
	BudgetGain *BudgetGain       `json:"heap_budget_gain"`
	History    *History          `json:"history"`
	Threads    int               `json:"threads"`
	RSS        int64             `json:"rss_bytes"`
	Sample     *Sample           `json:"sample"`
	Env        map[string]string `json:"env,omitempty"`
	Findings   []Finding         `json:"findings"`
	Notes      []string          `json:"notes"`

	missing bool // there is no such PID
}

// Missing reports whether there was no process with that PID.
func (p *Process) Missing() bool { return p.missing }

// Assessed reports whether enough was known to look for findings.
func (p *Process) Assessed() bool { return p.GOMAXPROCS != nil && p.CPU.State != limits.Unknown }

// Owner is the container, pod or service that a process belongs to.
type Owner = inspect.Owner

// CPULimit is the CPU limit that applies to a process.
type CPULimit struct {
	State    limits.State `json:"state"`
	Cores    float64      `json:"cores,omitempty"`
	Source   string       `json:"source,omitempty"`
	OnParent bool         `json:"on_parent,omitempty"`
}

// MemoryLimit is the limit at which the kernel kills a process, or the one that
// its settings state.
type MemoryLimit struct {
	State  limits.State `json:"state"`
	Bytes  int64        `json:"bytes,omitempty"`
	Source string       `json:"source,omitempty"`

	HighBytes int64 `json:"high_bytes,omitempty"` // memory.high, which only slows it down
	NodeBytes int64 `json:"node_bytes,omitempty"` // for all of a node's pods together
}

// How says where a value comes from.
type How string

// A value is measured only if it was read from the process's memory.
const (
	Measured How = "measured"
	Inferred How = "inferred"
)

// Setter names what gave a setting its value.
type Setter string

// The setters.
const (
	ByGo           Setter = "go"        // the runtime's default, which reads the CPU limit of the process's own cgroup
	ByCPUCount     Setter = "cpu-count" // the runtime's older default, which ignores CPU limits
	ByEnv          Setter = "env"
	ByProgram      Setter = "program"
	ByAutomaxprocs Setter = "automaxprocs"
	ByAutomemlimit Setter = "automemlimit"
	ByFitprocs     Setter = "fitprocs"
	ByExec         Setter = "fitprocs-exec"
	ByUnknown      Setter = "unknown" // the environment could not be read, so it was either that or the program
)

// Owner returns the library's coarser name for s.
func (s Setter) Owner() fitprocs.Owner {
	switch s {
	case ByGo, ByCPUCount:
		return fitprocs.ByRuntime
	case ByEnv:
		return fitprocs.ByEnvironment
	case ByFitprocs, ByExec:
		return fitprocs.ByFitprocs
	}
	return fitprocs.ByProgram
}

// Procs is a process's GOMAXPROCS.
type Procs struct {
	Value int    `json:"value"`
	How   How    `json:"how"`
	SetBy Setter `json:"set_by"`
	Fit   int    `json:"fit,omitempty"` // what fitprocs would choose by default
}

// SoftLimit is a process's GOMEMLIMIT.
type SoftLimit struct {
	Bytes *int64 `json:"value"` // nil for none
	How   How    `json:"how"`
	SetBy Setter `json:"set_by"`
}

// GCPercent is a process's GOGC. It is never inferred.
type GCPercent struct {
	Value int    `json:"value"` // -1 for off
	SetBy Setter `json:"set_by"`
}

// Sample is what happened while the scan watched.
type Sample struct {
	Seconds    float64     `json:"seconds"`
	Cores      float64     `json:"cpu_cores"`
	Waiting    *float64    `json:"waiting,omitempty"`         // seconds a second that its threads were ready to run and did not
	GroupCores *float64    `json:"group_cpu_cores,omitempty"` // all the processes under the same CPU limit
	Throttling *Throttling `json:"throttling,omitempty"`
}

// Collector is what the garbage collector did while the scan watched.
type Collector struct {
	CPUShare        float64 `json:"cpu_share"` // of the process's CPU time
	LiveBytes       int64   `json:"live_bytes"`
	CyclesPerSecond float64 `json:"cycles_per_second"`
}

// BudgetGain is an estimate of what the default heap budget would do for a process.
type BudgetGain struct {
	CPUShare   float64 `json:"cpu_share"` // of its CPU time, saved
	ExtraBytes int64   `json:"extra_bytes"`
}

// History is what happened before the scan.
type History struct {
	Seconds    float64     `json:"seconds"` // since the process started
	PeakBytes  int64       `json:"peak_bytes"`
	Kills      int         `json:"oom_kills"` // that are still on record
	Restarts   int         `json:"restarts"`
	Throttling *Throttling `json:"throttling,omitempty"`
}

// Throttling counts periods of the cgroup whose quota runs out first.
type Throttling struct {
	Periods   int64 `json:"periods"` // in which it ran
	Throttled int64 `json:"throttled_periods"`
}

// Ratio is the share of periods in which the quota ran out.
func (t *Throttling) Ratio() float64 { return min(1, float64(t.Throttled)/float64(max(1, t.Periods))) }

// Throttling returns nil for a process without a CPU limit or a sample.
func (p *Process) Throttling() *Throttling {
	if p.Sample == nil {
		return nil
	}
	return p.Sample.Throttling
}

// Severity says how much a finding matters.
type Severity string

// The severities.
const (
	Info    Severity = "info"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Rank orders severities from 1 for [Info] upwards. It is 0 for any other text.
func (s Severity) Rank() int { return slices.Index([]Severity{Info, Warning, Error}, s) + 1 }

// Finding is one thing that is wrong with a process.
type Finding struct {
	Code     string   `json:"code"`
	Severity Severity `json:"severity"`
	Cause    string   `json:"cause,omitempty"` // only for the code "throttled"
	Summary  string   `json:"summary"`         // what is wrong
	Message  string   `json:"message"`         // what is wrong, and why it matters
	Fix      string   `json:"fix"`             // Change, as a line to paste

	Worth  Worth  `json:"worth,omitzero"`
	Change Change `json:"change"`
}

// Worst returns the highest severity among p's findings, or "".
func (p *Process) Worst() Severity {
	if len(p.Findings) == 0 {
		return ""
	}
	return p.Findings[0].Severity
}

// CountAtLeast counts the processes that have a finding of that severity or worse.
func (r *Report) CountAtLeast(s Severity) int {
	n := 0
	for _, p := range r.Processes {
		if p.Worst().Rank() >= s.Rank() {
			n++
		}
	}
	return n
}

func worstFirst(a, b *Process) int {
	throttling := func(p *Process) float64 {
		if t := p.Throttling(); t != nil {
			return t.Ratio()
		}
		return 0
	}
	return cmp.Or(
		MostWorthFirst(a.Worst(), WorthOf(a.Findings), b.Worst(), WorthOf(b.Findings)),
		cmp.Compare(throttling(b), throttling(a)),
		cmp.Compare(len(b.Findings), len(a.Findings)),
		cmp.Compare(a.PID, b.PID))
}
