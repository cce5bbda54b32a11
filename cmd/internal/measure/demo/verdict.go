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
		names := map[analysis.Outcome][]string{}
		var evidence strings.Builder
		for _, m := range comparedFigures(s) {
			if !m.load.Has(m.figure) {
				continue
			}
			result := analysis.Compare(m.load.Candidates[ours], m.load.Candidates[i], m.figure, analysis.AnyDifference)
			if result.Outcome == analysis.NoWorse {
				result.Outcome = analysis.Inconclusive
			}
			names[result.Outcome] = append(names[result.Outcome], m.name)
			if result.Ratio != nil && result.Ratio.Bounded() {
				fmt.Fprintf(&evidence, "    %-23s  %s\n", m.name, result.Ratio.Times())
			}
		}
		fmt.Fprintf(w, "Verdict on fitprocs, against %s:\n", other.Name)
		for _, sentence := range []struct {
			outcome analysis.Outcome
			start   string
		}{
			{analysis.Better, "It is better on"}, {analysis.Worse, "It is worse on"},
			{analysis.Inconclusive, "There is no clear difference in"}, {analysis.TooFewRuns, "There were too few rounds to judge"},
		} {
			if list := names[sentence.outcome]; len(list) > 0 {
				fmt.Fprintf(w, "  %s %s.\n", sentence.start, analysis.JoinWithAnd(list))
			}
		}
		fmt.Fprintln(w, evidence.String())
	}
}

// explanation says what lies behind the figures. It mentions throttling only if the
// kernel counted some.
func explanation(s *analysis.Sweep, cpus int) string {
	const oftenThrottled = 25 // percent of periods
	fullLoad := s.Loads[len(s.Loads)-1]
	throttled, counted := fullLoad.Candidates[0].Median(analysis.Throttled)
	switch {
	case fullLoad.Candidates[0].IsNumber():
		return "No CPU limit could be set, so this sweep shows only the effect of GOMAXPROCS. fitprocs changes\nnothing without a limit. To see what it does, run the demo as root or with Docker."
	case cpus == 1:
		return "This machine has one CPU, so a higher GOMAXPROCS cannot help: any gain comes from the heap budget."
	case !counted:
		return "With a CPU limit of 1, Go sets GOMAXPROCS to 2 and automaxprocs sets it to 1.\nThe kernel's counts of throttling could not be read here."
	case throttled.Value < oftenThrottled:
		return "The service seldom reached its CPU limit, so this demo shows little. Stop other work and run it again."
	}
	return fmt.Sprintf("With a CPU limit of 1, Go sets GOMAXPROCS to 2, and at full load the service was throttled in %.0f%% of periods.\nautomaxprocs sets it to 1. So does fitprocs, which also uses spare memory to collect garbage less\noften. One thread is slower than two in light bursts; the import fitprocs/adaptive is for those.", throttled.Value)
}
