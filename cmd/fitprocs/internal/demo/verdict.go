package demo

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
)

// measure is one figure under one load.
type measure struct {
	name   string
	load   *analysis.Load
	figure *analysis.Figure
}

func measures(s *analysis.Sweep) []measure {
	bursts, saturated := s.Loads[0], s.Loads[len(s.Loads)-1]
	return []measure{
		{"p99 in light bursts", bursts, analysis.P99},
		{"saturated throughput", saturated, analysis.Throughput},
		{"saturated p99", saturated, analysis.P99},
		{"peak memory", saturated, analysis.Memory},
	}
}

// sideBySide prints the medians, with a column for each candidate.
func sideBySide(w io.Writer, s *analysis.Sweep) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "Medians")
	for _, c := range s.Loads[0].Candidates {
		fmt.Fprint(table, "\t", c.Name)
	}
	for _, m := range measures(s) {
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

// verdict sets the last candidate, fitprocs, against each of the others.
func verdict(w io.Writer, s *analysis.Sweep) {
	for _, l := range s.Loads {
		// Failing is quick, so it could pass for a gain.
		if slices.ContainsFunc(l.Candidates, func(c *analysis.Candidate) bool { return c.Errors > 0 || len(c.Failures) > 0 }) {
			fmt.Fprint(w, "No verdict: some requests failed. Stop other work and run the demo again.\n\n")
			return
		}
	}
	ours := len(s.Loads[0].Candidates) - 1
	for i, peer := range s.Loads[0].Candidates[:ours] {
		names := map[string][]string{}
		var evidence strings.Builder
		for _, m := range measures(s) {
			if !m.load.Has(m.figure) {
				continue
			}
			outcome, ratio := outcomeOf(m.figure, m.load.Candidates[ours], m.load.Candidates[i])
			names[outcome] = append(names[outcome], m.name)
			if outcome != unjudged {
				fmt.Fprintf(&evidence, "    %-20s  %.2f× (95%% interval %.2f× to %.2f×)\n", m.name, ratio.Value, ratio.Low, ratio.High)
			}
		}
		fmt.Fprintf(w, "Verdict on fitprocs, against %s:\n", peer.Name)
		for _, sentence := range []struct{ outcome, start string }{
			{better, "It is better on"}, {worse, "It is worse on"},
			{unclear, "There is no clear difference in"}, {unjudged, "There were too few rounds to judge"},
		} {
			if list := names[sentence.outcome]; len(list) > 0 {
				fmt.Fprintf(w, "  %s %s.\n", sentence.start, inWords(list))
			}
		}
		fmt.Fprintln(w, evidence.String())
	}
}

func inWords(list []string) string {
	last := len(list) - 1
	if last == 0 {
		return list[0]
	}
	return strings.Join(list[:last], ", ") + " and " + list[last]
}
