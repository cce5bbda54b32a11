package fitprocs

import (
	"fmt"
	"slices"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// describe returns the parts of a Status that are not counters.
func (ts *tunerState) describe() Status {
	procs, memory := inForce(ts.procs), inForce(ts.memory)
	s := newStatus(&ts.settings, &ts.reading, ts.problems, &ts.decision, procs, memory, ts.sys.libraries)
	s.describeGOGC(inForce(ts.gogc), ts.budget)
	s.LowerOnly, s.Thrashing = !ts.sys.goRules.Toolchain.GrowsSafely(), ts.thrashing

	ceiling, uncapped := ts.ceiling(), s.Procs.Wanted
	if uncapped == 0 {
		uncapped = ts.reading.CPUs
	}
	switch {
	case ts.adaptive.Active:
		s.Procs.Wanted = ts.adaptive.Wide
		s.Procs.Reason += fmt.Sprintf("; adaptive mode changes it with the load, between %d and %d", ts.adaptive.Narrow, ts.adaptive.Wide)
	case procs.State.IsSetByTuner() && ceiling.Limit(uncapped) < uncapped:
		s.Procs.Reason += "; " + ceiling.Reason
	case procs.State.IsSetByTuner() && s.Procs.Wanted == 0:
		s.Procs.Reason += ", so this is the number of usable CPUs, which the Go runtime would get wrong"
	}
	if ts.adaptive.Err != nil {
		s.Warnings = append(s.Warnings, "adaptive mode is paused and GOMAXPROCS follows the CPU limit, because CPU usage cannot be read: "+ts.adaptive.Err.Error())
	}
	if ts.thrashing {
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
	if s.HeapBudget = budget.Value; budget.Value > 0 && gogc.State.IsSetByUser() {
		s.HeapBudget, s.GOGC.Reason = 0, "the heap budget is not used, because GOGC is set by the "+string(s.GOGC.SetBy)
	}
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
func (ts *tunerState) markRecord(stopped bool) mark.Record {
	mode := ts.settings.Mode
	if stopped || mode == settings.Off {
		return mark.Record{}
	}
	procs := int(ts.procs.Value())
	record := mark.Record{Flags: mark.Running, Narrow: procs, Wide: procs}
	flag := func(f mark.Flags, on bool) {
		if on {
			record.Flags |= f
		}
	}
	adapts := mode == settings.Adaptive && ts.adaptive.Active
	flag(mark.SetsProcs, ts.procs.State().IsSetByTuner() && mode.Acts())
	flag(mark.SetsMemory, ts.memory.State().IsSetByTuner())
	flag(mark.SetsGOGC, ts.gogc.State().IsSetByTuner())
	flag(mark.Follows, mode.Acts() && mode.Polls())
	flag(mark.Adapts, adapts)
	flag(mark.MemoryIsOff, ts.settings.MemoryRatio == settings.MemoryOff)
	if mode.Acts() && !ts.gogc.State().IsSetByUser() {
		record.HeapBudgetKiB = ts.budget.Value >> 10
	}
	if adapts {
		record.Narrow, record.Wide = min(ts.adaptive.Narrow, procs), ts.adaptive.Wide
	}
	return record
}
