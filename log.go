package fitprocs

import (
	"fmt"
	"log/slog"
	"runtime"
	"strconv"

	"github.com/fitprocs/fitprocs/internal/gorules"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// started logs the first line.
func (o *outbox) started(f *fitter, s Status) {
	o.warnAll(s)
	if s.Mode == ModeOff {
		o.log(slog.LevelDebug, "mode is off")
		return
	}
	attrs := append(logAttrs(s, s.Procs.Previous), slog.Int("num_cpu", f.sys.goRules.NumCPU), slog.String("go", runtime.Version()))
	o.log(slog.LevelInfo, summary(f, s), attrs...)
}

// changed logs one line and notifies the program, if anything that they would
// care about differs.
func (o *outbox) changed(f *fitter, before, s Status) {
	o.warnAll(s)
	if len(s.Warnings) < len(before.Warnings) {
		o.log(slog.LevelDebug, "a fault has cleared", slog.Any("was", before.Warnings), slog.Any("now", s.Warnings))
	}
	if s.Limits == before.Limits && s.Procs.sameAs(before.Procs) && s.Memory.sameAs(before.Memory) && s.HeapBudget == before.HeapBudget {
		return
	}
	o.log(slog.LevelInfo, summary(f, s), logAttrs(s, before.Procs.Value)...)
	o.notify(s)
}

// sameAs ignores adaptive steps and the falling back from them.
func (s Setting[T]) sameAs(before Setting[T]) bool {
	return s.SetBy == before.SetBy && (s.SetBy == ByFitprocs || s.Value == before.Value)
}

func (o *outbox) warnAll(s Status) {
	for _, warning := range s.Warnings {
		o.warn(warning)
	}
}

func summary(f *fitter, s Status) string {
	procs, memory, linked := f.procs.State(), f.memory.State(), f.sys.libraries
	text := s.Procs.describe("GOMAXPROCS", strconv.Itoa, procs, policy.Remedy(f.settings.GOMAXPROCS, procs, linked.procs)) + "; " +
		s.Memory.describe("GOMEMLIMIT", formatMemory, memory, policy.Remedy(f.settings.GOMEMLIMIT, memory, linked.memory))
	switch {
	case f.settings.HeapBudget == settings.HeapBudget{}:
		return text
	case s.HeapBudget == 0:
		return fmt.Sprintf("%s; leaving GOGC=%d alone (%s)", text, s.GOGC.Value, s.GOGC.Reason)
	case !f.settings.Mode.Acts():
		return fmt.Sprintf("%s; would raise GOGC while that saves CPU (%s)", text, s.GOGC.Reason)
	}
	return fmt.Sprintf("%s; raising GOGC while that saves CPU (%s)", text, s.GOGC.Reason)
}

func formatMemory(bytes int64) string {
	if bytes == gorules.NoMemoryLimit {
		return "off"
	}
	return quantity.FormatBytes(bytes)
}

func (s Setting[T]) describe(name string, format func(T) string, state owner.State, remedy string) string {
	value, reason := name+"="+format(s.Value), s.Reason
	if s.Wanted > 0 && !state.IsHeld() {
		reason = fmt.Sprintf("would set %s: %s", format(s.Wanted), reason)
	}
	if s.Wanted > 0 && state.IsUsers() {
		reason += "; " + remedy
	}
	switch {
	case state == owner.Environment:
		return fmt.Sprintf("honouring %s from the environment (%s)", value, reason)
	case state.IsUsers():
		return fmt.Sprintf("letting go of %s, which the program set (%s)", value, reason)
	case state == owner.Exec:
		return fmt.Sprintf("keeping %s, which FITPROCS_EXEC lists (%s)", value, reason)
	case state == owner.HeldOverEnvironment:
		return fmt.Sprintf("set %s in place of the environment's (%s)", value, reason)
	case state == owner.HeldOverProgram:
		return fmt.Sprintf("set %s in place of the program's (%s)", value, reason)
	case state.IsHeld():
		return fmt.Sprintf("set %s (%s)", value, reason)
	}
	return fmt.Sprintf("leaving %s to the runtime (%s)", value, reason)
}

func logAttrs(s Status, previous int) []slog.Attr {
	attrs := []slog.Attr{slog.String("mode", string(s.Mode)), slog.Int("gomaxprocs", s.Procs.Value), slog.Int("previous", previous)}
	if cpu := s.Limits.CPU; cpu.State == Limited {
		attrs = append(attrs, slog.Float64("quota", cpu.Cores), slog.String("quota_source", cpu.Source))
	} else {
		attrs = append(attrs, slog.String("quota", string(cpu.State)))
	}
	if memory := s.Limits.Memory; memory.State == Limited {
		attrs = append(attrs, slog.Int64("memory_limit", memory.Bytes), slog.String("memory_source", memory.Source))
	} else {
		attrs = append(attrs, slog.String("memory_limit", string(memory.State)))
	}
	if s.Memory.Value != gorules.NoMemoryLimit {
		attrs = append(attrs, slog.Int64("gomemlimit", s.Memory.Value))
	}
	if s.HeapBudget > 0 {
		attrs = append(attrs, slog.Int64("heap_budget", s.HeapBudget))
	}
	return append(attrs, slog.Int("usable_cpus", s.Limits.CPUs))
}
