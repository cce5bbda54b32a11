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
	for _, quota := range p.quotas {
		if rows := only(rows, func(r row) bool { return r.quota == quota }); len(rows) > 0 {
			writeQuota(&page, rows)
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
	page.Paragraph("The memory limit of %d MiB is stated to fitprocs and automemlimit, and no cgroup enforces it. The candidate automemlimit has automaxprocs too. Loads are shares of the capacity, times the quota.", memoryMiB)
	page.Table("Server", "Version", "Each request", "Capacity: requests/s of one P under a quota of 1")
	for _, s := range p.servers {
		if capacity, err := p.capacity(s); err == nil {
			page.Row(s.name, p.version(s), s.work, fmt.Sprintf("%.0f", capacity))
		}
	}
}

func writeQuota(page *bench.Markdown, rows []row) {
	page.Paragraph("## Quota %v", rows[0].quota)
	writeMedians(page, rows, "Requests/s, p99 ms", "%.0f, %.1f", analysis.Throughput, analysis.P99)
	writeMedians(page, rows, "CPU ms a request, peak resident MiB", "%.2f, %.0f", cpuPerRequest, analysis.Memory)
	if rows[0].betterPeer(analysis.P99) == "" {
		page.Paragraph("There are no ratios, since neither %s nor %s ran.", goDefault, automaxprocs)
		return
	}
	writeRatios(page, rows, "p99", analysis.P99)
	writeRatios(page, only(rows, func(r row) bool { return r.saturated }), "Throughput", analysis.Throughput)
	writeRatios(page, only(rows, func(r row) bool { return r.closed && !r.saturated }), "Throughput", analysis.Throughput)

	page.Table("Target", "Must", "Aim for", "Measured", "Verdict")
	for _, t := range targets {
		must := t.bound(t.must)
		if t.eachRow {
			must = fmt.Sprint("not significantly above ", t.must)
		}
		measured, verdict := t.judge(rows)
		page.Row(t.title, must, t.bound(t.aim), measured, verdict)
	}
	if rows[0].quota != targetQuota {
		page.Paragraph("The targets are set for a quota of %d, so these verdicts are only for comparison.", targetQuota)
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
	headings := []string{title + " over the better peer's", "Better peer"}
	var compared []string
	for _, name := range rows[0].names {
		switch name {
		case goDefault, automaxprocs, automemlimit:
		case twin:
			headings, compared = append(headings, "Control: twin over full"), append(compared, name)
		default:
			headings, compared = append(headings, name), append(compared, name)
		}
	}
	line := func(title, peer string, ratio func(name string) analysis.Estimate) {
		cells := []string{title, peer}
		for _, name := range compared {
			cells = append(cells, bench.FormatRatio(ratio(name)))
		}
		page.Row(cells...)
	}
	page.Table(headings...)
	for _, r := range rows {
		line(r.title, r.betterPeer(f), func(name string) analysis.Estimate { return r.ratio(name, f) })
	}
	line("**Geometric mean**", "", func(name string) analysis.Estimate { return meanRatio(rows, name, f) })
}
