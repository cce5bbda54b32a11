package advise

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

// A timeline has, for each step, the highest figures of any replica.
type timeline struct {
	history.Grid
	// The heap is the live heap and its garbage.
	live, heap, workingSet, limit []float64
}

func timelineOf(p past) timeline {
	return timeline{
		Grid:       p.Grid,
		live:       p.all.byStep(p.Steps, func(m moment) float64 { return m.live }),
		heap:       p.all.byStep(p.Steps, func(m moment) float64 { return largest(heapIn(m), m.live) }),
		workingSet: p.all.byStep(p.Steps, figure(history.WorkingSet)),
		limit:      p.all.byStep(p.Steps, figure(history.MemoryLimit)),
	}
}

// The plot's size in the units of its paths. The page stretches it, and sets the text outside it.
const plotWidth, plotHeight = 1000, 400

// A Chart is the paths and labels that the page draws for a container.
type Chart struct {
	Live, Heap                 string // areas
	WorkingSet, Limit, Advised string // lines
	Sizes, Times               []string
}

// Chart draws the container's memory over time.
func (w *Workload) Chart() Chart {
	t := w.chart
	advised := unknown
	if w.Advice.MemoryLimit != nil {
		advised = float64(*w.Advice.MemoryLimit)
	}
	// A multiple of a power of two has a round half, and a little room keeps a line off the edge.
	highest := 1.02 * largest(largest(t.heap...), largest(t.workingSet...), largest(t.limit...), advised, mebibyte)
	unit := math.Exp2(math.Floor(math.Log2(highest)) - 2)
	top := math.Ceil(highest/unit) * unit

	c := Chart{
		Live: path(t.live, top, true), Heap: path(t.heap, top, true),
		WorkingSet: path(t.workingSet, top, false), Limit: path(t.limit, top, false), Advised: path([]float64{advised}, top, false),
		Sizes: []string{size(top), size(top / 2), "0"},
	}
	for _, at := range []time.Time{t.Start(), t.Start().Add(t.End.Sub(t.Start()) / 2), t.End} {
		c.Times = append(c.Times, at.UTC().Format("Jan 2 15:04"))
	}
	return c
}

// path draws a level for each step, and nothing across a gap.
func path(values []float64, top float64, isArea bool) string {
	var b strings.Builder
	x := func(step int) int { return step * plotWidth / len(values) }
	y := func(step int) int { return plotHeight - int(math.Round(values[step]/top*plotHeight)) }
	for step := 0; step < len(values); step++ {
		if !isKnown(values[step]) {
			continue
		}
		first := step
		fmt.Fprintf(&b, "M%d %d", x(step), y(step))
		for step++; step < len(values) && isKnown(values[step]); step++ {
			if y(step) != y(step-1) {
				fmt.Fprintf(&b, "H%dV%d", x(step), y(step))
			}
		}
		fmt.Fprintf(&b, "H%d", x(step))
		if isArea {
			fmt.Fprintf(&b, "V%dH%dZ", plotHeight, x(first))
		}
	}
	return b.String()
}
