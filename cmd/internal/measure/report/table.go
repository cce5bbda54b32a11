package report

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// A table has a row for each candidate, and no column that would be empty.
type table struct {
	Columns []column
	Rows    []row
}

type column struct {
	Name, Unit string
	AlignLeft  bool
	// ShowInterval shows the column's intervals in a terminal too, which has no room for all.
	ShowInterval bool

	cell func(*analysis.Candidate) cell
}

type row struct {
	Cells  []cell
	Winner bool
}

type cell struct{ Text, Interval string }

// absent stands for a figure that was not measured.
const absent = "-"

func newTable(l *analysis.Load, columns []column) table {
	columns = slices.DeleteFunc(columns, func(col column) bool {
		return !slices.ContainsFunc(l.Candidates, func(c *analysis.Candidate) bool { return col.cell(c).Text != absent })
	})
	if len(columns) == 0 {
		return table{}
	}
	first := column{Name: candidateLabel(l), AlignLeft: true, cell: func(c *analysis.Candidate) cell { return cell{Text: cli.Printable(c.Name)} }}
	t := table{Columns: append([]column{first}, columns...)}
	for _, c := range l.Candidates {
		r := row{Winner: c == l.Winner}
		for _, col := range t.Columns {
			r.Cells = append(r.Cells, col.cell(c))
		}
		t.Rows = append(t.Rows, r)
	}
	return t
}

// candidateLabel heads the names of the candidates.
func candidateLabel(l *analysis.Load) string {
	if slices.ContainsFunc(l.Candidates, (*analysis.Candidate).IsNumber) {
		return "GOMAXPROCS"
	}
	return "candidate"
}

func figuresTable(l *analysis.Load) table {
	figures := []*analysis.Figure{l.Speed}
	if l.Kind != results.Batch {
		figures = []*analysis.Figure{analysis.Throughput, analysis.P50, analysis.P90, analysis.P99, analysis.P999}
	}
	if !slices.Contains(figures, l.Goal) {
		figures = append(figures, l.Goal)
	}
	columns := []column{{Name: "verdict", AlignLeft: true, cell: func(c *analysis.Candidate) cell { return cell{Text: verdict(l, c)} }}}
	for _, f := range figures {
		col := figureColumn(f)
		col.ShowInterval = f == l.Goal || f == l.Speed
		columns = append(columns, col)
	}
	speedup := column{Name: "speed-up", ShowInterval: true, cell: func(c *analysis.Candidate) cell { return speedupCell(l, c) }}
	if l.Size != nil {
		speedup = column{Name: "runs", cell: func(c *analysis.Candidate) cell { return cell{Text: fmt.Sprint(len(c.Runs) + len(c.Failures))} }}
	} else if l.Kind != results.Batch || l.SpeedupIn != l.Speed {
		speedup.Unit = "in " + l.SpeedupIn.Name
	}
	return newTable(l, append(columns, speedup, column{Name: "errors", cell: errorsCell}, column{Name: "failed", Unit: "runs", cell: failuresCell}))
}

// tablesOf returns the tables that a load has figures for.
func tablesOf(p results.Plan, l *analysis.Load) []table {
	of := func(columns []column, figures ...*analysis.Figure) table {
		for _, f := range figures {
			columns = append(columns, figureColumn(f))
		}
		return newTable(l, columns)
	}
	return slices.DeleteFunc([]table{
		figuresTable(l),
		requestsTable(p, l),
		of([]column{{Name: "live", Unit: "GOMAXPROCS", cell: liveCell}}, analysis.CPU, analysis.Throttled, analysis.ThrottledTime, analysis.Memory, analysis.Threads, analysis.GeneratorCPU, analysis.GeneratorLag),
		of(nil, analysis.GCCycles, analysis.GCCycle, analysis.GCPause, analysis.GCPauseMax),
		memoryTable(l),
	}, func(t table) bool { return len(t.Rows) == 0 })
}

