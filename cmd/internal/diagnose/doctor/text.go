package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const absent = "-"

// Style says how a report is printed.
type Style struct {
	Color bool
	// Verbose gives each finding of each process with its reason and its own fix. Otherwise
	// a container has a line for each finding, and one fix.
	Verbose bool
}

// WriteText prints a table, then the findings and notes.
func (r *Report) WriteText(w io.Writer, style Style) error {
	var b strings.Builder
	if len(r.Processes) > 0 {
		table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "PID\tPROGRAM\tWHERE\tGO\tCPU LIMIT\tGOMAXPROCS\tSET BY\tMEMORY LIMIT\tGOMEMLIMIT\tTHREADS\tCPU USED\tIN GC\tTHROTTLED\tWORST")
		for _, p := range r.Processes {
			fmt.Fprintln(table, strings.Join(p.tableRow(style.Color), "\t"))
		}
		if err := table.Flush(); err != nil {
			return err
		}
		r.writeDetails(&b, style)
		b.WriteString("\n")
	}
	b.WriteString(r.summary(style))
	_, err := io.WriteString(w, b.String())
	return err
}

func (r *Report) writeDetails(b *strings.Builder, style Style) {
	if style.Verbose {
		for _, p := range r.Processes {
			p.writeDetails(b, style.Color)
		}
		return
	}
	for _, c := range r.containers {
		c.writeFindings(b, style.Color)
	}
	for _, p := range r.Processes {
		if len(p.Notes) > 0 {
			fmt.Fprintf(b, "\n%s\n", p.heading())
			p.writeNotes(b)
		}
	}
}

func (c *container) writeFindings(b *strings.Builder, color bool) {
	if len(c.fixes) == 0 {
		return
	}
	fmt.Fprintf(b, "\n%s\n", c.name())
	// Of a container's processes that have one kind of finding, the worst stands for all.
	var all []Finding
	count := map[string]int{}
	for _, p := range c.processes {
		all = append(all, p.Findings...)
		for _, f := range p.Findings {
			count[f.Code]++
		}
	}
	slices.SortStableFunc(all, worstFindingFirst)
	for _, f := range all {
		if n := count[f.Code]; n > 1 {
			fmt.Fprintf(b, "  %s %s (%d processes): %s\n", f.Severity.colored(color), f.Code, n, f.Summary)
		} else if n == 1 {
			fmt.Fprintf(b, "  %s %s: %s\n", f.Severity.colored(color), f.Code, f.Summary)
		}
		delete(count, f.Code)
	}
	for _, fix := range c.fixes {
		fmt.Fprintf(b, "  fix: %s\n", fix)
	}
	if worth := WorthOf(all).String(); worth != "" {
		fmt.Fprintf(b, "  worth: %s\n", worth)
	}
}

func (p *Process) tableRow(color bool) []string {
	procs, setBy, soft, threads, cpu, inGC, throttled := "?", absent, absent, absent, absent, absent, absent
	if p.GOMAXPROCS != nil {
		procs, setBy = fmt.Sprint(p.GOMAXPROCS.Value, " ", p.GOMAXPROCS.How), string(p.GOMAXPROCS.SetBy)
	}
	if p.GOMEMLIMIT != nil {
		soft = p.GOMEMLIMIT.String()
		if p.GOMEMLIMIT.How == Inferred {
			soft += " inferred"
		}
	}
	if p.Threads > 0 {
		threads = strconv.Itoa(p.Threads)
	}
	if p.Sample != nil {
		cpu = fmt.Sprintf("%.2f", p.Sample.Cores)
	}
	if p.Collector != nil {
		inGC = fmt.Sprintf("%.0f%%", 100*p.Collector.CPUShare)
	}
	if t := p.Throttling(); t != nil {
		throttled = fmt.Sprintf("%.0f%%", 100*t.Ratio())
	}
	worst := absent
	if len(p.Findings) > 0 {
		worst = p.Worst().colored(color)
	} else if p.Assessed() {
		worst = "ok"
	}
	return []string{
		strconv.Itoa(p.PID), shorten(cmp.Or(p.Program, absent), 24), shorten(cmp.Or(p.Label(), absent), 48),
		cmp.Or(strings.TrimPrefix(p.GoVersion, "go"), absent), limitText(p.CPU.State, quantity.FormatNumber(p.CPU.Cores)),
		procs, setBy, limitText(p.Memory.State, quantity.FormatBytes(p.Memory.Bytes)), soft, threads, cpu, inGC, throttled, worst,
	}
}

