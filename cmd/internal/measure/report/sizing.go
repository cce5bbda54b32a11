package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const (
	mebibyte = 1 << 20
	// If the runs had no memory limit, the suggested one is memoryMargin times the
	// peak, rounded up to a multiple of memoryStep.
	memoryMargin = 1.5
	memoryStep   = 16 * mebibyte
)

// snippets returns the answer of a sizing as settings to paste.
func snippets(p results.Plan, l *analysis.Load) []field {
	if l.Size == nil || l.Winner == nil {
		return nil
	}
	cpus, memory := p.Limits(l.Winner.Candidate)
	note := ""
	if memory > 0 {
		note = " (both limits have been tested)"
	} else if l.Size.PeakMemory() > 0 {
		memory = int64(math.Ceil(memoryMargin*float64(l.Size.PeakMemory())/memoryStep)) * memoryStep
		note = fmt.Sprintf(" (the memory limit is 1.5 times the peak, rounded up to a multiple of 16Mi; to test it, run again with --cpus %s --memory %dMi and another --out)",
			quantity.FormatNumber(cpus), memory/mebibyte)
	}
	resources := fmt.Sprintf("cpu: %.0fm", math.Ceil(cpus*1000-1e-6))
	flags := []string{"--cpus", quantity.FormatNumber(cpus)}
	if p.PeriodMs != 0 && p.PeriodMs != 100 {
		flags = []string{"--cpu-period", fmt.Sprintf("%.0f", p.PeriodMs*1000), "--cpu-quota", fmt.Sprintf("%.0f", cpus*p.PeriodMs*1000)}
	}
	if mebibytes := (memory + mebibyte - 1) / mebibyte; memory > 0 {
		resources += fmt.Sprintf(", memory: %dMi", mebibytes)
		flags = append(flags, "--memory", fmt.Sprintf("%dm", mebibytes))
	}
	// The runs could use their whole limit. Kubernetes guarantees that only if the
	// request equals the limit.
	yaml := fmt.Sprintf("resources:\n  requests: {%s}\n  limits: {%[1]s}", resources)
	for i, entry := range neededVariables(l.Winner, cpus) {
		if i == 0 {
			yaml += "\nenv:"
		}
		name, value, _ := strings.Cut(entry, "=")
		yaml += fmt.Sprintf("\n  - {name: %s, value: %s}", cli.Printable(name), strconv.Quote(value))
		flags = append(flags, "--env", cli.Printable(cli.ShellQuote(entry)))
	}
	return []field{{"For the container in Kubernetes" + note, yaml}, {"For docker run", strings.Join(flags, " ")}}
}

// neededVariables leaves out a GOMAXPROCS that the program's own import would choose. The
// variable would keep it from following a resize.
func neededVariables(c *analysis.Candidate, cpus float64) []string {
	hasImport := slices.ContainsFunc(c.Runs, func(run results.Run) bool { return run.Live != nil && run.Live.Fitprocs == results.Running })
	fitted := fmt.Sprint("GOMAXPROCS=", math.Ceil(cpus))
	return slices.DeleteFunc(slices.Clone(c.Environment()), func(entry string) bool { return hasImport && entry == fitted })
}

// sizingCharts draws latency against the limit, with a series for each setting.
func sizingCharts(l *analysis.Load) []chart {
	objective := l.Size.Objective.Ms
	c := chart{
		name: "sizing", title: l.Goal.Name + " against the CPU limit, ms (log scale)", xLabel: "CPU limit", log: true, legend: true, dots: true,
		caption:        "Each dot is the median of a setting's runs. Those above the dashed line miss the objective; limits that the search did not try are left out.",
		horizontalLine: &tick{objective, "objective " + l.Goal.Format(objective)},
	}
	var limits []float64
	for _, candidate := range l.Candidates {
		if !slices.Contains(limits, candidate.CPUs) {
			c.xTicks = append(c.xTicks, tick{float64(len(limits)), quantity.FormatNumber(candidate.CPUs)})
			limits = append(limits, candidate.CPUs)
		}
		x := float64(len(limits) - 1)
		if candidate == l.Winner {
			c.shadedX = &x
			c.caption += " The answer is shaded."
		}
		median, ok := candidate.Median(l.Goal)
		if !ok {
			continue
		}
		name := shorten(cmp.Or(candidate.Setting, candidate.Name))
		if name == strconv.Itoa(candidate.GOMAXPROCS) {
			name = "GOMAXPROCS=" + name
		}
		i := slices.IndexFunc(c.series, func(s series) bool { return s.name == name })
		if i < 0 {
			i = len(c.series)
			c.series = append(c.series, series{name: name, color: palette[i%len(palette)], style: i})
		}
		c.series[i].points = append(c.series[i].points, point{x: x, y: median, joined: true})
	}
	if len(c.series) == 0 {
		return nil
	}
	c.xMin, c.xMax = -0.5, float64(len(limits))-0.5
	return []chart{c}
}
