package sweep

import (
	"regexp"
	"strconv"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// A line reads "gc 7 @0.512s 2%: 0.026+0.39+0.010 ms clock, …". The three
// times are sweep termination (stopped), marking (concurrent) and mark
// termination (stopped). Later, "7->8->3 MB" is the heap at the start and the end, and the part
// of it that is live. The program's own output may come before the line.
var gcTraceLine = regexp.MustCompile(`gc \d+ @[\d.]+s \d+%[^:]*: ([\d.]+)\+([\d.]+)\+([\d.]+) ms clock(?:.* \d+->(\d{1,9})->(\d{1,9}) MB)?`)

const longestGC = time.Hour

// gcCycle is one garbage collection.
type gcCycle struct {
	Length, Pause time.Duration
	Heap          results.Heap
}

// parseGCTrace reads a line of the trace, and reports whether it was one.
func parseGCTrace(line []byte) (gcCycle, bool) {
	match := gcTraceLine.FindSubmatch(line)
	if match == nil {
		return gcCycle{}, false
	}
	var phases [3]time.Duration
	for i := range phases {
		ms, err := strconv.ParseFloat(string(match[i+1]), 64)
		if err != nil || ms > float64(longestGC.Milliseconds()/3) {
			return gcCycle{}, false
		}
		phases[i] = time.Duration(ms*1000+0.5) * time.Microsecond
	}
	heap, _ := strconv.ParseInt(string(match[4]), 10, 64)
	live, _ := strconv.ParseInt(string(match[5]), 10, 64)
	return gcCycle{phases[0] + phases[1] + phases[2], phases[0] + phases[2], results.Heap{Bytes: heap << 20, LiveBytes: live << 20}}, true
}

// gcStats gathers cycles in fixed memory. It is safe for concurrent use.
type gcStats struct {
	mu              sync.Mutex
	lengths, pauses *hdr.Histogram
	paused          time.Duration
}

// newGCStats returns stats with no cycles.
func newGCStats() *gcStats {
	return &gcStats{lengths: hdr.New(1, longestGC.Microseconds(), 3), pauses: hdr.New(1, longestGC.Microseconds(), 3)}
}

// Add counts a cycle from [parseGCTrace].
func (s *gcStats) Add(c gcCycle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.lengths.RecordValue(c.Length.Microseconds()) // parseGCTrace keeps both in range
	_ = s.pauses.RecordValue(c.Pause.Microseconds())
	s.paused += c.Pause
}

// Summary returns the figures so far.
func (s *gcStats) Summary() *results.GC {
	s.mu.Lock()
	defer s.mu.Unlock()
	gc := &results.GC{Cycles: int(s.lengths.TotalCount())}
	if gc.Cycles == 0 {
		return gc
	}
	ms := func(micros int64) *float64 { return new(float64(micros) / 1000) }
	gc.CycleP50Ms, gc.CycleMaxMs = ms(s.lengths.ValueAtPercentile(50)), ms(s.lengths.Max())
	gc.PauseP50Ms, gc.PauseMaxMs = ms(s.pauses.ValueAtPercentile(50)), ms(s.pauses.Max())
	gc.PauseTotalMs = ms(s.paused.Microseconds())
	return gc
}
