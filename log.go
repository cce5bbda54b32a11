package fitprocs

import (
	"fmt"
	"log/slog"
	"runtime"
	"strconv"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// logStart logs the warnings and the first line.
func (n *notifier) logStart(f *facts, s Status) {
	n.warnAll(s)
	if s.Mode == ModeOff {
		n.log(slog.LevelDebug, "the mode is off, so GOMAXPROCS and GOMEMLIMIT are left alone")
		return
	}
	attrs := append(logAttrs(s, s.Procs.Previous), slog.Int("num_cpu", f.plan.Go.NumCPU), slog.String("go", runtime.Version()))
	n.log(slog.LevelInfo, summary(f, s), attrs...)
}

// reportChange logs any new warnings. If a limit, a value or its owner has changed, it
// also logs one line and calls OnChange.
func (n *notifier) reportChange(f *facts, before, s Status) {
	n.warnAll(s)
	if len(s.Warnings) < len(before.Warnings) {
		n.log(slog.LevelDebug, "a problem from an earlier warning has gone away", slog.Any("was", before.Warnings), slog.Any("now", s.Warnings))
	}
	if s.Limits == before.Limits && s.Procs.sameAs(before.Procs) && s.Memory.sameAs(before.Memory) && s.HeapBudget == before.HeapBudget {
		return
	}
	n.log(slog.LevelInfo, summary(f, s), logAttrs(s, before.Procs.Value)...)
	n.notify(s)
}

// sameAs ignores changes of value while fitprocs owns the setting. Those come either
// from a new limit, which the caller checks, or from a controller, which is not logged.
func (s Setting[T]) sameAs(before Setting[T]) bool {
	return s.SetBy == before.SetBy && (s.SetBy == ByFitprocs || s.Value == before.Value)
}

func (n *notifier) warnAll(s Status) {
	for _, warning := range s.Warnings {
		n.warn(warning)
	}
}

func summary(f *facts, s Status) string {
	procs, memory, linked := f.values.Procs.State, f.values.Memory.State, f.libraries
	given := &f.plan.Settings
	text := s.Procs.describe("GOMAXPROCS", strconv.Itoa, procs, policy.Remedy(given.GOMAXPROCS, procs, linked.Procs)) + "; " +
		s.Memory.describe("GOMEMLIMIT", formatMemory, memory, policy.Remedy(given.GOMEMLIMIT, memory, linked.Memory))
	switch {
	case s.Arm == ArmHoldout:
		return text + "; this replica is in the holdout, so it has no heap budget and no adaptive mode"
	case given.HeapBudget == settings.HeapBudget{}:
		return text
	case s.HeapBudget == 0 || f.gogcNote != "":
		return fmt.Sprintf("%s; leaving GOGC=%d alone (%s)", text, s.GOGC.Value, s.GOGC.Reason)
	case !given.Mode.Acts():
		return fmt.Sprintf("%s; would raise GOGC whenever that saves CPU (%s)", text, s.GOGC.Reason)
	}
	return fmt.Sprintf("%s; will raise GOGC whenever that saves CPU (%s)", text, s.GOGC.Reason)
}

func formatMemory(bytes int64) string {
	if bytes == goruntime.NoMemoryLimit {
		return "off"
	}
	return quantity.FormatBytes(bytes)
}

func (s Setting[T]) describe(name string, format func(T) string, state owner.State, remedy string) string {
	var wanted string
	if s.Wanted > 0 {
		wanted = format(s.Wanted)
	}
	return policy.Sentence(name+"="+format(s.Value), state, wanted, s.Reason, remedy)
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
	if s.Memory.Value != goruntime.NoMemoryLimit {
		attrs = append(attrs, slog.Int64("gomemlimit", s.Memory.Value))
	}
	if s.HeapBudget > 0 {
		attrs = append(attrs, slog.Int64("heap_budget", s.HeapBudget))
	}
	if s.Arm != "" {
		attrs = append(attrs, slog.String("arm", string(s.Arm)))
	}
	return append(attrs, slog.Int("usable_cpus", s.Limits.CPUs))
}
