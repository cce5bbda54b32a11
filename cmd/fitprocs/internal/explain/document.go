package explain

import (
	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/internal/cgroup"
	"github.com/fitprocs/fitprocs/internal/gorules"
)

// document is the output of --json, and all that the text is made from.
// What does not exist or is not known is null.
type document struct {
	Schema int         `json:"schema"`
	CPU    cpuLimit    `json:"cpu"`
	Memory memoryLimit `json:"memory"`
	CPUs   *int        `json:"cpus"`

	Procs        *int           `json:"gomaxprocs"`
	ProcsSetBy   fitprocs.Owner `json:"gomaxprocs_set_by"`
	ProcsWanted  *int           `json:"gomaxprocs_wanted"`
	ProcsReason  string         `json:"gomaxprocs_reason"`
	MemLimit     *int64         `json:"gomemlimit"`
	MemSetBy     fitprocs.Owner `json:"gomemlimit_set_by"`
	MemWanted    *int64         `json:"gomemlimit_wanted"`
	MemoryReason string         `json:"gomemlimit_reason"`

	GOGC             int            `json:"gogc"` // -1 for off
	GOGCSetBy        fitprocs.Owner `json:"gogc_set_by"`
	HeapBudget       *int64         `json:"heap_budget"`
	HeapBudgetReason string         `json:"heap_budget_reason"`

	Others   others   `json:"others"`
	Warnings []string `json:"warnings"`
}

type cpuLimit struct {
	State   fitprocs.State `json:"state"`
	Cores   *float64       `json:"cores"`
	Source  *string        `json:"source"`
	Request *float64       `json:"request"`
	Chain   []cpuLevel     `json:"chain"` // the process's own cgroup first
}

type cpuLevel struct {
	Path             string   `json:"path"`
	Dir              string   `json:"dir"`
	Binding          bool     `json:"binding"`
	Cores            *float64 `json:"cores"`
	PeriodMicros     *int64   `json:"period_us"`
	BurstMicros      int64    `json:"burst_us"`
	Weight           *int64   `json:"weight"`
	Periods          int64    `json:"periods"`
	ThrottledPeriods int64    `json:"throttled_periods"`
	ThrottledSeconds float64  `json:"throttled_seconds"`
	Unreadable       bool     `json:"unreadable"`
}

type memoryLimit struct {
	State  fitprocs.State `json:"state"`
	Bytes  *int64         `json:"bytes"`
	Source *string        `json:"source"`
	Chain  []memoryLevel  `json:"chain"`
}

type memoryLevel struct {
	Path       string `json:"path"`
	Dir        string `json:"dir"`
	Binding    bool   `json:"binding"`
	Max        *int64 `json:"max"`
	High       *int64 `json:"high"`
	Unreadable bool   `json:"unreadable"`
}

// others is the GOMAXPROCS that each would choose by its documented rule.
type others struct {
	OldGo        *int `json:"go_1_24"`
	NewGo        *int `json:"go_1_25"`
	Automaxprocs *int `json:"automaxprocs"`
}

func unlessZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func onlyIf[T any](exists bool, v T) *T {
	if !exists {
		return nil
	}
	return &v
}

func newDocument(s fitprocs.Status, process *cgroup.Process) document {
	limits := s.Limits
	doc := document{
		Schema: cli.Schema,
		CPU: cpuLimit{
			State: limits.CPU.State, Cores: unlessZero(limits.CPU.Cores), Source: unlessZero(limits.CPU.Source),
			Request: unlessZero(limits.CPURequest), Chain: []cpuLevel{},
		},
		Memory: memoryLimit{
			State: limits.Memory.State, Bytes: onlyIf(limits.Memory.State == fitprocs.Limited, limits.Memory.Bytes),
			Source: unlessZero(limits.Memory.Source), Chain: []memoryLevel{},
		},
		CPUs:  unlessZero(limits.CPUs),
		Procs: unlessZero(s.Procs.Value), ProcsSetBy: s.Procs.SetBy, ProcsWanted: unlessZero(s.Procs.Wanted), ProcsReason: s.Procs.Reason,
		MemLimit: onlyIf(s.Memory.Value != gorules.NoMemoryLimit, s.Memory.Value),
		MemSetBy: s.Memory.SetBy, MemWanted: unlessZero(s.Memory.Wanted), MemoryReason: s.Memory.Reason,
		GOGC: s.GOGC.Value, GOGCSetBy: s.GOGC.SetBy, HeapBudget: unlessZero(s.HeapBudget), HeapBudgetReason: s.GOGC.Reason,
		Warnings: append([]string{}, s.Warnings...),
	}

	// The reasons for any errors here are among the warnings already.
	cpu, _ := process.CPU()
	for i, l := range process.CPULevels() {
		doc.CPU.Chain = append(doc.CPU.Chain, cpuLevel{
			Path: l.Path, Dir: l.Dir, Binding: cpu.Source != "" && cpu.Source == limits.CPU.Source && i == cpu.Level,
			Cores: unlessZero(l.Cores), PeriodMicros: unlessZero(l.Period.Microseconds()), BurstMicros: l.Burst.Microseconds(),
			Weight: unlessZero(l.Weight), Periods: l.Periods, ThrottledPeriods: l.ThrottledPeriods,
			ThrottledSeconds: l.ThrottledTime.Seconds(), Unreadable: l.Err != nil,
		})
	}
	memory, _ := process.Memory()
	for i, l := range process.MemoryLevels() {
		doc.Memory.Chain = append(doc.Memory.Chain, memoryLevel{
			Path: l.Path, Dir: l.Dir, Binding: memory.Source != "" && memory.Source == limits.Memory.Source && i == memory.Level,
			Max: onlyIf(l.Max >= 0, l.Max), High: onlyIf(l.High >= 0, l.High), Unreadable: l.Err != nil,
		})
	}

	if s.Procs.SetBy == fitprocs.ByEnvironment {
		doc.Others = others{doc.Procs, doc.Procs, doc.Procs}
	} else {
		doc.Others = others{doc.CPUs, unlessZero(gorules.GoDefault(cpu.Leaf, limits.CPUs)), doc.CPUs}
		if n := gorules.Automaxprocs(cpu.Leaf); n > 0 {
			doc.Others.Automaxprocs = &n
		}
	}
	return doc
}
