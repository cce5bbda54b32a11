package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/host"
)

// report prints the tables of the saved runs.
func (p *plan) report(w io.Writer) error {
	var page markdown
	for _, s := range p.suites {
		saved, err := p.load(s)
		if err != nil {
			return err
		}
		if rows := s.rows(saved); len(rows) > 0 {
			if err := p.writeSuite(&page, s, rows); err != nil {
				return err
			}
		}
	}
	if page.Len() == 0 {
		return fmt.Errorf("%s holds no whole round to report", p.out)
	}
	m := host.DescribeMachine()
	page.paragraph("This machine has %d CPUs (%s). Figures are geometric means, and ranges are 95%% intervals.", m.CPUs, m.CPUModel)
	_, err := io.WriteString(w, page.String())
	return err
}

func (p *plan) writeSuite(page *markdown, s suite, rows []row) error {
	page.paragraph("## %s", s.title)
	page.table("Server", "Each request", "Built from", "Rounds")
	for _, group := range byScenario(rows) {
		server := group[0].scenario.server
		build, err := p.describeBuild(server)
		if err != nil {
			return err
		}
		page.row(group[0].scenario.title(), server.work, build, fmt.Sprint(len(group[0].rounds)))
	}
	tuned := only(rows[0].candidates(), func(name string) bool { return name != twin.name && !slices.Contains(names(peers), name) })
	writeTargets(page, s, rows)
	writeSummary(page, rows, tuned)
	writeServers(page, rows, tuned)
	writeEstimates(page, rows)
	writeMeans(page, rows, "p50 ms, p99 ms", p50, p99)
	writeMeans(page, rows, "Requests/s, CPU ms a request, peak MiB", throughput, cpu, memory)
	return nil
}

func byScenario(rows []row) [][]row {
	var groups [][]row
	for i, r := range rows {
		if i == 0 || r.scenario.String() != rows[i-1].scenario.String() {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}

func writeTargets(page *markdown, s suite, rows []row) {
	var lines [][]string
	for _, t := range only(targets, func(t target) bool { return t.suite == s.name }) {
		for _, name := range names(t.candidates) {
			if r, ok := meanRatio(rows, name, t.against, t.figure); ok {
				lines = append(lines, []string{name + ": " + t.figure.title, t.against.title, t.bound(t.must), t.bound(t.aim), r.InBrackets(), t.judge(r)})
			}
		}
	}
	page.tableOf([]string{"Target", "Against", "Must", "Aim", "Measured", "Verdict"}, lines)
}

// ratioCells returns the mean ratio of each figure, or nil if there is none.
func ratioCells(rows []row, candidate string, against baseline, figures ...*figure) []string {
	cells, hasAny := make([]string, len(figures)), false
	for i, f := range figures {
		if r, ok := meanRatio(rows, candidate, against, f); ok {
			cells[i], hasAny = r.InBrackets(), true
		}
	}
	if !hasAny {
		return nil
	}
	return cells
}

func writeSummary(page *markdown, rows []row, tuned []string) {
	var lines [][]string
	add := func(name string, against baseline) {
		if cells := ratioCells(rows, name, against, allFigures...); cells != nil {
			lines = append(lines, append([]string{name, against.title}, cells...))
		}
	}
	for _, name := range tuned {
		add(name, againstAutomaxprocs)
		add(name, againstGo)
		add(name, againstBetterPeer)
		if !slices.Contains(names(candidates), name) {
			add(name, againstHeapBudget)
		}
	}
	add(twin.name, againstHeapBudget)
	headings := []string{"Mean ratio of", "To"}
	for _, f := range allFigures {
		headings = append(headings, f.title)
	}
	page.tableOf(headings, lines)
}

// writeServers keeps a loss on one server from hiding in the mean.
func writeServers(page *markdown, rows []row, tuned []string) {
	var lines [][]string
	for _, group := range byScenario(rows) {
		for _, name := range tuned {
			var worse []string
			for _, f := range []*figure{p99, throughput} {
				if isWorseThanBothPeers(group, name, f) {
					worse = append(worse, "**"+f.title+"**")
				}
			}
			if cells := ratioCells(group, name, againstAutomaxprocs, p99, throughput); cells != nil {
				lines = append(lines, slices.Concat([]string{group[0].scenario.title(), name}, cells, []string{cmp.Or(strings.Join(worse, ", "), "no")}))
			}
		}
	}
	page.tableOf([]string{"Server", "Ratio to automaxprocs of", p99.title, throughput.title, "Significantly worse than both peers"}, lines)
}

func writeMeans(page *markdown, rows []row, title string, figures ...*figure) {
	page.table(append([]string{title}, rows[0].candidates()...)...)
	for _, r := range rows {
		cells := []string{r.scenario.title() + ", " + r.load.title}
		for _, name := range r.candidates() {
			var means []string
			for _, f := range figures {
				means = append(means, fmt.Sprintf(f.format, r.mean(name, f)))
			}
			cells = append(cells, strings.Join(means, ", "))
		}
		page.row(cells...)
	}
}
