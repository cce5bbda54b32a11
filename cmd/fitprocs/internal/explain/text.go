package explain

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// page lays out rows of cells. An empty row starts a new table.
type page struct{ *tabwriter.Writer }

func (p page) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = cli.Printable(cell)
	}
	fmt.Fprintln(p, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

func writeText(w io.Writer, doc document) error {
	p := page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	p.row("CPU quota", limitText(doc.CPU.State, doc.CPU.Cores, quantity.FormatCPU), show(doc.CPU.Source, from, ""))
	if doc.CPU.Request != nil {
		p.row("CPU request", quantity.FormatCPU(*doc.CPU.Request), "from FITPROCS_CPU_REQUEST")
	}
	p.row("Memory limit", limitText(doc.Memory.State, doc.Memory.Bytes, quantity.FormatBytes), show(doc.Memory.Source, from, ""))
	p.row("Usable CPUs", show(doc.CPUs, strconv.Itoa, "unknown"))
	p.row()
	why := whyPlanned
	if doc.Live != nil {
		why, doc.values = whyLive, *doc.Live
		p.row("In the running program")
	} else if doc.otherProcess {
		p.row("Not read from the process: a Go program started in its place with fitprocs would get")
	}
	p.row("GOMAXPROCS", show(doc.Procs, strconv.Itoa, "unknown"), why(doc.ProcsSetBy, doc.ProcsReason, show(doc.ProcsWanted, strconv.Itoa, "")))
	p.row("GOMEMLIMIT", show(doc.MemLimit, quantity.FormatBytes, "off"), why(doc.MemSetBy, doc.MemoryReason, show(doc.MemWanted, quantity.FormatBytes, "")))
	p.heap(doc)
	p.row()
	p.row("Without fitprocs, GOMAXPROCS would be")
	p.row("  Go 1.24 and older", show(doc.Others.OldGo, strconv.Itoa, "unknown"), "also newer Go, while go.mod's go line is below 1.25")
	p.row("  Go 1.25 and newer", show(doc.Others.NewGo, strconv.Itoa, "unknown"), "own cgroup's quota, rounded up, at least 2")
	p.row("  automaxprocs", show(doc.Others.Automaxprocs, strconv.Itoa, "unknown"), "own cgroup's quota, rounded down, at least 1")
	p.cpuChain(doc.CPU.Chain)
	p.memoryChain(doc.Memory)
	return p.Flush()
}

func (p page) heap(doc document) {
	gogc, reason := strconv.Itoa(doc.GOGC), doc.GOGCSetBy.inWords()
	if doc.GOGC < 0 {
		gogc = "off"
	}
	if doc.HeapBudget != nil && doc.Live == nil {
		reason = "at the start; the library raises it, within the heap budget, while that saves CPU"
	}
	p.row("GOGC", gogc, reason)
	p.row("Heap budget", show(doc.HeapBudget, quantity.FormatBytes, "none"), doc.HeapBudgetReason)
}

func show[T any](v *T, format func(T) string, absent string) string {
	if v == nil {
		return absent
	}
	return format(*v)
}

func from(source string) string { return "from " + source }

func limitText[T any](state limits.State, v *T, format func(T) string) string {
	return show(v, format, string(state))
}

func whyPlanned(owner setter, reason, wanted string) string {
	switch {
	case owner == byFitprocs:
		return reason
	case owner == byRuntime:
		return "left to the runtime: " + reason
	case wanted != "":
		return fmt.Sprintf("set in the environment; would be %s: %s", wanted, reason)
	}
	return "set in the environment; " + reason
}

func (s setter) inWords() string {
	switch s {
	case byRuntime:
		return "Go's default"
	case byEnvironment:
		return "set in the environment"
	case byProgram:
		return "set by the program"
	}
	return "set by fitprocs"
}

func whyLive(owner setter, reason, wanted string) string {
	if wanted == "" {
		return owner.inWords() + "; fitprocs would set nothing: " + reason
	}
	return fmt.Sprintf("%s; fitprocs would set %s: %s", owner.inWords(), wanted, reason)
}

func micros(us int64) string { return (time.Duration(us) * time.Microsecond).String() }

func remark(binding, unreadable bool) string {
	switch {
	case binding:
		return "<- binds"
	case unreadable:
		return "<- unreadable"
	}
	return ""
}

func (p page) cpuChain(chain []cpuLevel) {
	if len(chain) == 0 {
		return
	}
	p.row()
	p.row("CPU CGROUP", "QUOTA", "PERIOD", "BURST", "WEIGHT", "THROTTLED SO FAR")
	for _, l := range slices.Backward(chain) {
		throttled, burst := "-", "-"
		if l.Periods > 0 {
			throttled = fmt.Sprintf("%d of %d periods, %.1fs", l.ThrottledPeriods, l.Periods, l.ThrottledSeconds)
		}
		if l.BurstMicros > 0 {
			burst = micros(l.BurstMicros)
		}
		weight := show(l.Weight, func(n int64) string { return strconv.FormatInt(n, 10) }, "-")
		p.row(l.Path, show(l.Cores, quantity.FormatNumber, "-"), show(l.PeriodMicros, micros, "-"), burst, weight, throttled, remark(l.Binding, l.Unreadable))
	}
}

func (p page) memoryChain(limit memoryLimit) {
	if len(limit.Chain) == 0 {
		return
	}
	p.row()
	p.row("MEMORY CGROUP", "MAX", "HIGH")
	if limit.Source != nil && strings.HasSuffix(*limit.Source, "/memory.stat") {
		p.row("(a hidden ancestor)", quantity.FormatBytes(*limit.Bytes), "-", remark(true, false))
	}
	for _, l := range slices.Backward(limit.Chain) {
		p.row(l.Path, show(l.Max, quantity.FormatBytes, "-"), show(l.High, quantity.FormatBytes, "-"), remark(l.Binding, l.Unreadable))
	}
}