// requestsTable has a row for each of a load's several requests, under the recommended
// candidate or else the first that ran.
func requestsTable(p results.Plan, l *analysis.Load) table {
	const maxRows = 20
	ran := slices.IndexFunc(l.Candidates, func(c *analysis.Candidate) bool { return len(c.Runs) > 0 })
	if ran < 0 {
		return table{}
	}
	c := cmp.Or(l.Winner, l.Candidates[ran])
	requests := c.ByRequest(p, analysis.P99)
	first := column{Name: "request", Unit: cli.Printable("with " + c.Label()), AlignLeft: true}
	if len(requests) > maxRows {
		first.Name, requests = fmt.Sprintf("the worst %d of %d requests", maxRows, len(requests)), requests[:maxRows]
	}
	figures := []column{figureColumn(analysis.P50), figureColumn(analysis.P90), figureColumn(analysis.P99), {Name: "errors", cell: errorsCell}}
	t := table{Columns: append([]column{first, {Name: "requests"}}, figures...)}
	for _, request := range requests {
		r := row{Cells: []cell{{Text: cli.Printable(withoutHost(request))}, {Text: analysis.Number(request.Requests)}}}
		for _, col := range figures {
			r.Cells = append(r.Cells, col.cell(request.Candidate))
		}
		t.Rows = append(t.Rows, r)
	}
	return t
}

// withoutHost names a request briefly, since all of a load's go to one address.
func withoutHost(r analysis.Request) string {
	if u, err := url.Parse(r.URL); err == nil {
		r.URL = u.RequestURI()
	}
	return fmt.Sprintf("%d: %.60s", r.Number, r.Request.Label())
}

func figureColumn(f *analysis.Figure) column {
	return column{Name: cli.Printable(f.Name), Unit: f.Unit, cell: func(c *analysis.Candidate) cell {
		e, ok := c.Median(f)
		if !ok {
			return cell{Text: absent}
		}
		return estimateCell(e, analysis.Number)
	}}
}

func estimateCell(e analysis.Estimate, format func(float64) string) cell {
	if !e.Bounded() {
		return cell{Text: format(e.Value)}
	}
	dash := "–"
	if e.Low < 0 {
		dash = " to "
	}
	return cell{format(e.Value), format(e.Low) + dash + format(e.High)}
}

func speedupCell(l *analysis.Load, c *analysis.Candidate) cell {
	e, ok := l.Speedup(c)
	if !ok {
		return cell{Text: absent}
	}
	out := estimateCell(e, func(v float64) string { return fmt.Sprintf("%.2f", v) })
	if c == l.Candidates[0] {
		out = cell{Text: "1.00"}
	}
	out.Text += "×"
	return out
}

// liveCell gives the GOMAXPROCS that the runs were seen with.
func liveCell(c *analysis.Candidate) cell {
	var seen []int
	for _, run := range c.Runs {
		if run.Live != nil {
			seen = append(seen, run.Live.GOMAXPROCS)
		}
	}
	if len(seen) == 0 {
		return cell{Text: absent}
	}
	low, high := slices.Min(seen), slices.Max(seen)
	if low == high {
		return cell{Text: fmt.Sprint(low)}
	}
	return cell{Text: fmt.Sprintf("%d–%d", low, high)}
}

func errorsCell(c *analysis.Candidate) cell {
	if !slices.ContainsFunc(c.Runs, func(run results.Run) bool { return run.Errors != nil || run.Timeouts != nil }) {
		return cell{Text: absent}
	}
	return cell{Text: analysis.Number(c.Errors)}
}

func failuresCell(c *analysis.Candidate) cell {
	if len(c.Failures) == 0 {
		return cell{Text: absent}
	}
	return cell{Text: fmt.Sprint(len(c.Failures))}
}

func verdict(l *analysis.Load, c *analysis.Candidate) string {
	switch {
	case c == l.Winner:
		return "use this"
	case l.Size != nil && l.Size.Next == nil && c.ObjectiveStatus == analysis.Undecided:
		return "not needed"
	case l.Size != nil:
		return string(c.ObjectiveStatus)
	case c.Verdict == analysis.NotBeaten:
		return "not beaten"
	case c.Verdict == analysis.RuledOut:
		return "ruled out"
	case c.Verdict == analysis.Beaten:
		return "beaten"
	}
	return absent
}
