package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// proseWidth is where sentences wrap.
const proseWidth = 96

// Print writes the tables and verdicts to stdout, and warnings to stderr.
func Print(stdout, stderr io.Writer, r *results.Results) error {
	doc := newDocument(r)
	_, err := io.WriteString(stdout, doc.text(cli.UseColor(stdout)))
	for _, w := range doc.Warnings {
		cli.Warnf(stderr, "%s", w)
	}
	return err
}

// text puts each verdict after its tables, since the end of the output is what stays
// visible in a terminal.
func (d *document) text(color bool) string {
	paint := func(code, s string) string {
		if !color {
			return s
		}
		return "\x1b[" + code + "m" + s + "\x1b[0m"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s.\n%s\n", d.Subject, strings.Join(d.Notes, "\n"))
	for _, s := range d.Sections {
		fmt.Fprintf(&b, "\n%s\n", paint("1", s.Title))
		for _, t := range s.Tables {
			head, rows := t.lines()
			for i := range rows {
				if t.Rows[i].Winner {
					rows[i] = paint("32", rows[i])
				}
			}
			fmt.Fprintf(&b, "\n%s\n", strings.Join(append(head, rows...), "\n"))
		}
		fmt.Fprintf(&b, "\n%s\n", paint("1", s.Headline+"."))
		for _, reason := range s.Reasons {
			fmt.Fprintf(&b, "  - %s\n", strings.Join(wrap(reason), "\n    "))
		}
		for _, snippet := range s.Snippets {
			fmt.Fprintf(&b, "\n%s:\n\n%s\n", strings.Join(wrap(snippet.Name), "\n"), snippet.Value)
		}
	}
	return b.String()
}

// lines lays the table out in columns of a fixed-width font.
func (t table) lines() (head, rows []string) {
	lines := make([]string, 2+len(t.Rows))
	for i, col := range t.Columns {
		texts := append([]string{col.Name, col.Unit}, t.columnTexts(i)...)
		for j, text := range pad(texts, col.AlignLeft) {
			lines[j] += "  " + text
		}
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return slices.DeleteFunc(slices.Clone(lines[:2]), func(s string) bool { return s == "" }), lines[2:]
}

// columnTexts lines up a column's values, with their intervals after them.
func (t table) columnTexts(i int) []string {
	var values, intervals []string
	for _, r := range t.Rows {
		values = append(values, r.Cells[i].Text)
		intervals = append(intervals, formatIfSet(" (%s)", r.Cells[i].Interval))
	}
	if t.Columns[i].ShowInterval {
		for j, interval := range pad(intervals, true) {
			values[j] += interval
		}
	}
	return values
}

func pad(texts []string, left bool) []string {
	width := 0
	for _, text := range texts {
		width = max(width, uniseg.StringWidth(text))
	}
	padded := make([]string, len(texts))
	for i, text := range texts {
		space := strings.Repeat(" ", width-uniseg.StringWidth(text))
		padded[i] = space + text
		if left {
			padded[i] = text + space
		}
	}
	return padded
}

func wrap(prose string) []string {
	var lines []string
	for word := range strings.FieldsSeq(prose) {
		if last := len(lines) - 1; last >= 0 && uniseg.StringWidth(lines[last]+word) < proseWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
