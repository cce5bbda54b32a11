package fitprocs

import (
	"fmt"
	"slices"
	"sync"

	"github.com/fitprocs/fitprocs/internal/apply"
	"github.com/fitprocs/fitprocs/internal/cgroup"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// report is the last step of a tick: what it shows to the program. It has a lock
// of its own, so that Status never waits for a change of GOMAXPROCS.
type report struct {
	mu       sync.Mutex
	status   Status
	throttle *cgroup.ThrottleMeter // nil without a quota

	// The system's lock guards these.
	basis   basis
	metered metered
}

// basis is all that the words in a Status depend on. While it stays the same,
// they are not written again.
type basis struct {
	decisions                    uint64
	procs, memory, gogc          policy.InForce
	budget                       int64
	ceiling                      policy.Ceiling
	adapting, cannotAdapt        bool
	narrow, wide                 int
	thrashing, stopped, hasBegun bool
}

// metered is all that a throttle meter depends on.
type metered struct {
	path     string
	cgroup   cgroup.CPU
	hasQuota bool
}

// Status returns what the tuner knows and has done. The values in force and the
// throttle counters are read anew. On nil it returns the zero Status.
func (t *Tuner) Status() Status {
	if t == nil {
		return Status{}
	}
	t.report.mu.Lock()
	defer t.report.mu.Unlock()
	s := t.report.status
	s.Warnings = slices.Clone(s.Warnings)
	s.Procs.Value, s.Memory.Value = int(t.sys.Procs.Runtime.Read()), t.sys.memory.Runtime.Read()
	s.GOGC.Value = int(t.sys.readGOGC())
	if s.Mode == ModeOnce {
		// No poll would notice these.
		s.Procs.noticeProgram(t.report.status.Procs.Value)
		s.Memory.noticeProgram(t.report.status.Memory.Value)
		s.GOGC.noticeProgram(t.report.status.GOGC.Value)
		s.Thrashing = policy.IsThrashing(t.sys.newHeapReader()(), s.Memory.Value)
	}
	if t.report.throttle != nil {
		// A failed read repeats the last counts, since a drop would look like a reset.
		counts, _ := t.report.throttle.Read()
		s.Throttling = Throttling(counts)
	}
	return s
}

func (s *Setting[T]) noticeProgram(expected T) {
	if s.Value != expected && (s.SetBy != ByRuntime || s.Changes > 0) {
		s.SetBy = ByProgram
	}
}

// publish shows the fitter's state to Status, the log, OnChange and doctor.
func (t *Tuner) publish() {
	f, r := t.fitter, &t.report
	mark.Publish(f.mark(t.stopped))
	r.mu.Lock()
	defer r.mu.Unlock()
	before, was := r.status, r.basis
	if r.basis = f.basis(t.stopped); r.basis != was {
		r.status = f.describe()
	}
	s := &r.status
	s.Procs.Value, s.Procs.Previous, s.Procs.Changes = int(f.procs.Value()), int(f.procs.Previous), f.procs.Changes
	s.Memory.Value, s.Memory.Previous, s.Memory.Changes = f.memory.Value(), f.memory.Previous, f.memory.Changes
	s.GOGC.Value, s.GOGC.Previous, s.GOGC.Changes = int(f.gogc.Value()), int(f.gogc.Previous), f.gogc.Changes
	s.GOGC.Wanted, s.GOGC.SetBy = f.heap.GOGC, ownerOf(f.gogc.State())
	s.Adaptive, s.ReadErrors, s.Stopped = Adaptive(f.steering.Totals), f.readErrors, t.stopped
	r.meter(f)

	switch {
	case r.basis == was || t.stopped:
	case !was.hasBegun:
		t.outbox.started(f, *s)
	default:
		now := *s
		if r.throttle != nil {
			counts, _ := r.throttle.Read()
			now.Throttling = Throttling(counts)
		}
		t.outbox.changed(f, before, now)
	}
}

// meter points Status at the counters of the quotas that exist now.
func (r *report) meter(f *fitter) {
	next := metered{f.reading.Path, f.reading.Cgroup, f.reading.CPU.State == limits.Limited}
	if next == r.metered || f.reading.Stale {
		return
	}
	if r.metered = next; next.hasQuota {
		r.throttle = f.sys.Reader.Process.ThrottleMeter(r.throttle)
	} else {
		r.throttle = nil
	}
}

func inForce(s *apply.Setting) policy.InForce {
	return policy.InForce{Value: s.Value(), State: s.State()}
}

func (f *fitter) basis(stopped bool) basis {
	b := basis{
		decisions: f.decisions, procs: inForce(f.procs), memory: inForce(f.memory), ceiling: f.ceiling(),
		adapting: f.steering.Active, cannotAdapt: f.steering.Err != nil, narrow: f.steering.Narrow, wide: f.steering.Wide,
		thrashing: f.thrashing, stopped: stopped, hasBegun: true, budget: f.budget.Value,
	}
	if f.gogc.State().IsUsers() {
		b.gogc = inForce(f.gogc) // the tuner's own moves are not news
	}
	if b.adapting && b.procs.State.IsHeld() {
		b.procs.Value = 0 // steps are not news
	}
	return b
}

// describe returns the parts of a Status that are not counters.
func (f *fitter) describe() Status {
	procs, memory := inForce(f.procs), inForce(f.memory)
	s := newStatus(&f.settings, &f.reading, f.problems, &f.decision, procs, memory, f.sys.libraries)
	s.describeGOGC(inForce(f.gogc), f.budget)
	s.LowerOnly, s.Thrashing = !f.sys.goRules.Toolchain.GrowsSafely(), f.thrashing

	ceiling, meant := f.ceiling(), s.Procs.Wanted
	if meant == 0 {
		meant = f.reading.CPUs
	}
	switch {
	case f.steering.Active:
		s.Procs.Wanted = f.steering.Wide
		s.Procs.Reason += fmt.Sprintf("; adapting between %d and %d", f.steering.Narrow, f.steering.Wide)
	case procs.State.IsHeld() && ceiling.Limit(meant) < meant:
		s.Procs.Reason += "; " + ceiling.Reason
	case procs.State.IsHeld() && s.Procs.Wanted == 0:
		s.Procs.Reason += ", so the usable CPUs, which the runtime would miss"
	}
	if f.steering.Err != nil {
		s.Warnings = append(s.Warnings, "cannot read CPU use, so GOMAXPROCS follows the quota: "+f.steering.Err.Error())
	}
	if f.thrashing {
		s.Warnings = append(s.Warnings, policy.Thrashing(memory.Value))
	}
	return s
}

// newStatus describes a decision, and the values that came of it.
func newStatus(s *settings.Settings, r *limits.Reading, problems settings.Problems, d *policy.Decision, procs, memory policy.InForce, linked libraries) Status {
	status := Status{
		Mode: Mode(s.Mode), Limits: newLimits(r),
		Procs:    Setting[int]{Value: int(procs.Value), Wanted: int(d.Procs.Value), Reason: d.Procs.Reason, SetBy: ownerOf(procs.State)},
		Memory:   Setting[int64]{Value: memory.Value, Wanted: d.Memory.Value, Reason: d.Memory.Reason, SetBy: ownerOf(memory.State)},
		Warnings: append(slices.Clone(problems.Warnings), d.Warnings...),
	}
	for _, danger := range []string{policy.ProcsDanger(s, r, procs, linked.procs), policy.MemoryDanger(s, r, memory, linked.memory)} {
		if danger != "" {
			status.Warnings = append(status.Warnings, danger)
		}
	}
	return status
}

func (s *Status) describeGOGC(gogc policy.InForce, budget policy.Wanted) {
	s.GOGC = Setting[int]{Value: int(gogc.Value), SetBy: ownerOf(gogc.State), Reason: budget.Reason}
	if s.HeapBudget = budget.Value; budget.Value > 0 && gogc.State.IsUsers() {
		s.HeapBudget, s.GOGC.Reason = 0, "the heap budget is not used, since GOGC is set by the "+string(s.GOGC.SetBy)
	}
}

func ownerOf(state owner.State) Owner {
	switch {
	case state.IsHeld() || state == owner.Exec:
		return ByFitprocs
	case state == owner.Environment:
		return ByEnvironment
	case state.IsUsers():
		return ByProgram
	}
	return ByRuntime
}

// mark returns the record that doctor reads.
func (f *fitter) mark(stopped bool) mark.Record {
	mode := f.settings.Mode
	if stopped || mode == settings.Off {
		return mark.Record{}
	}
	procs := int(f.procs.Value())
	record := mark.Record{Flags: mark.Running, Narrow: procs, Wide: procs}
	flag := func(f mark.Flags, on bool) {
		if on {
			record.Flags |= f
		}
	}
	adapts := mode == settings.Adaptive && f.steering.Active
	flag(mark.SetsProcs, f.procs.State().IsHeld() && mode.Acts())
	flag(mark.SetsMemory, f.memory.State().IsHeld())
	flag(mark.SetsGOGC, f.gogc.State().IsHeld())
	flag(mark.Follows, mode.Acts() && mode.Polls())
	flag(mark.Adapts, adapts)
	flag(mark.MemoryIsOff, f.settings.MemoryRatio == settings.MemoryOff)
	if mode.Acts() && !f.gogc.State().IsUsers() {
		record.HeapBudgetKiB = f.budget.Value >> 10
	}
	if adapts {
		record.Narrow, record.Wide = min(f.steering.Narrow, procs), f.steering.Wide
	}
	return record
}
