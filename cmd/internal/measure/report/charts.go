package report

import (
	"fmt"
	"math"
	"path"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// A chartFile is a drawn chart, and where it is kept within the directory.
type chartFile struct {
	Path, Title, Caption string
	SVG                  []byte
}

func (d *document) drawCharts() {
	for i, s := range d.Sections {
		for _, c := range chartsOf(s.load, d.cpuLimit) {
			c.subtitle = d.shortSubject + "; " + s.Title
			name := c.name + ".svg"
			if len(d.Sections) > 1 {
				name = fmt.Sprintf("%d-%s", i+1, name)
			}
			s.Charts = append(s.Charts, chartFile{path.Join(chartDir, name), c.title, c.caption, c.svg()})
		}
	}
}

// chartsOf returns the charts that a load has figures for.
func chartsOf(l *analysis.Load, cpuLimit float64) []chart {
	if l.Size != nil {
		return append(sizingCharts(l), memoryCharts(l)...)
	}
	against := func(name, title, caption string, figures ...*analysis.Figure) chart {
		c := chartByCandidate(l, cpuLimit, figures)
		c.name, c.title = name, cli.Printable(title)
		c.caption = caption + c.caption
		return c
	}
	var charts []chart
	if l.Kind == results.Batch {
		direction := map[bool]string{true: "Higher", false: "Lower"}[l.Speed.HigherIsBetter]
		charts = append(charts, against("batch", l.Speed.Name+formatIfSet(", %s", l.Speed.Unit), direction+" is better.", l.Speed))
	} else {
		charts = append(charts,
			against("throughput", "Throughput, requests/s", "Higher is better.", analysis.Throughput),
			against("latency", "Latency, ms (log scale)", "Lower is better.", analysis.P50, analysis.P99, analysis.P999),
			percentileChart(l))
	}
	if l.Goal == analysis.Memory || l.Goal == analysis.CPUPerRequest || l.Goal == analysis.CPUTime {
		charts = append(charts, against("goal", l.Goal.Name+", "+l.Goal.Unit, "Lower is better.", l.Goal))
	}
	if cpuLimit > 0 {
		c := against("throttling", "Throttled periods, %", "The share of periods in which the program used up its quota, and was throttled until the next.", analysis.Throttled)
		c.yMax = 100
		charts = append(charts, c)
	}
	charts = append(charts, against("gc", "Garbage collection, ms (log scale)", "The length of a typical garbage collection, and how much of that the whole program is paused for.", analysis.GCCycle, analysis.GCPause))
	return slices.DeleteFunc(charts, func(c chart) bool { return len(c.series) == 0 })
}

// chartByCandidate spaces the candidates evenly, and joins the plain numbers.
// Several figures can be far apart, so they go on a log scale.
func chartByCandidate(l *analysis.Load, cpuLimit float64, figures []*analysis.Figure) chart {
	// Named candidates go after the numbers, even those that fix a value.
	numbers := slices.DeleteFunc(slices.Clone(l.Candidates), func(c *analysis.Candidate) bool { return !c.IsNumber() })
	order := slices.Concat(numbers, slices.DeleteFunc(slices.Clone(l.Candidates), (*analysis.Candidate).IsNumber))

	c := chart{xLabel: candidateLabel(l), xMin: -0.5, xMax: float64(len(order)) - 0.5, log: len(figures) > 1, legend: len(figures) > 1, dots: true}
	for x, candidate := range order {
		c.xTicks = append(c.xTicks, tick{float64(x), shorten(candidate.Name)})
	}
	if cpuLimit > 0 && len(numbers) > 0 {
		c.verticalLine = &tick{limitPosition(numbers, cpuLimit), fmt.Sprintf("CPU limit %g", cpuLimit)}
	}
	for i, f := range figures {
		s := series{name: f.Name, color: palette[i], style: i}
		for x, candidate := range order {
			if e, ok := candidate.Median(f); ok {
				s.points = append(s.points, point{x: float64(x), y: e, joined: x < len(numbers)})
				if e.Bounded() {
					c.caption = " Bars are 95% intervals."
				}
			}
		}
		if len(s.points) > 0 {
			c.series = append(c.series, s)
		}
	}
	if x := slices.Index(order, l.Winner); x >= 0 {
		c.shadedX = new(float64(x))
		c.caption += " The recommendation is shaded."
	}
	return c
}

// limitPosition places the CPU limit among the evenly spaced values, or just
// outside them.
func limitPosition(numbers []*analysis.Candidate, cpuLimit float64) float64 {
	for x, c := range numbers {
		above := float64(c.GOMAXPROCS)
		switch {
		case above == cpuLimit:
			return float64(x)
		case above > cpuLimit && x == 0:
			return -0.4
		case above > cpuLimit:
			below := float64(numbers[x-1].GOMAXPROCS)
			return float64(x-1) + (cpuLimit-below)/(above-below)
		}
	}
	return float64(len(numbers)) - 0.6
}

// percentileChart has a curve for each candidate. Its axis spaces 90, 99 and 99.9
// evenly, to show the tail.
func percentileChart(l *analysis.Load) chart {
	nines := func(percentile float64) float64 { return -math.Log10(1 - percentile/100) }
	c := chart{name: "percentiles", title: "Latency by percentile, ms (log scale)", xLabel: "percentile", log: true, legend: true,
		caption: "A curve for each " + candidateLabel(l) + ". A step up shows the share of requests that were delayed."}
	for i, candidate := range l.Candidates {
		s := series{name: shorten(candidate.Name), color: palette[i%len(palette)], style: i, bold: candidate == l.Winner}
		for _, percentile := range results.CurvePercentiles() {
			// A run with few requests has no data for the highest percentiles.
			beyond := percentile > 99.9 && candidate.Requests < float64(len(candidate.Runs))*100/(100-percentile)
			if e, ok := candidate.Median(analysis.LatencyAt(percentile)); ok && !beyond {
				s.points = append(s.points, point{x: nines(percentile), y: analysis.Estimate{Value: e.Value, Low: e.Value, High: e.Value}, joined: true})
				c.xMax = max(c.xMax, nines(percentile)+0.1)
			}
		}
		if len(s.points) > 1 {
			c.series = append(c.series, s)
		}
	}
	for _, percentile := range []float64{50, 90, 99, 99.9, 99.99} {
		if nines(percentile) < c.xMax {
			c.xTicks = append(c.xTicks, tick{nines(percentile), fmt.Sprint(percentile)})
		}
	}
	return c
}

// shorten fits a candidate's name on an axis or in a legend.
func shorten(name string) string {
	const most = 24
	runes := []rune(cli.Printable(name))
	if len(runes) > most {
		return string(runes[:most/2]) + "…" + string(runes[len(runes)-most/2+1:])
	}
	return string(runes)
}

// The palette is Okabe and Ito's, which most colour-blind readers can tell apart.
var palette = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"}