func limitText(state limits.State, value string) string {
	switch state {
	case limits.Limited:
		return value
	case limits.None:
		return "none"
	}
	return "?"
}

func shorten(s string, width int) string {
	if runes := []rune(s); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return s
}

func (l *SoftLimit) String() string {
	if l.Bytes == nil {
		return "none"
	}
	return quantity.FormatBytes(*l.Bytes)
}

func (s Severity) colored(color bool) string {
	if !color {
		return string(s)
	}
	return "\x1b[" + map[Severity]string{Info: "36", Warning: "33", Error: "1;31"}[s] + "m" + string(s) + "\x1b[0m"
}

func (p *Process) writeDetails(b *strings.Builder, color bool) {
	budget := p.heapBudgetText()
	if len(p.Findings)+len(p.Notes) == 0 && budget == "" {
		return
	}
	fmt.Fprintf(b, "\n%s\n", p.heading())
	if budget != "" {
		fmt.Fprintf(b, "  heap budget: %s\n", budget)
	}
	for _, f := range p.Findings {
		fmt.Fprintf(b, "  %s %s: %s\n    fix: %s\n", f.Severity.colored(color), f.Code, f.Message, f.Fix)
		if worth := f.Worth.String(); worth != "" {
			fmt.Fprintf(b, "    worth: %s\n", worth)
		}
	}
	p.writeNotes(b)
}

func (p *Process) heading() string {
	return strings.TrimSpace(fmt.Sprint(p.PID, " ", p.Program, " ", p.Label()))
}

func (p *Process) writeNotes(b *strings.Builder) {
	for _, note := range p.Notes {
		fmt.Fprintf(b, "  note: %s\n", note)
	}
}

// heapBudgetText is "" for a process without a budget.
func (p *Process) heapBudgetText() string {
	if p.HeapBudget == nil || *p.HeapBudget == 0 {
		return ""
	}
	budget := quantity.FormatBytes(*p.HeapBudget)
	switch {
	case p.GOGC == nil:
		return budget
	case p.GOGC.SetBy != ByFitprocs:
		return budget + "; fitprocs is not raising GOGC at present, so it uses none of this budget"
	}
	return fmt.Sprintf("%s; fitprocs has raised GOGC to %d, so the garbage collector runs less often, which uses more memory and less CPU", budget, p.GOGC.Value)
}

func (r *Report) summary(style Style) string {
	goProcesses := 0
	for _, p := range r.Processes {
		if p.GoVersion != "" {
			goProcesses++
		}
	}
	text := fmt.Sprintf("Go processes: %d, with findings: %d", goProcesses, r.CountAtLeast(Info))
	if r.Unreadable > 0 {
		text += fmt.Sprintf("; unreadable processes: %d", r.Unreadable)
	}
	if worth := r.Worth.String(); worth != "" {
		text += "\nAll the fixes are worth: " + worth
	}
	if !style.Verbose && r.CountAtLeast(Info) > 0 {
		text += "\n--verbose gives the reasons, and other ways to fix them."
	}
	if len(r.Processes)+r.Unreadable == 0 {
		text += "\nIn a container, doctor sees only that container's processes. To see others, use docker run --pid=host or kubectl debug --target."
	}
	return text + "\n"
}
