package doctor

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// collecting uses one CPU, a fifth of it in the collector.
func collecting(memory memoryCase, liveMiB uint64) *inspect.Snapshot {
	s := memory.snapshot()
	heap := gobinary.Collector{Live: liveMiB << 20, Goal: 2 * liveMiB << 20, GoalOfGOGC: 2 * liveMiB << 20}
	s.Sample.Cores, s.Sample.Collector = 1, &inspect.CollectorSample{Before: heap, After: heap}
	s.Sample.Collector.After.Cycles, s.Sample.Collector.After.CPU = 50, 200*time.Millisecond
	return s
}

func TestWhatAHeapBudgetIsWorth(t *testing.T) {
	small := memoryCase{max: 1000, soft: 900, held: 30}
	for name, c := range map[string]struct {
		memory memoryCase
		live   uint64
		alter  func(*inspect.Snapshot)
		gain   float64
		change string // or "" for no finding
	}{
		"a small heap":       {small, 10, nil, 0.527, "map[GOGC:400]"},
		"one thread":         {small, 10, func(s *inspect.Snapshot) { s.Live.Procs = 1 }, 0.291, "map[GOGC:400]"},
		"no GOMEMLIMIT":      {memoryCase{max: 1000, held: 30}, 10, nil, 0.527, "map[GOGC:400 GOMEMLIMIT:900MiB]"},
		"a large heap":       {memoryCase{max: 1000, soft: 900, held: 600}, 300, nil, 0.145, "map[GOGC:125]"},
		"a higher peak":      {small, 10, func(s *inspect.Snapshot) { s.History.Peak = 120 << 20 }, 0.527, "map[GOGC:200]"},
		"a far higher peak":  {small, 10, func(s *inspect.Snapshot) { s.History.Peak = 800 << 20 }, 0.527, "map[]add " + BudgetImport},
		"the library":        {small, 10, func(s *inspect.Snapshot) { s.Live.Mark.Flags = mark.Follows }, 0.527, "map[FITPROCS_HEAP_BUDGET:on]"},
		"turned off":         {small, 10, func(s *inspect.Snapshot) { s.Env["FITPROCS_HEAP_BUDGET"] = "off" }, 0.527, ""},
		"killed":             {small, 10, func(s *inspect.Snapshot) { s.History.Kills.Count = 1 }, 0.527, ""},
		"it has a budget":    {small, 10, func(s *inspect.Snapshot) { s.Live.Mark.HeapBudgetKiB = 1 << 10 }, 0, ""},
		"a GOGC of its own":  {small, 10, func(s *inspect.Snapshot) { *s.Live.GOGC, s.Env["GOGC"] = 50, "50" }, 0, ""},
		"no memory limit":    {memoryCase{held: 30}, 10, nil, 0, ""},
		"full to GOMEMLIMIT": {memoryCase{max: 1000, soft: 900, held: 900}, 450, nil, 0, ""},
	} {
		s := collecting(c.memory, c.live)
		if c.alter != nil {
			c.alter(s)
		}
		p, change := diagnose(s)[0], ""
		for _, f := range p.Findings {
			if f.Code != "no-heap-budget" {
				continue
			}
			change = fmt.Sprint(f.Change.Set, f.Change.Code)
			if f.Worth.CPUs <= 0 || f.Worth.CPUs > p.BudgetGain.CPUShare || f.Worth.ExtraBytes > 100<<20 {
				t.Errorf("%s: worth %+v", name, f.Worth)
			}
		}
		if math.Abs(p.BudgetGain.CPUShare-c.gain) > 0.001 || change != c.change {
			t.Errorf("%s: got %+v and %q, want %v and %q", name, p.BudgetGain, change, c.gain, c.change)
		}
	}
	if p := diagnose(small.snapshot())[0]; p.BudgetGain != nil {
		t.Errorf("with no collector: %+v", p.BudgetGain)
	}
}
