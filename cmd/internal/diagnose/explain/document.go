package explain

import (
	"slices"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
)

// Document is the output of --json, and the text output is made from it too. A value
// that does not exist or is unknown is null.
type Document struct {
	Schema int         `json:"schema"`
	CPU    cpuLimit    `json:"cpu"`
	Memory memoryLimit `json:"memory"`
	CPUs   *int        `json:"cpus"`

	// values are what a program would start with under fitprocs.
	values
	ProcsWanted  *int   `json:"gomaxprocs_wanted"`
	ProcsReason  string `json:"gomaxprocs_reason"`
	MemWanted    *int64 `json:"gomemlimit_wanted"`
	MemoryReason string `json:"gomemlimit_reason"`
	// Live holds the values that were read from a running Go program.
	Live *values `json:"live"`

	Others   others   `json:"others"`
	Warnings []string `json:"warnings"`

	otherProcess, othersObeyVariable bool
}

type values struct {
	Procs            *int           `json:"gomaxprocs"`
	ProcsSetBy       fitprocs.Owner `json:"gomaxprocs_set_by"`
	MemLimit         *int64         `json:"gomemlimit"`
	MemSetBy         fitprocs.Owner `json:"gomemlimit_set_by"`
	GOGC             int            `json:"gogc"` // -1 for off
	GOGCSetBy        fitprocs.Owner `json:"gogc_set_by"`
	HeapBudget       *int64         `json:"heap_budget"`
	HeapBudgetReason string         `json:"heap_budget_reason"`
}

type cpuLimit struct {
	State   limits.State `json:"state"`
	Cores   *float64     `json:"cores"`
	Source  *string      `json:"source"`
	Request *float64     `json:"request"`
	Chain   []cpuLevel   `json:"chain"` // the process's own cgroup first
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
	State  limits.State  `json:"state"`
	Bytes  *int64        `json:"bytes"`
	Source *string       `json:"source"`
	Chain  []memoryLevel `json:"chain"`
}

type memoryLevel struct {
	Path       string `json:"path"`
	Dir        string `json:"dir"`
	Binding    bool   `json:"binding"`
	Max        *int64 `json:"max"`
	High       *int64 `json:"high"`
	Unreadable bool   `json:"unreadable"`
}

// others holds the GOMAXPROCS that Go and automaxprocs would choose, by their documented
// rules.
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

func plannedSetter(v inspect.Value) fitprocs.Owner {
	switch {
	case v.Owner.IsSetByTuner():
		return fitprocs.ByFitprocs
	case v.Owner.IsSetByUser():
		return fitprocs.ByEnvironment
	}
	return fitprocs.ByRuntime
}

func newDocument(s *inspect.Snapshot) *Document {
	l, p := &s.Limits, &s.Plan
	doc := &Document{
		Schema: cli.Schema,
		CPU: cpuLimit{
			State: l.CPU.State, Cores: unlessZero(l.CPU.Cores), Source: unlessZero(l.CPU.Source),
			Request: unlessZero(l.Request), Chain: []cpuLevel{},
		},
		Memory: memoryLimit{
			State: l.Memory.State, Bytes: onlyIf(l.Memory.State == limits.Limited, l.Memory.Bytes),
			Source: unlessZero(l.Memory.Source), Chain: []memoryLevel{},
		},
		CPUs: unlessZero(l.CPUs),
		values: values{
			Procs: unlessZero(int(p.Procs.AtLaunch)), ProcsSetBy: plannedSetter(p.Procs),
			MemLimit: onlyIf(p.Memory.AtLaunch != goruntime.NoMemoryLimit, p.Memory.AtLaunch), MemSetBy: plannedSetter(p.Memory),
			GOGC: int(p.GOGC.AtLaunch), GOGCSetBy: plannedSetter(p.GOGC), HeapBudget: unlessZero(p.HeapBudget), HeapBudgetReason: p.HeapBudgetReason,
		},
		ProcsWanted: unlessZero(int(p.Procs.Wanted)), ProcsReason: p.Procs.Reason,
		MemWanted: unlessZero(p.Memory.Wanted), MemoryReason: p.Memory.Reason,
		Warnings: append([]string{}, p.Warnings...),
	}
	for _, c := range l.CPUChain {
		doc.CPU.Chain = append(doc.CPU.Chain, cpuLevel{
			Path: c.Path, Dir: c.Dir, Binding: c.File == l.CPU.Source,
			Cores: unlessZero(c.Cores), PeriodMicros: unlessZero(c.Period.Microseconds()), BurstMicros: c.Burst.Microseconds(),
			Weight: unlessZero(c.Weight), Periods: c.Throttling.Periods, ThrottledPeriods: c.Throttling.ThrottledPeriods,
			ThrottledSeconds: c.Throttling.ThrottledTime.Seconds(), Unreadable: c.Unreadable,
		})
	}
	for _, c := range l.MemoryChain {
		doc.Memory.Chain = append(doc.Memory.Chain, memoryLevel{
			Path: c.Path, Dir: c.Dir, Binding: slices.Contains([]string{c.File, c.Dir + "/memory.high"}, l.Memory.Source),
			Max: onlyIf(c.Max >= 0, c.Max), High: onlyIf(c.High >= 0, c.High), Unreadable: c.Unreadable,
		})
	}

	// Go obeys the user's variable even where FITPROCS_OVERRIDE lets fitprocs replace it.
	if variable := p.Settings.GOMAXPROCS; variable.Set && !variable.FromExec {
		n := new(int(variable.Value))
		doc.Others, doc.othersObeyVariable = others{n, n, n}, true
	} else {
		doc.Others = others{doc.CPUs, unlessZero(goruntime.GoDefault(l.LeafQuota, l.CPUs)), doc.CPUs}
		if n := goruntime.Automaxprocs(l.LeafQuota); n > 0 {
			doc.Others.Automaxprocs = &n
		}
	}
	return doc
}

// addLive adds the values that the running program has, if all of them could be read.
func (doc *Document) addLive(s *inspect.Snapshot) {
	if s.Live == nil || s.Live.GOGC == nil {
		return
	}
	p := doctor.Describe(s)
	live := &values{
		Procs: &p.GOMAXPROCS.Value, ProcsSetBy: p.GOMAXPROCS.SetBy.Owner(), MemSetBy: fitprocs.ByRuntime,
		GOGC: p.GOGC.Value, GOGCSetBy: p.GOGC.SetBy.Owner(), HeapBudget: unlessZero(*p.HeapBudget), HeapBudgetReason: doc.HeapBudgetReason,
	}
	if p.GOMEMLIMIT != nil {
		live.MemLimit, live.MemSetBy = p.GOMEMLIMIT.Bytes, p.GOMEMLIMIT.SetBy.Owner()
	}
	if live.HeapBudget != nil {
		live.HeapBudgetReason = "set by the fitprocs library in the program"
	} else if doc.HeapBudget != nil {
		live.HeapBudgetReason = "the fitprocs library would use " + doc.HeapBudgetReason
	}
	doc.Live = live
}
