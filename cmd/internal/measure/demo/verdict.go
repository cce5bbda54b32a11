package demo

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
)

// comparedFigure is one figure under one load.
type comparedFigure struct {
	name   string
	load   *analysis.Load
	figure *analysis.Figure
}

func comparedFigures(s *analysis.Sweep) []comparedFigure {
	bursts, fullLoad := s.Loads[0], s.Loads[len(s.Loads)-1]
	return []comparedFigure{
		{"p99 in light bursts", bursts, analysis.P99},
		{"throughput at full load", fullLoad, analysis.Throughput},
		{"p99 at full load", fullLoad, analysis.P99},
		{"peak memory", fullLoad, analysis.Memory},
	}
}

// printMedians prints the medians, with a column for each candidate.
func printMedians(w io.Writer, s *analysis.Sweep) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "Medians")
	for _, c := range s.Loads[0].Candidates {
		fmt.Fprint(table, "\t", c.Name)
	}
	for _, m := range comparedFigures(s) {
		fmt.Fprint(table, "\n  ", m.name)
		for _, c := range m.load.Candidates {
			cell := "-"
			if median, ok := c.Median(m.figure); ok {
				cell = m.figure.Format(median.Value)
			}
			fmt.Fprint(table, "\t", cell)
		}
	}
	fmt.Fprint(table, "\n\n")
	_ = table.Flush()
}

// printVerdict compares the last candidate, fitprocs, with each of the others.
func printVerdict(w io.Writer, s *analysis.Sweep) {
	for _, l := range s.Loads {
		// Failed requests are quick, so they could make a candidate look faster.
		if slices.ContainsFunc(l.Candidates, func(c *analysis.Candidate) bool { return c.Errors > 0 || len(c.Failures) > 0 }) {
			fmt.Fprint(w, "No verdict: some requests failed. Stop other work and run the demo again.\n\n")
			return
		}
	}
	ours := len(s.Loads[0].Candidates) - 1
	for i, other := range s.Loads[0].Candidates[:ours] {
		names := map[string][]string{}
		var evidence strings.Builder
		for _, m := range comparedFigures(s) {
			if !m.load.Has(m.figure) {
				continue
			}
			outcome, ratio := outcomeOf(m.figure, m.load.Candidates[ours], m.load.Candidates[i])
			names[outcome] = append(names[outcome], m.name)
			if outcome != unjudged {
				fmt.Fprintf(&evidence, "    %-23s  %.2f× (95%% interval %.2f× to %.2f×)\n", m.name, ratio.Value, ratio.Low, ratio.High)
			}
		}
		fmt.Fprintf(w, "Verdict on fitprocs, against %s:\n", other.Name)
		for _, sentence := range []struct{ outcome, start string }{
			{better, "It is better on"}, {worse, "It is worse on"},
			{unclear, "There is no clear difference in"}, {unjudged, "There were too few rounds to judge"},
		} {
			if list := names[sentence.outcome]; len(list) > 0 {
				fmt.Fprintf(w, "  %s %s.\n", sentence.start, analysis.JoinWithAnd(list))
			}
		}
		fmt.Fprintln(w, evidence.String())
	}
}
