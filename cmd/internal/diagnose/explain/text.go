package explain

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/cmd/internal/cli"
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

// WriteText prints the document as tables, without its warnings.
func (doc Document) WriteText(w io.Writer) error {
	p := page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	p.row("CPU limit", formatOr(doc.CPU.Cores, quantity.FormatNumber, string(doc.CPU.State)), formatOr(doc.CPU.Source, from, ""))
	if doc.CPU.Request != nil {
		p.row("CPU request", quantity.FormatNumber(*doc.CPU.Request), "from FITPROCS_CPU_REQUEST")
	}
	p.row("Memory limit", formatOr(doc.Memory.Bytes, quantity.FormatBytes, string(doc.Memory.State)), formatOr(doc.Memory.Source, from, ""))
	p.row("Usable CPUs", formatOr(doc.CPUs, strconv.Itoa, "unknown"))
	p.row()
	why := whyPlanned
	switch {
	case doc.Live != nil:
		why, doc.values = whyLive, *doc.Live
		p.row("The running program has")
	case doc.otherProcess:
		p.row("These values were not read from the process. With fitprocs, a Go program in its place would start with")
	default:
		p.row("With fitprocs, a Go program would start with")
	}
	p.row("GOMAXPROCS", formatOr(doc.Procs, strconv.Itoa, "unknown"), why(doc.ProcsSetBy, doc.ProcsReason, formatOr(doc.ProcsWanted, strconv.Itoa, "")))
	p.row("GOMEMLIMIT", formatOr(doc.MemLimit, quantity.FormatBytes, "off"), why(doc.MemSetBy, doc.MemoryReason, formatOr(doc.MemWanted, quantity.FormatBytes, "")))
	p.heap(doc)
	p.row()
	p.others(doc)
	p.cpuChain(doc.CPU.Chain)
	p.memoryChain(doc.Memory)
	return p.Flush()
}

func (p page) others(doc Document) {
	if doc.othersObeyVariable {
		p.row(fmt.Sprintf("Without fitprocs, GOMAXPROCS would be %d, because the environment sets it.", *doc.Others.NewGo))
		return
	}
	p.row("Without fitprocs, GOMAXPROCS would be")
	p.row("  Go 1.24 and older", formatOr(doc.Others.OldGo, strconv.Itoa, "unknown"), "ignores CPU limits, as does newer Go if go.mod's go line is below 1.25")
	p.row("  Go 1.25 and newer", formatOr(doc.Others.NewGo, strconv.Itoa, "unknown"), "rounds up the limit on the process's own cgroup, to at least 2")
	p.row("  automaxprocs", formatOr(doc.Others.Automaxprocs, strconv.Itoa, "unknown"), "rounds down the limit on the process's own cgroup, to at least 1")
}

func (p page) heap(doc Document) {
	gogc, reason := strconv.Itoa(doc.GOGC), inWords(doc.GOGCSetBy)
	if doc.GOGC < 0 {
		gogc = "off"
	}
	if doc.HeapBudget != nil && doc.Live == nil {
		reason = "at the start; the library then raises it, within the heap budget, whenever that saves CPU"
	}
	p.row("GOGC", gogc, reason)
	p.row("Heap budget", formatOr(doc.HeapBudget, quantity.FormatBytes, "none"), doc.HeapBudgetReason)
}

func formatOr[T any](v *T, format func(T) string, absent string) string {
	if v == nil {
		return absent
	}
	return format(*v)
}

func from(source string) string { return "from " + source }

func whyPlanned(owner fitprocs.Owner, reason, wanted string) string {
	switch {
	case owner == fitprocs.ByFitprocs:
		return reason
	case owner == fitprocs.ByRuntime:
		return "left to the Go runtime: " + reason
	case wanted != "":
		return fmt.Sprintf("set in the environment; otherwise fitprocs would set %s: %s", wanted, reason)
	}
	return "set in the environment; " + reason
}

func inWords(owner fitprocs.Owner) string {
	switch owner {
	case fitprocs.ByRuntime:
		return "Go's default"
	case fitprocs.ByEnvironment:
		return "set in the environment"
	case fitprocs.ByProgram:
		return "set by the program"
	}
	return "set by fitprocs"
}

func whyLive(owner fitprocs.Owner, reason, wanted string) string {
	if wanted == "" {
		return inWords(owner) + "; fitprocs would set nothing: " + reason
	}
	return fmt.Sprintf("%s; fitprocs would set %s: %s", inWords(owner), wanted, reason)
}

func micros(us int64) string { return (time.Duration(us) * time.Microsecond).String() }

func levelNote(applies, unreadable bool) string {
	switch {
	case applies:
		return "<- the limit that applies"
	case unreadable:
		return "<- cannot be read"
	}
	return ""
}

func (p page) cpuChain(chain []cpuLevel) {
	if len(chain) == 0 {
		return
	}
	p.row()
	p.row("CPU CGROUP", "CPU LIMIT", "PERIOD", "BURST", "WEIGHT", "THROTTLED SO FAR")
	for _, l := range slices.Backward(chain) {
		throttled, burst := "-", "-"
		if l.Periods > 0 {
			throttled = fmt.Sprintf("%d of %d periods, %.1fs", l.ThrottledPeriods, l.Periods, l.ThrottledSeconds)
		}
		if l.BurstMicros > 0 {
			burst = micros(l.BurstMicros)
		}
		weight := formatOr(l.Weight, func(n int64) string { return strconv.FormatInt(n, 10) }, "-")
		p.row(l.Path, formatOr(l.Cores, quantity.FormatNumber, "-"), formatOr(l.PeriodMicros, micros, "-"), burst, weight, throttled, levelNote(l.Binding, l.Unreadable))
	}
}

func (p page) memoryChain(limit memoryLimit) {
	if len(limit.Chain) == 0 {
		return
	}
	p.row()
	p.row("MEMORY CGROUP", "MEMORY LIMIT", "MEMORY.HIGH")
	if limit.Source != nil && strings.HasSuffix(*limit.Source, "/memory.stat") {
		p.row("(a hidden parent cgroup)", quantity.FormatBytes(*limit.Bytes), "-", levelNote(true, false))
	}
	for _, l := range slices.Backward(limit.Chain) {
		p.row(l.Path, formatOr(l.Max, quantity.FormatBytes, "-"), formatOr(l.High, quantity.FormatBytes, "-"), levelNote(l.Binding, l.Unreadable))
	}
}
