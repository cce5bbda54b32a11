package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// sampleParts keeps a long run's samples few: each spans at least one part in that many of
// the time so far.
const sampleParts = 50

// A memoryWatch fills in a memory run while it is under way. A nil one does nothing.
type memoryWatch struct {
	analysis.MemoryStep

	mu  sync.Mutex
	run results.MemoryRun
	// live is that of the last collection, and least the lowest since the last sample.
	live  int64
	least *int64
}

func newMemoryWatch(step *analysis.MemoryStep) *memoryWatch {
	if step == nil {
		return nil
	}
	return &memoryWatch{MemoryStep: *step, run: results.MemoryRun{Purpose: step.Purpose, Block: step.Block}}
}

func (w *memoryWatch) addCycle(heap results.Heap) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	most := cmp.Or(w.run.Heap, &heap)
	w.run.Heap = &results.Heap{Bytes: max(most.Bytes, heap.Bytes), LiveBytes: max(most.LiveBytes, heap.LiveBytes)}
	w.live, w.least = heap.LiveBytes, new(min(*cmp.Or(w.least, &heap.LiveBytes), heap.LiveBytes))
}

func (w *memoryWatch) addUsage(u testbed.Usage) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	samples, use := w.run.Samples, u.Program.InUse
	sample := results.MemorySample{AtS: u.At.Seconds(), HeldBytes: use.Held, MappedBytes: use.Mapped, LiveBytes: *cmp.Or(w.least, &w.live)}
	if n := len(samples); n >= 2 && samples[n-1].AtS-samples[n-2].AtS < sample.AtS/sampleParts {
		samples, sample = samples[:n-1], results.Highest([]results.MemorySample{samples[n-1], sample})
	}
	samples = append(samples, sample)
	w.run.Samples, w.least = samples, nil
	// A process that has ended no longer shows how much of the last peak was its own.
	if own := u.Program.PeakOwn; own > 0 {
		w.run.OutsideBytes = max(w.run.OutsideBytes, use.Held-own)
	}
}

func (w *memoryWatch) soFar() results.MemoryRun {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.run
}

func (w *memoryWatch) label() string {
	if w.Block.MemoryBytes == 0 {
		return "memory, with no limit"
	}
	return fmt.Sprint("memory, under a limit of ", quantity.FormatBytes(w.Block.MemoryBytes))
}

// launchOf returns a candidate's launch with the settings of a block in place of its own.
func (s *session) launchOf(candidate int, b results.Block) testbed.Launch {
	l := s.launches[candidate]
	l.Env, l.TraceGC = slices.Concat(s.SecretEnv, s.Env), true
	// The block was made from the saved plan, which has no secrets.
	saved, typed := s.results.Plan.Candidates[candidate].Environment(), s.Candidates[candidate].Environment()
	for _, entry := range b.Env {
		if i := slices.Index(saved, entry); i >= 0 {
			entry = typed[i]
		}
		l.Env = append(l.Env, entry)
	}
	l.Limits = testbed.Limits{CPUs: b.CPULimit, Period: l.Period, Memory: b.MemoryBytes, CountMemory: true}
	if b.CPULimit == 0 {
		l.CPURequest = b.CPURequest
	}
	if !slices.Contains(b.Env, fmt.Sprint("GOMAXPROCS=", l.Procs)) {
		l.Procs = 0
	}
	return l
}

// usage reads a program's counters. Each reading has the memory since the one before, so
// a watch must get them all.
func (t trial) usage(ctx context.Context, program testbed.Instance) (testbed.Usage, error) {
	u, err := program.Usage(ctx)
	if err == nil {
		t.memory.addUsage(u)
	}
	return u, err
}
