package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/benchmarks/internal/bench"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

// report prints the tables of the saved runs. Failed requests are an error.
func (p *plan) report(w io.Writer) error {
	rows, example, err := p.savedRows()
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return fmt.Errorf("%s holds no whole round to report", p.out)
	}
	var page bench.Markdown
	p.writeSetting(&page, rows, example)
	for _, cpuLimit := range p.cpuLimits {
		if rows := only(rows, func(r row) bool { return r.cpuLimit == cpuLimit }); len(rows) > 0 {
			writeCPULimit(&page, rows)
		}
	}
	_, err = io.WriteString(w, page.String())
	if failed := failures(rows); len(failed) > 0 {
		err = errors.Join(err, fmt.Errorf("requests failed, so these runs are not to be trusted:\n%s", strings.Join(failed, "\n")))
	}
	return err
}

func (p *plan) writeSetting(page *bench.Markdown, rows []row, example *results.Results) {
	var rounds []int
	for _, r := range rows {
		for _, runs := range r.runs {
			rounds = append(rounds, len(runs))
		}
	}
	count := fmt.Sprint(slices.Min(rounds))
	if slices.Max(rounds) > slices.Min(rounds) {
		count += fmt.Sprint(" to ", slices.Max(rounds))
	}
	m := example.Machine
	page.Paragraph("Measured on %d CPUs (%s) with %s and %s. Figures are medians of %s interleaved runs of %v s, after a warm-up of %v s; ratios have 95%% intervals from %d runs up.",
		m.CPUs, m.CPUModel, m.GoVersion, m.Runner, count, example.Plan.DurationS, example.Plan.WarmupS, analysis.MinRounds)
	page.Paragraph("fitprocs and automemlimit are told of a memory limit of %d MiB, which no cgroup enforces. The candidate automemlimit also uses automaxprocs. The candidate heapbudget is the heap budget alone, adaptive is adaptive mode alone, and full is both. The percentage in a load's name is its share of the server's capacity multiplied by the CPU limit.", memoryMiB)
	page.Table("Server", "Version", "Each request", "Capacity: requests/s with GOMAXPROCS=1 and a CPU limit of 1")
	for _, s := range p.servers {
		if capacity, err := p.capacity(s); err == nil {
			page.Row(s.name, p.version(s), s.work, fmt.Sprintf("%.0f", capacity))
		}
	}
}

func writeCPULimit(page *bench.Markdown, rows []row) {
	page.Paragraph("## CPU limit %v", rows[0].cpuLimit)
	writeMedians(page, rows, "Requests/s, p99 ms", "%.0f, %.1f", analysis.Throughput, analysis.P99)
	writeMedians(page, rows, "CPU ms per request, peak resident MiB", "%.2f, %.0f", cpuPerRequest, analysis.Memory)
	if rows[0].baseline(analysis.P99) == "" {
		page.Paragraph("There are no ratios, since neither %s nor %s ran.", goDefault, automaxprocs)
		return
	}
	writeRatios(page, rows, "p99", analysis.P99)
	writeRatios(page, only(rows, func(r row) bool { return r.fullLoad }), "Throughput", analysis.Throughput)
	writeRatios(page, only(rows, func(r row) bool { return r.closed && !r.fullLoad }), "Throughput", analysis.Throughput)

	page.Table("Target", "Required", "Stretch goal", "Measured", "Verdict")
	for _, t := range targets {
		required := t.bound(t.required)
		if t.eachRow {
			required = fmt.Sprint("not significantly above ", t.required)
		}
		measured, verdict := t.judge(rows)
		page.Row(t.title, required, t.bound(t.stretchGoal), measured, verdict)
	}
	if rows[0].cpuLimit != targetCPULimit {
		page.Paragraph("The targets are set for a CPU limit of %d, so these verdicts are only for comparison.", targetCPULimit)
	}
}

func writeMedians(page *bench.Markdown, rows []row, title, format string, figures ...*analysis.Figure) {
	page.Table(append([]string{title}, rows[0].names...)...)
	for _, r := range rows {
		cells := []string{r.title}
		for _, name := range rows[0].names {
			var medians []any
			for _, f := range figures {
				median := math.NaN()
				if values := r.values(name, f); len(values) > 0 {
					median = bench.Median(values)
				}
				medians = append(medians, median)
			}
			cells = append(cells, fmt.Sprintf(format, medians...))
		}
		page.Row(cells...)
	}
}

func writeRatios(page *bench.Markdown, rows []row, title string, f *analysis.Figure) {
	if len(rows) == 0 {
		return
	}
	headings := []string{title + " divided by the better of Go and automaxprocs", "The better of the two"}
	var compared []string
	for _, name := range rows[0].names {
		switch name {
		case goDefault, automaxprocs, automemlimit:
		case twin:
			headings, compared = append(headings, "Noise: ratio of two identical candidates"), append(compared, name)
		default:
			headings, compared = append(headings, name), append(compared, name)
		}
	}
	line := func(title, baseline string, ratio func(name string) analysis.Estimate) {
		cells := []string{title, baseline}
		for _, name := range compared {
			cells = append(cells, bench.FormatRatio(ratio(name)))
		}
		page.Row(cells...)
	}
	page.Table(headings...)
	for _, r := range rows {
		line(r.title, r.baseline(f), func(name string) analysis.Estimate { return r.ratio(name, f) })
	}
	line("**Geometric mean**", "", func(name string) analysis.Estimate { return meanRatio(rows, name, f) })
}
