package report

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// Comparison is the JSON of fitprocs compare.
type Comparison struct {
	Schema   int              `json:"schema"`
	Outcome  analysis.Outcome `json:"outcome"`
	Figures  []comparedFigure `json:"figures"`
	Warnings []string         `json:"warnings"`
}

type comparedFigure struct {
	Load      string           `json:"load"`
	Candidate string           `json:"candidate"`
	Figure    string           `json:"figure"`
	Unit      string           `json:"unit"`
	Old       float64          `json:"old"`
	New       float64          `json:"new"`
	Ratio     *float64         `json:"ratio"`
	RatioLow  *float64         `json:"ratio_low"`
	RatioHigh *float64         `json:"ratio_high"`
	Tolerance float64          `json:"tolerance"`
	Outcome   analysis.Outcome `json:"outcome"`
}

// NewComparison returns the JSON of c.
func NewComparison(c *analysis.Changes) Comparison {
	doc := Comparison{Schema: cli.Schema, Outcome: c.Outcome(), Warnings: append([]string{}, c.Warnings...)}
	for _, row := range c.Rows {
		f := comparedFigure{Load: row.Load, Candidate: row.Candidate, Figure: row.Name, Unit: row.Figure.Unit,
			Old: row.Old, New: row.New, Tolerance: row.Tolerance, Outcome: row.Outcome}
		if r := row.Ratio; r != nil {
			f.Ratio = &r.Value
			if r.Bounded() {
				f.RatioLow, f.RatioHigh = &r.Low, &r.High
			}
		}
		doc.Figures = append(doc.Figures, f)
	}
	return doc
}

const changesNote = "Figures are medians over runs. With 95% confidence, every true change is within the interval in brackets."

// changes is how a new build differs from an old one, for people.
type changes struct {
	Verdict, Note string
	Table         table
}

// changesWithin compares the two builds of a sweep, as compare does by default. It returns
// nil for any other sweep.
func changesWithin(r *results.Results) *changes {
	before, after, err := analysis.SplitBuilds(r)
	if err != nil || r.Plan.Adopt {
		return nil
	}
	c, err := analysis.CompareResults(before, after, analysis.ChangeOptions{Tolerances: map[string]float64{"": analysis.DefaultTolerance}})
	if err != nil {
		return nil
	}
	return describeChanges(c)
}

func describeChanges(c *analysis.Changes) *changes {
	t := table{Columns: []column{
		{Name: "load", AlignLeft: true}, {Name: "candidate", AlignLeft: true}, {Name: "figure", AlignLeft: true}, {Name: "old"}, {Name: "new"},
		{Name: "change", ShowInterval: true, AlignLeft: true}, {Name: "tolerance"}, {Name: "verdict", AlignLeft: true},
	}}
	percent := func(ratio float64) string { return fmt.Sprintf("%+.1f%%", 100*(ratio-1)) }
	for _, r := range c.Rows {
		change := cell{Text: absent}
		if r.Ratio != nil {
			change.Text = fmt.Sprintf("%7s", percent(r.Ratio.Value))
			if r.Ratio.Bounded() {
				change.Interval = percent(r.Ratio.Low) + " to " + percent(r.Ratio.High)
			}
		}
		t.Rows = append(t.Rows, row{Cells: []cell{
			{Text: cli.Printable(results.LoadLabel(r.Load))}, {Text: cli.Printable(r.Candidate)}, {Text: cli.Printable(r.Figure.Name)},
			{Text: r.Figure.Format(r.Old)}, {Text: r.Figure.Format(r.New)}, change,
			{Text: analysis.Number(100*r.Tolerance) + "%"}, {Text: string(r.Outcome)},
		}})
	}
	return &changes{ChangesVerdict(c), changesNote, t}
}

// PrintChanges writes a table of the changes, and the verdict.
func PrintChanges(w io.Writer, c *analysis.Changes) error {
	d := describeChanges(c)
	head, rows := d.Table.lines()
	_, err := fmt.Fprintf(w, "%s\n\n%s\n\n%s\n", d.Note, strings.Join(append(head, rows...), "\n"), strings.Join(wrap(d.Verdict), "\n"))
	return err
}

// PrintChangesMarkdown is PrintChanges for a comment on a pull request. It has the warnings too.
func PrintChangesMarkdown(w io.Writer, c *analysis.Changes) error {
	var b bytes.Buffer
	describeChanges(c).markdown(&b)
	markdownWarnings(&b, printable(c.Warnings))
	_, err := b.WriteTo(w)
	return err
}

// ChangesVerdict says in a sentence or two how the new build stands.
func ChangesVerdict(c *analysis.Changes) string {
	outcome := c.Outcome()
	var names []string
	seen := map[string]bool{}
	for _, row := range c.Rows {
		if row.Outcome == outcome && !seen[row.Figure.Name] {
			seen[row.Figure.Name] = true
			names = append(names, cli.Printable(row.Figure.Name))
		}
	}
	figures := strings.Join(names, ", ")
	switch outcome {
	case analysis.Worse:
		return "The new build is clearly worse in: " + figures + "."
	case analysis.TooFewRuns:
		return fmt.Sprintf("There are too few runs to judge: each build needs %d finished runs. To add some, repeat the sweep with --resume and more --rounds.", analysis.MinRounds)
	case analysis.Inconclusive:
		return "Nothing is clearly worse, but the runs cannot rule out that the new build is worse in: " + figures + ". More rounds may settle it."
	case analysis.Better:
		return "The new build is no worse in any figure, and clearly better in: " + figures + "."
	}
	return "The new build is no worse in any figure, within the tolerance."
}
