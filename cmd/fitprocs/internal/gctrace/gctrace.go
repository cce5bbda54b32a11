// Package gctrace sums up the lines that a Go program prints under
// GODEBUG=gctrace=1.
package gctrace

import (
	"strconv"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/lazy"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

// A line reads "gc 7 @0.512s 2%: 0.026+0.39+0.010 ms clock, …". The three
// times are sweep termination (stopped), marking (concurrent) and mark
// termination (stopped). The program's own output may come before it.
var pattern = lazy.Regexp(`gc \d+ @[\d.]+s \d+%[^:]*: ([\d.]+)\+([\d.]+)\+([\d.]+) ms clock`)

const longest = time.Hour

// Cycle is one collection.
type Cycle struct{ Length, Pause time.Duration }

// Parse reads a line of the trace, and reports whether it was one.
func Parse(line []byte) (Cycle, bool) {
	match := pattern().FindSubmatch(line)
	if match == nil {
		return Cycle{}, false
	}
	var phases [3]time.Duration
	for i := range phases {
		ms, err := strconv.ParseFloat(string(match[i+1]), 64)
		if err != nil || ms > float64(longest.Milliseconds()/3) {
			return Cycle{}, false
		}
		phases[i] = time.Duration(ms*1000+0.5) * time.Microsecond
	}
	return Cycle{Length: phases[0] + phases[1] + phases[2], Pause: phases[0] + phases[2]}, true
}

// Tally gathers cycles in fixed memory. It is safe for concurrent use.
type Tally struct {
	mu              sync.Mutex
	lengths, pauses *hdr.Histogram
	paused          time.Duration
}

// NewTally returns an empty tally.
func NewTally() *Tally {
	return &Tally{lengths: hdr.New(1, longest.Microseconds(), 3), pauses: hdr.New(1, longest.Microseconds(), 3)}
}

// Add counts a cycle from [Parse].
func (t *Tally) Add(c Cycle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.lengths.RecordValue(c.Length.Microseconds()) // Parse keeps both in range
	_ = t.pauses.RecordValue(c.Pause.Microseconds())
	t.paused += c.Pause
}

// Summary returns the figures so far.
func (t *Tally) Summary() *results.GC {
	t.mu.Lock()
	defer t.mu.Unlock()
	gc := &results.GC{Cycles: int(t.lengths.TotalCount())}
	if gc.Cycles == 0 {
		return gc
	}
	ms := func(micros int64) *float64 { return new(float64(micros) / 1000) }
	gc.CycleP50Ms, gc.CycleMaxMs = ms(t.lengths.ValueAtPercentile(50)), ms(t.lengths.Max())
	gc.PauseP50Ms, gc.PauseMaxMs = ms(t.pauses.ValueAtPercentile(50)), ms(t.pauses.Max())
	gc.PauseTotalMs = ms(t.paused.Microseconds())
	return gc
}
