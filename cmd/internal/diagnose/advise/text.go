package advise

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// WriteText prints a table, each container's reasons and fix, and the total.
func (r *Report) WriteText(out io.Writer) error {
	var b strings.Builder
	if len(r.Workloads) > 0 {
		rows := [][]string{{"NAMESPACE", "WORKLOAD", "CONTAINER", "PODS", "CPU REQUEST", "CPU LIMIT", "MEMORY REQUEST", "MEMORY LIMIT", "LIVE HEAP", "FREES"}}
		for _, w := range r.Workloads {
			rows = append(rows, slices.Concat([]string{w.Place(), w.Label(), w.Container, fmt.Sprint(w.Pods)}, w.Changes()[:4],
				[]string{cmp.Or(textOf(w.Use.Live, sizeOf), "-"), w.Frees.Short()}))
		}
		writeTable(&b, "", rows)
	}
	for _, w := range r.Workloads {
		w.writeDetails(&b)
	}
	fmt.Fprintf(&b, "\n%s\n%s\n", r.Scope(), strings.TrimSpace(r.Total()+" "+r.Collecting()))
	if len(r.Missing) > 0 {
		b.WriteString("\nPrometheus does not have these metrics:\n")
	}
	for _, m := range r.Missing {
		fmt.Fprintf(&b, "  %s: it would add %s\n", m.Source, m.WouldAdd)
	}
	_, err := io.WriteString(out, b.String())
	return err
}

func writeTable(b *strings.Builder, indent string, rows [][]string) {
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = cli.Printable(row[i])
		}
		fmt.Fprintln(table, indent+strings.Join(row, "\t"))
	}
	_ = table.Flush() // to a string
}

func (w *Workload) writeDetails(b *strings.Builder) {
	if len(w.Findings) == 0 && w.Holdout == nil {
		return
	}
	line := func(format string, args ...any) { b.WriteString(cli.Printable(fmt.Sprintf(format, args...)) + "\n") }
	b.WriteString("\n")
	line("%s %s, container %s", w.Place(), w.Label(), w.Container)
	for _, f := range w.Findings {
		line("  %s %s: %s", f.Severity, f.Code, f.Message)
		if words := f.Words(); words != "" {
			line("    to do: %s", words)
		}
	}
	for i, change := range w.Changes() {
		if isInTable := i < 4; !isInTable && w.Advice.texts()[i] != "" {
			line("  %s: %s", settingNames[i], change)
		}
	}
	if w.Command != "" {
		line("  fix: %s", w.Command)
	}
	for _, note := range w.Notes {
		line("  note: %s", note)
	}
	if w.Holdout == nil {
		return
	}
	line("  holdout: %s", w.Holdout.Summary())
	if len(w.Holdout.Measures) > 0 {
		rows := [][]string{{"", "HOLDOUT", "TREATED", "CHANGE", "VERDICT"}}
		for _, m := range w.Holdout.Measures {
			rows = append(rows, m.Cells())
		}
		writeTable(b, "    ", rows)
	}
}

// The methods below give the text that the terminal and the page share.

// Words returns the fix, unless that is the advice.
func (f Finding) Words() string {
	if f.isPatched {
		return ""
	}
	return f.Fix
}

// Place is the namespace, after any cluster.
func (w *Workload) Place() string { return strings.TrimPrefix(w.Cluster+"/"+w.Namespace, "/") }

// Label is KIND/NAME, as kubectl takes it.
func (w *Workload) Label() string { return strings.ToLower(w.Kind) + "/" + w.Name }

// Changes returns each setting, with an arrow to its new value if it has one.
func (w *Workload) Changes() []string {
	texts := w.Now.texts()
	for i, next := range w.Advice.texts() {
		texts[i] = cmp.Or(texts[i], "-")
		if next != "" {
			texts[i] += " → " + next
		}
	}
	return texts
}

// amounts yields each amount that is not zero, and its size as text.
func (f Frees) amounts() iter.Seq2[float64, string] {
	return func(yield func(float64, string) bool) {
		if bytes := float64(f.Bytes); (f.CPUs == 0 || yield(f.CPUs, cpuText(math.Abs(f.CPUs)))) && bytes != 0 {
			yield(bytes, size(math.Abs(bytes)))
		}
	}
}

// Short is for a table, where a cost has a minus sign.
func (f Frees) Short() string {
	var parts []string
	for amount, text := range f.amounts() {
		if amount < 0 {
			text = "-" + text
		}
		parts = append(parts, text)
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

// Scope says what was read.
func (r *Report) Scope() string {
	text := fmt.Sprintf("Read %s of history for %s, up to %s.", cli.Roughly(r.End.Sub(r.Start)), cli.Count(len(r.Workloads), "Go container"), r.End.Format(time.RFC3339))
	if r.Gone > 0 {
		text += fmt.Sprintf(" Left out %d more with no pod at that time.", r.Gone)
	}
	return text
}

// Total says what all the advice frees or costs.
func (r *Report) Total() string {
	if !slices.ContainsFunc(r.Workloads, func(w *Workload) bool { return w.Advice != Settings{} }) {
		if slices.ContainsFunc(r.Workloads, func(w *Workload) bool { return len(w.Findings) > 0 }) || len(r.Workloads) == 0 {
			return "No change is advised; the findings and warnings say why."
		}
		return "No setting needs to change."
	}
	var frees, costs []string
	for amount, text := range r.Frees.amounts() {
		if amount > 0 {
			frees = append(frees, text)
		} else {
			costs = append(costs, text)
		}
	}
	var parts []string
	if len(frees) > 0 {
		parts = append(parts, "frees "+strings.Join(frees, " and "))
	}
	if len(costs) > 0 {
		parts = append(parts, "costs "+strings.Join(costs, " and "))
	}
	if len(parts) == 0 {
		return "The advice leaves the total of the requests as it is."
	}
	return "In requests, the advice " + strings.Join(parts, ", and ") + "."
}

// Collecting says what the smaller heaps cost, or is "".
func (r *Report) Collecting() string {
	if r.Frees.CollectorCPUs == 0 {
		return ""
	}
	return fmt.Sprintf("Smaller heaps take about %s more for collections, which the CPU requests allow for.", cpuText(r.Frees.CollectorCPUs))
}
