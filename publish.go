package fitprocs

import (
	"slices"
	"sync"

	"github.com/fitprocs/fitprocs/internal/guard"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// statusCache holds the Status as of the last tick. It has its own lock, so that
// Tuner.Status does not wait for a tick.
type statusCache struct {
	mu       sync.Mutex
	status   Status
	throttle *cgroup.ThrottleMeter // nil if there is no CPU limit

	// The lock in Tuner.sys guards these fields.
	described, reported facts
	lastReport          Status
	meterInputs         meterInputs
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
	if err := guard.Run(func() { t.readCurrent(&s) }); err != nil {
		s.Warnings = append(s.Warnings, "this status is out of date, because of "+err.Error())
	}
	return s
}

func (t *Tuner) readCurrent(s *Status) {
	last := *s
	s.Procs.Value, s.Memory.Value = int(t.sys.Procs.Access.Read()), t.sys.memory.Access.Read()
	s.GOGC.Value, s.NetworkPolls = int(t.sys.readGOGC()), t.sys.networkPolls()
	if s.Mode == ModeOnce {
		// This mode never polls, so check here for what a poll would have noticed.
		s.Procs.noticeProgram(last.Procs.Value)
		s.Memory.noticeProgram(last.Memory.Value)
		s.GOGC.noticeProgram(last.GOGC.Value)
		s.Thrashing = t.sys.readHeap().IsThrashing(s.Memory.Value)
	}
	s.Throttling = t.statusCache.readThrottling()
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
	procs, memory, gogc := ts.reports()
	now := ts.facts(procs.InForce, memory.InForce, gogc.InForce)
	c.mu.Lock()
	defer c.mu.Unlock()
	if now != c.described {
		c.described, c.status = now, now.describe()
	}

	s, w := &c.status, &ts.wants
	s.Procs.update(procs, w.Procs.Value)
	s.Memory.update(memory, w.Memory.Value)
	s.GOGC.update(gogc, w.GOGC.Value)
	if w.Adaptive.Active {
		s.Procs.Wanted = w.Adaptive.Wide
	}
	s.Adaptive = Adaptive{
		Active: w.Adaptive.Active, Width: w.Adaptive.Width, Narrow: w.Adaptive.Narrow, Wide: w.Adaptive.Wide,
		TimeNarrow: w.Adaptive.TimeNarrow, TimeWide: w.Adaptive.TimeWide, Changes: w.Adaptive.Changes, TimeChanging: procs.TimeChanging,
	}
	s.LowerOnly, s.ReadErrors, s.Stopped = !ts.sys.goRules.Toolchain.GrowsSafely(), ts.readErrors+ts.sampler.Errors, t.stopped
	s.NetworkPolls = ts.sys.networkPolls()
	mark.Publish(ts.markRecord(s))
	c.updateMeter(ts)

	// One line tells of a change, so it waits until GOMAXPROCS has followed.
	if now != c.reported && !t.stopped && !ts.sys.Procs.IsBehind() {
		t.report()
	}
}

func (t *Tuner) report() {
	c := &t.statusCache
	if c.reported.plan == nil {
		t.notifier.logStart(&c.described, c.status)
	} else {
		s := c.status
		s.Throttling = c.readThrottling()
		t.notifier.reportChange(&c.described, c.lastReport, s)
	}
	c.reported, c.lastReport = c.described, c.status
}

func (ts *tunerState) reports() (procs, memory, gogc owner.Report) {
	var all [3]owner.Report
	for i, r := range ts.table() {
		if ts.settings.Mode == settings.Off {
			all[i] = r.Peek(r.plan.Variable, r.plan.Defaults)
		} else {
			all[i] = r.Report()
		}
	}
	return all[0], all[1], all[2]
}

func (s *Setting[T]) update(r owner.Report, wanted int64) {
	s.Value, s.Previous, s.Changes, s.Wanted = T(r.Value), T(r.Previous), r.Changes, T(wanted)
}

// updateMeter makes a new throttle meter if the set of cgroups with a CPU limit may have
// changed.
func (c *statusCache) updateMeter(ts *tunerState) {
	next := meterInputs{ts.reading.Path, ts.reading.Cgroup, ts.reading.CPU.State == limits.Limited}
	if next == c.meterInputs || ts.reading.Stale {
		return
	}
	c.meterInputs = next
	if next.hasQuota {
		c.throttle = ts.sys.Reader.Process.ThrottleMeter(c.throttle)
	} else {
		c.throttle = nil
	}
}

// publishFailure marks the Status as stopped. It relies on nothing that may have failed.
func (c *statusCache) publishFailure(warning string) {
	mark.Publish(mark.Record{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.Stopped, c.status.Warnings = true, append(c.status.Warnings, warning)
}
