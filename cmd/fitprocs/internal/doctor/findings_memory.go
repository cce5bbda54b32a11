package doctor

import (
	"cmp"

	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const (
	maxPageSize = 64 << 10 // the kernel rounds its limits down to a page
	// runtimeMemory is about what the runtime counts towards GOMEMLIMIT with an empty heap.
	runtimeMemory = 5 << 20
)

func (t *target) lacksSoftLimit() bool { return t.GOMEMLIMIT != nil && t.GOMEMLIMIT.Bytes == nil }

// ceiling is the lower of the hard limit and memory.high, with its name, or 0. In a
// pod without a limit, Kubernetes derives memory.high from the node's memory.
func (t *target) ceiling() (int64, string) {
	m := t.Memory
	if m.HighBytes > 0 && (m.HighBytes < m.Bytes || m.State == None && !t.snapshot.InPod) {
		return m.HighBytes, "memory.high"
	}
	return m.Bytes, "the memory limit"
}

func (t *target) machineMemory() int64 {
	return cmp.Or(t.Memory.NodeBytes, t.snapshot.Limits.MachineMemory)
}

// noMemoryLimit warns once the heap's next doubling could reach the limit.
func noMemoryLimit(t *target) *Finding {
	limit, name := t.ceiling()
	if limit == 0 || !t.lacksSoftLimit() || t.optedOutOfMemoryLimit() {
		return nil
	}
	severity := Info
	if t.RSS >= (limit-t.room.others)/2 {
		severity = Warning
	}
	return finding("no-memory-limit", severity, t.memoryChange(),
		"GOMEMLIMIT is %s, so the collector does not know of %s of %s; %s is resident",
		t.GOMEMLIMIT.How.qualify("not set"), name, quantity.FormatBytes(limit), quantity.FormatBytes(t.RSS))
}

func (t *target) optedOutOfMemoryLimit() bool {
	ratioIsOff := t.live.Mark.Flags&mark.MemoryIsOff != 0 || t.snapshot.Plan.Settings.MemoryRatio <= 0
	return t.GOMEMLIMIT.SetBy == ByEnv || ratioIsOff
}

// gcOff spares GOGC=off with a GOMEMLIMIT, which then starts the collections.
func gcOff(t *target) *Finding {
	off, how := t.snapshot.Plan.Settings.GOGC.Value < 0, Inferred
	if t.GOGC != nil {
		off, how = t.GOGC.Value < 0, Measured
	}
	if !off || !t.lacksSoftLimit() && !t.predatesSoftLimit() {
		return nil
	}
	severity, change := Warning, t.gogcChange()
	if limit, _ := t.ceiling(); limit > 0 {
		if severity = how.atMost(Error); !t.predatesSoftLimit() {
			change = t.memoryChange()
		}
	}
	return finding("gc-off", severity, change,
		"GOGC is %s and there is no GOMEMLIMIT, so garbage is never collected and the heap grows until the process is killed", how.qualify("off"))
}

// memoryLimitTooHigh wants the 5% that Go's guide to the collector leaves, at
// least, for memory that the runtime does not count.
func memoryLimitTooHigh(t *target) *Finding {
	soft := t.softLimit()
	if soft == 0 {
		return nil
	}
	const code, late = "memory-limit-too-high", "so the kernel acts before the collector does"
	above := func(limit int64) bool { return limit > 0 && soft-maxPageSize > limit }
	how, room, size := t.GOMEMLIMIT.How, t.room, quantity.FormatBytes
	value := how.qualify(t.GOMEMLIMIT)
	machine := t.machineMemory()
	switch {
	case above(t.Memory.Bytes):
		return finding(code, how.atMost(Error), t.memoryChange(), "GOMEMLIMIT is %s, above the memory limit of %s, %s", value, size(t.Memory.Bytes), late)
	case above(machine):
		return finding(code, Warning, t.memoryChange(), "GOMEMLIMIT is %s, above the %s that the whole machine offers, %s", value, size(machine), late)
	case above(t.Memory.HighBytes):
		return finding(code, Warning, t.memoryChange(),
			"GOMEMLIMIT is %s, above memory.high of %s, where the kernel starts to slow the process down", value, size(t.Memory.HighBytes))
	case room.others > 0 && above(max(1, room.limit-room.others)):
		return finding(code, Warning, t.memoryChange(),
			"GOMEMLIMIT is %s, but other processes and files in memory hold %s of the memory limit of %s, %s", value, size(room.others), size(room.limit), late)
	case room.count > 1 && room.softLimits > float64(room.limit) && above(room.share(t.snapshot.Anonymous)):
		return finding(code, Warning, t.memoryChange(),
			"GOMEMLIMIT is %s, but %d Go processes share the memory limit of %s, and their values add up to more", value, room.count, size(room.limit))
	case above(t.Memory.Bytes/100*95) && !t.GOMEMLIMIT.SetBy.isFitprocs():
		return finding(code, Warning, t.memoryChange(),
			"GOMEMLIMIT is %s, which leaves under 5%% of the memory limit of %s for what Go does not count", value, size(t.Memory.Bytes))
	}
	return nil
}

// hasOutgrownSoftLimit allows a tenth for memory that Go does not count. It leaves
// out mapped files, which are resident too and are no garbage.
func (t *target) hasOutgrownSoftLimit() bool {
	if t.GOMEMLIMIT == nil || t.lacksSoftLimit() {
		return false
	}
	return t.softLimit() < runtimeMemory || t.snapshot.Anonymous/11*10 > t.softLimit()
}

func memoryLimitTooLow(t *target) *Finding {
	if !t.hasOutgrownSoftLimit() {
		return nil
	}
	const code, harm = "memory-limit-too-low", "the collector runs almost without pause, and can take half of the CPU"
	how := t.GOMEMLIMIT.How
	if t.softLimit() < runtimeMemory {
		return finding(code, how.atMost(Error), t.memoryChange(),
			"GOMEMLIMIT is %s, less than the runtime itself needs (a number without a unit means bytes): %s", how.qualify(t.GOMEMLIMIT), harm)
	}
	return finding(code, Warning, t.memoryChange(), "GOMEMLIMIT is %s, but the process holds %s: unless C code holds the rest, %s",
		how.qualify(t.GOMEMLIMIT), quantity.FormatBytes(t.snapshot.Anonymous), harm)
}
