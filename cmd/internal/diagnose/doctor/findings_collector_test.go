package doctor

import (
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

func TestThrashingIsMeasured(t *testing.T) {
	heap := func(cycles uint32, live, goal uint64) gobinary.Collector {
		return gobinary.Collector{Cycles: cycles, CPU: time.Duration(cycles) * 10 * time.Millisecond, Live: live << 20, Goal: goal << 20, GoalOfGOGC: 2 * live << 20}
	}
	running := heap(5, 860, 870)
	running.IsRunning = true
	full := memoryCase{max: 1000, soft: 900, held: 880}
	for name, c := range map[string]struct {
		memory        memoryCase
		before, after gobinary.Collector
		want          string
	}{
		"at the limit":                 {full, heap(5, 860, 870), heap(35, 860, 870), "warning:gc-thrashing"},
		"a live heap that jitters":     {full, heap(5, 850, 960), heap(35, 970, 850), "warning:gc-thrashing"},
		"one long collection":          {full, running, running, "warning:gc-thrashing"},
		"full, but idle":               {full, heap(5, 860, 870), heap(5, 860, 870), ""},
		"full of garbage":              {full, heap(5, 500, 870), heap(35, 500, 870), ""},
		"growing":                      {memoryCase{max: 1000, soft: 900, held: 400}, heap(5, 50, 50), heap(8, 400, 400), ""},
		"growing for the whole sample": {memoryCase{max: 5000, soft: 4500, held: 900}, running, running, ""},
		"C memory on top":              {memoryCase{max: 1000, soft: 100, held: 400}, heap(5, 20, 40), heap(35, 20, 40), ""},
		"a GOMEMLIMIT too low":         {memoryCase{max: 1000, soft: 100, held: 105}, heap(5, 98, 98), heap(35, 98, 98), "warning:gc-thrashing"},
	} {
		s := c.memory.snapshot()
		s.Sample.Cores, s.Sample.Collector = 0.5, &inspect.CollectorSample{Before: c.before, After: c.after}
		p := diagnose(s)[0]
		if got := summary(p); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if name != "at the limit" || len(p.Findings) == 0 {
			continue
		}
		if want := (Collector{CPUShare: 0.6, LiveBytes: 860 << 20, CyclesPerSecond: 30}); *p.Collector != want {
			t.Errorf("got %+v, want %+v", *p.Collector, want)
		}
		if change := p.Findings[0].Change; change.MemoryLimit < 1300<<20 {
			t.Errorf("the fix leaves the heap no room: %+v", change)
		}
	}
}

func TestTheFixForThrashingRaisesOnlyWhatItMust(t *testing.T) {
	for name, c := range map[string]struct {
		memory      memoryCase
		live        uint64
		raisesLimit bool
	}{
		"GOMEMLIMIT alone is too low": {memoryCase{max: 1024, soft: 700, held: 700}, 660, false},
		"the heap was never touched":  {memoryCase{max: 1024, soft: 921, held: 60}, 880, true},
	} {
		s, heap := c.memory.snapshot(), gobinary.Collector{Live: c.live << 20, Goal: c.live << 20, GoalOfGOGC: c.live << 21, IsRunning: true}
		s.Sample.Collector = &inspect.CollectorSample{Before: heap, After: heap}
		change := diagnose(s)[0].Findings[0].Change
		if soft, _ := goruntime.ParseGOMEMLIMIT(change.Set["GOMEMLIMIT"]); soft < int64(c.live<<20)*5/4 || change.MemoryLimit > 0 != c.raisesLimit {
			t.Errorf("%s: %+v", name, change)
		}
	}
}

func TestWaitingDoesNotInflateTheCollectorsShare(t *testing.T) {
	s := collecting(memoryCase{}, 10)
	s.Sample.Cores, s.Sample.Waiting = 0.25, new(0.75)
	if share := diagnose(s)[0].Collector.CPUShare; share != 0.2 {
		t.Errorf("got %v", share)
	}
}
