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
func (r *Report) WriteText(w io.Writer) error {
	var b strings.Builder
	if len(r.Workloads) > 0 {
		table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAMESPACE\tWORKLOAD\tCONTAINER\tPODS\tWORST\tFINDINGS")
		for _, row := range r.Workloads {
			var codes []string
			for _, f := range row.Findings {
				codes = append(codes, f.Code)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n", row.Namespace, row.label(), row.Container, row.Pods,
				cmp.Or(row.worst().Severity, "ok"), cmp.Or(strings.Join(codes, ","), "-"))
		}
		if err := table.Flush(); err != nil {
			return err
		}
		b.WriteString("\n")
	}
	for _, row := range r.Workloads {
		row.writeDetails(&b)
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
	_, err := fmt.Fprintln(w, b.String())
	return err
}

func (w *Workload) writeDetails(b *strings.Builder) {
	if len(w.Findings) == 0 {
		return
	}
	fmt.Fprintf(b, "%s %s, container %s\n", w.Namespace, w.label(), w.Container)
	for _, f := range w.Findings {
		fmt.Fprintf(b, "  %s %s (%d of %s): %s\n", f.Severity, f.Code, f.Pods, cli.Count(w.Pods, "pod"), f.Message)
	}
	// The command has a line to itself, since some interactive shells do not accept comments.
	label := "fix"
	if w.fix.Command != "" {
		fmt.Fprintf(b, "  fix: %s\n", w.fix.Command)
		label = "note"
	}
	for _, note := range w.fix.Notes {
		fmt.Fprintf(b, "  %s: %s\n", label, note)
		label = "note"
	}
	b.WriteString("\n")
}

func (w *Workload) label() string { return strings.ToLower(w.Kind) + "/" + w.Name }

func (u Unchecked) label() string { return u.Namespace + "/" + u.Pod + "/" + u.Container }
