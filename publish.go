package fitprocs

import (
	"slices"
	"sync"

	"github.com/fitprocs/fitprocs/internal/apply"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/policy"
)

// statusCache holds the Status as of the last tick. It has its own lock, so that
// Tuner.Status never waits for a change of GOMAXPROCS.
type statusCache struct {
	mu       sync.Mutex
	status   Status
	throttle *cgroup.ThrottleMeter // nil if there is no CPU limit

	// The lock in Tuner.sys guards these fields.
	textInputs  textInputs
	meterInputs meterInputs
}

// textInputs is everything that the reasons and warnings in a Status depend on. They are
// rebuilt only when it changes, so that an ordinary tick allocates nothing.
type textInputs struct {
	decisions                     uint64
	procs, memory, gogc           policy.InForce
	budget                        int64
	ceiling                       policy.Ceiling
	adapting, cannotAdapt         bool
	narrow, wide                  int
	thrashing, stopped, published bool
}

// meterInputs is everything that a throttle meter depends on.
type meterInputs struct {
	path     string
	cgroup   cgroup.CPU
	hasQuota bool
}

// Status returns the current limits and settings, and the reasons for them. The
// settings' values and the throttling counts are read at the time of the call; the
// limits are those of the last poll. On a nil Tuner it returns the zero Status.
func (t *Tuner) Status() Status {
	if t == nil {
		return Status{}
	}
	t.statusCache.mu.Lock()
	defer t.statusCache.mu.Unlock()
	s := t.statusCache.status
	s.Warnings = slices.Clone(s.Warnings)
	s.Procs.Value, s.Memory.Value = int(t.sys.Procs.Runtime.Read()), t.sys.memory.Runtime.Read()
	s.GOGC.Value = int(t.sys.readGOGC())
	if s.Mode == ModeOnce {
		// This mode never polls, so check here for what a poll would have noticed.
		s.Procs.noticeProgram(t.statusCache.status.Procs.Value)
		s.Memory.noticeProgram(t.statusCache.status.Memory.Value)
		s.GOGC.noticeProgram(t.statusCache.status.GOGC.Value)
		s.Thrashing = policy.IsThrashing(t.sys.newHeapReader()(), s.Memory.Value)
	}
	s.Throttling = t.statusCache.readThrottling()
	return s
}

func (c *statusCache) readThrottling() Throttling {
	if c.throttle == nil {
		return Throttling{}
	}
	// A failed read repeats the last counts. Zeros would look like a counter reset.
	counts, _ := c.throttle.Read()
	return Throttling(counts)
}

// noticeProgram credits an unexpected value to the program, unless the Go runtime still
// owns the setting and may have updated it.
func (s *Setting[T]) noticeProgram(expected T) {
	if s.Value != expected && (s.SetBy != ByRuntime || s.Changes > 0) {
		s.SetBy = ByProgram
	}
}

// publish passes the Tuner's state on to Status, the log, OnChange and the record that
// fitprocs doctor reads.
func (t *Tuner) publish() {
	ts, c := t.state, &t.statusCache
	mark.Publish(ts.markRecord(t.stopped))
	c.mu.Lock()
	defer c.mu.Unlock()
	before, was := c.status, c.textInputs
	if c.textInputs = ts.textInputs(t.stopped); c.textInputs != was {
		c.status = ts.describe()
	}
	s := &c.status
	s.Procs.Value, s.Procs.Previous, s.Procs.Changes = int(ts.procs.Value()), int(ts.procs.Previous), ts.procs.Changes
	s.Memory.Value, s.Memory.Previous, s.Memory.Changes = ts.memory.Value(), ts.memory.Previous, ts.memory.Changes
	s.GOGC.Value, s.GOGC.Previous, s.GOGC.Changes = int(ts.gogc.Value()), int(ts.gogc.Previous), ts.gogc.Changes
	s.GOGC.Wanted, s.GOGC.SetBy = ts.heap.GOGC, ownerOf(ts.gogc.State())
	s.Adaptive, s.ReadErrors, s.Stopped = Adaptive(ts.adaptive.Totals), ts.readErrors, t.stopped
	c.updateMeter(ts)

	switch {
	case c.textInputs == was || t.stopped:
	case !was.published:
		t.notifier.logStart(ts, *s)
	default:
		now := *s
		now.Throttling = c.readThrottling()
		t.notifier.reportChange(ts, before, now)
	}
}

// updateMeter makes a new throttle meter if the set of cgroups with a CPU limit may have
// changed.
func (c *statusCache) updateMeter(ts *tunerState) {
	next := meterInputs{ts.reading.Path, ts.reading.Cgroup, ts.reading.CPU.State == limits.Limited}
	if next == c.meterInputs || ts.reading.Stale {
		return
	}
	if c.meterInputs = next; next.hasQuota {
		c.throttle = ts.sys.Reader.Process.ThrottleMeter(c.throttle)
	} else {
		c.throttle = nil
	}
}

func inForce(s *apply.Setting) policy.InForce {
	return policy.InForce{Value: s.Value(), State: s.State()}
}

func (ts *tunerState) textInputs(stopped bool) textInputs {
	in := textInputs{
		decisions: ts.decisions, procs: inForce(ts.procs), memory: inForce(ts.memory), ceiling: ts.ceiling(),
		adapting: ts.adaptive.Active, cannotAdapt: ts.adaptive.Err != nil, narrow: ts.adaptive.Narrow, wide: ts.adaptive.Wide,
		thrashing: ts.thrashing, stopped: stopped, published: true, budget: ts.budget.Value,
	}
	if ts.gogc.State().IsSetByUser() {
		in.gogc = inForce(ts.gogc) // changes for the heap budget do not alter the text
	}
	if in.adapting && in.procs.State.IsSetByTuner() {
		in.procs.Value = 0 // nor do adaptive mode's changes
	}
	return in
}
