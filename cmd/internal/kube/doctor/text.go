package doctor

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// WriteText prints a table, each container's findings and fix, and what was not checked.
// The reasons are left out unless it is verbose.
func (r *Report) WriteText(w io.Writer, verbose bool) error {
	var b strings.Builder
	if len(r.Workloads) > 0 {
		table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAMESPACE\tWORKLOAD\tCONTAINER\tPODS\tIN GC\tWORST\tFINDINGS")
		for _, row := range r.Workloads {
			var codes []string
			for _, f := range row.Findings {
				codes = append(codes, f.Code)
			}
			inGC := "-"
			if row.Collector != nil {
				inGC = fmt.Sprintf("%.0f%%", 100*row.Collector.CPUShare)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\t%s\n", row.Namespace, row.label(), row.Container, row.Pods, inGC,
				cmp.Or(row.worst().Severity, "ok"), cmp.Or(strings.Join(codes, ","), "-"))
		}
		if err := table.Flush(); err != nil {
			return err
		}
		b.WriteString("\n")
	}
	for _, row := range r.Workloads {
		row.writeDetails(&b, verbose)
	}
	if len(r.Unanswered) > 0 {
		b.WriteString("Nodes that did not answer:\n")
		for _, n := range r.Unanswered {
			fmt.Fprintf(&b, "  %s (%s): %s\n", n.Name, cli.Count(n.Pods, "pod"), n.Reason)
		}
		b.WriteString("\n")
	}
	if len(r.Unchecked) > 0 {
		b.WriteString("Containers that were not checked:\n")
		for _, u := range r.Unchecked {
			fmt.Fprintf(&b, "  %s: %s\n", u.label(), u.Reason)
		}
		b.WriteString("\n")
	}
	fmt.Fprintf(&b, "Checked %s.", cli.Count(r.Checked, "container"))
	if r.Checked > 0 && len(r.Workloads) == 0 {
		b.WriteString(" No Go program was found.")
	}
	if r.OldestScan != nil {
		fmt.Fprintf(&b, " The oldest scan began at %s.", r.OldestScan.Format(time.RFC3339))
	}
	if worth := r.Worth.String(); worth != "" {
		b.WriteString("\nAll the fixes are worth: " + worth)
	}
	_, err := fmt.Fprintln(w, b.String())
	return err
}

func (w *Workload) writeDetails(b *strings.Builder, verbose bool) {
	if len(w.Findings) == 0 {
		return
	}
	fmt.Fprintf(b, "%s %s, container %s\n", w.Namespace, w.label(), w.Container)
	for _, f := range w.Findings {
		text := f.Summary
		if verbose {
			text = f.Message
		}
		fmt.Fprintf(b, "  %s %s (%d of %s): %s\n", f.Severity, f.Code, f.Pods, cli.Count(w.Pods, "pod"), text)
	}
	// The command has a line to itself, since some interactive shells do not accept comments.
	label := "fix"
	if w.fix.Command != "" {
		fmt.Fprintf(b, "  fix: %s\n", w.fix.Command)
		label = "note"
	}
	for _, note := range w.fix.Notes {
		if verbose || note != w.advice {
			fmt.Fprintf(b, "  %s: %s\n", label, note)
			label = "note"
		}
	}
	if worth := w.Worth.String(); worth != "" {
		fmt.Fprintf(b, "  worth: %s\n", worth)
	}
	b.WriteString("\n")
}

func (w *Workload) label() string { return strings.ToLower(w.Kind) + "/" + w.Name }

func (u Unchecked) label() string { return u.Namespace + "/" + u.Pod + "/" + u.Container }
