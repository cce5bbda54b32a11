package fitprocs

import (
	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// facts are all that the reasons and warnings in a Status are made from. They can be
// compared, so the text is made again only when they change, and a tick that changes
// nothing allocates nothing.
type facts struct {
	plan      *policy.Plan
	values    policy.Values
	libraries policy.Libraries

	procsNote, memoryNote, gogcNote string
	warnings                        control.Warnings
	thrashing                       bool
}

func (ts *tunerState) facts(procs, memory, gogc owner.InForce) facts {
	w := &ts.wants
	return facts{
		plan: ts.plan, libraries: ts.sys.libraries,
		values:    policy.Values{Procs: unlessOurs(procs), Memory: unlessOurs(memory), GOGC: unlessOurs(gogc)},
		procsNote: w.Procs.Note, memoryNote: w.Memory.Note, gogcNote: w.GOGC.Note,
		warnings: w.Warnings, thrashing: w.Thrashing,
	}
}

// unlessOurs leaves out a value that the Tuner has set. No text quotes one, and the
// controllers change them all the time.
func unlessOurs(f owner.InForce) owner.InForce {
	if f.State.IsSetByTuner() {
		f.Value = 0
	}
	return f
}

// describe returns the parts of a Status that are not running figures.
func (f *facts) describe() Status {
	p, v := f.plan, f.values
	budget := p.DescribeHeapBudget(v)
	s := Status{
		Mode: Mode(p.Settings.Mode), Arm: Arm(p.Settings.Arm), Limits: newLimits(&p.Reading), HeapBudget: budget.Value,
		Procs:     newSetting[int](p.Procs.Wanted, v.Procs, f.procsNote),
		Memory:    newSetting[int64](p.Memory.Wanted, v.Memory, f.memoryNote),
		GOGC:      newSetting[int](policy.Wanted{Reason: budget.Reason}, v.GOGC, f.gogcNote),
		Warnings:  p.Warnings(v, f.libraries),
		Thrashing: f.thrashing,
	}
	if f.procsNote == "" && v.Procs.State.IsSetByTuner() {
		s.Procs.Reason += p.WhyProcsDiffers()
	}
	for _, warning := range f.warnings {
		if warning != "" {
			s.Warnings = append(s.Warnings, warning)
		}
	}
	return s
}

func newSetting[T int | int64](wanted policy.Wanted, f owner.InForce, note string) Setting[T] {
	if note != "" {
		wanted.Reason += "; " + note
	}
	return Setting[T]{Value: T(f.Value), Wanted: T(wanted.Value), Reason: wanted.Reason, SetBy: ownerOf(f.State)}
}

func ownerOf(state owner.State) Owner {
	switch {
	case state.IsSetByTuner() || state == owner.Exec:
		return ByFitprocs
	case state == owner.Environment:
		return ByEnvironment
	case state.IsSetByUser():
		return ByProgram
	}
	return ByRuntime
}

// markRecord returns the record that fitprocs doctor reads from this process's memory.
func (ts *tunerState) markRecord(s *Status) mark.Record {
	mode := ts.settings.Mode
	if s.Stopped || mode == settings.Off {
		return mark.Record{}
	}
	record := mark.Record{Flags: mark.Running, Narrow: s.Procs.Value, Wide: s.Procs.Value}
	flag := func(f mark.Flags, on bool) {
		if on {
			record.Flags |= f
		}
	}
	adapts, setsMemory := mode == settings.Adaptive && s.Adaptive.Active, ts.sys.memory.State().IsSetByTuner()
	flag(mark.SetsProcs, ts.sys.Procs.State().IsSetByTuner() && mode.Acts())
	flag(mark.SetsMemory, setsMemory)
	flag(mark.FollowsMemoryUse, setsMemory && ts.plan.FollowsMemoryUse)
	flag(mark.SetsGOGC, ts.sys.gogc.State().IsSetByTuner())
	flag(mark.Follows, mode.Acts() && mode.Polls())
	flag(mark.Adapts, adapts)
	flag(mark.MemoryIsOff, ts.settings.MemoryRatio == settings.MemoryOff)
	if mode.Acts() {
		record.HeapBudgetKiB = s.HeapBudget >> 10
	}
	if adapts {
		record.Narrow, record.Wide = min(s.Adaptive.Narrow, s.Procs.Value), s.Adaptive.Wide
	}
	return record
}
