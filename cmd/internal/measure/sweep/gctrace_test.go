package sweep

import (
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

const sample = "gc 7 @0.512s 2%: 0.026+0.39+0.010 ms clock, 0.21+0.88/0.52/0+0.84 ms cpu, 4->6->2 MB, 5 MB goal, 0 MB stacks, 0 MB globals, 8 P"

func TestParse(t *testing.T) {
	const µs = time.Microsecond
	heap := results.Heap{Bytes: 6 << 20, LiveBytes: 2 << 20}
	for line, want := range map[string]gcCycle{
		sample:                             {426 * µs, 36 * µs, heap},
		"half a log line" + sample:         {426 * µs, 36 * µs, heap},
		"gc 1 @12s 0%: 1+250+3 ms clock, ": {254000 * µs, 4000 * µs, results.Heap{}},
		"gc 1 @1s 0%: 1..2+1+1 ms clock":   {},
		"GC forced":                        {},
	} {
		if got, ok := parseGCTrace([]byte(line)); got != want || ok != (want != gcCycle{}) {
			t.Errorf("parseGCTrace(%q) = %v, %v; want %v", line, got, ok, want)
		}
	}
}

func TestSummary(t *testing.T) {
	stats := newGCStats()
	if gc := stats.Summary(); gc.Cycles != 0 || gc.CycleP50Ms != nil {
		t.Errorf("no cycles gave %+v", gc)
	}
	for _, n := range []time.Duration{3, 1, 2} {
		stats.Add(gcCycle{Length: n * 500 * time.Microsecond, Pause: n * 10 * time.Microsecond})
	}
	gc := stats.Summary()
	got := [...]float64{*gc.CycleP50Ms, *gc.CycleMaxMs, *gc.PauseP50Ms, *gc.PauseMaxMs, *gc.PauseTotalMs}
	if want := [...]float64{1, 1.5, 0.02, 0.03, 0.06}; gc.Cycles != 3 || got != want {
		t.Errorf("%d cycles with %v, want 3 with %v", gc.Cycles, got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, line []byte) {
		if c, _ := parseGCTrace(line); c.Pause < 0 || c.Pause > c.Length || c.Length > longestGC {
			t.Errorf("parseGCTrace(%q) = %v", line, c)
		}
	})
}
