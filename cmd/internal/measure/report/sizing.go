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

const mebibyte = 1 << 20

// sharesPerCPU is how Kubernetes turns a request into a weight.
const sharesPerCPU = 1024

// snippets returns the answer of a sizing as settings to paste.
func snippets(p results.Plan, l *analysis.Load) []field {
	if l.Size == nil || l.Winner == nil {
		return nil
	}
	b := l.Size.Block()
	// The runs could use their whole limit. Kubernetes guarantees that only if the
	// request equals the limit.
	requests := []string{fmt.Sprintf("cpu: %.0fm", math.Ceil(b.CPURequest*1000-1e-6))}
	limits, flags := slices.Clone(requests), []string{"--cpus", quantity.FormatNumber(b.CPULimit)}
	switch {
	case b.CPULimit == 0:
		limits, flags = nil, []string{"--cpu-shares", fmt.Sprintf("%.0f", max(b.CPURequest*sharesPerCPU, 2))}
	case p.PeriodMs != 0 && p.PeriodMs != 100:
		flags = []string{"--cpu-period", fmt.Sprintf("%.0f", p.PeriodMs*1000), "--cpu-quota", fmt.Sprintf("%.0f", b.CPULimit*p.PeriodMs*1000)}
	}
	note := " (this leaves memory out)"
	if mebibytes := (b.MemoryBytes + mebibyte - 1) / mebibyte; mebibytes > 0 {
		memory := fmt.Sprintf("memory: %dMi", mebibytes)
		requests, limits, note = append(requests, memory), append(limits, memory), ""
		flags = append(flags, "--memory", fmt.Sprintf("%dm", mebibytes))
	}
	yaml := fmt.Sprintf("resources:\n  requests: {%s}", strings.Join(requests, ", ")) + formatIfSet("\n  limits: {%s}", strings.Join(limits, ", "))
	for i, entry := range b.Env {
		if i == 0 {
			yaml += "\nenv:"
		}
		name, value, _ := strings.Cut(entry, "=")
		yaml += fmt.Sprintf("\n  - {name: %s, value: %s}", cli.Printable(name), strconv.Quote(value))
		flags = append(flags, "--env", cli.Printable(cli.ShellQuote(entry)))
	}
	return []field{{"For the container in Kubernetes" + note, yaml}, {"For docker run", strings.Join(flags, " ")}}
}

// sizingCharts draws latency against the limit, with a series for each setting.
func sizingCharts(l *analysis.Load) []chart {
	objective := analysis.ObjectiveBound(l.Size.Objective)
	c := chart{
		name: "sizing", title: l.Goal.Name + " against the CPU limit, " + l.Goal.Unit + " (log scale)", xLabel: "CPU limit", log: true, legend: true, dots: true,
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
