package main

import (
	"context"
	"fmt"
	"time"

	"github.com/aclements/go-moremath/stats"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
)

// An estimate is what doctor made of a server without a heap budget, as shares of its CPU time.
type estimate struct {
	Collector float64 `json:"collector"`
	Saving    float64 `json:"saving"`
}

// estimateGain watches the server while a load of that length runs. The result is nil for
// a candidate that is not watched.
func (c *container) estimateGain(ctx context.Context, length time.Duration) <-chan *estimate {
	result := make(chan *estimate, 1)
	go func() {
		defer close(result)
		if c.scanner == nil {
			return
		}
		c.scanner.Sample = length * 9 / 10 // it must end before the load does
		scan, err := c.scanner.Scan(ctx)
		if err != nil {
			return
		}
		for _, p := range doctor.Diagnose(scan).Processes {
			if p.BudgetGain != nil {
				result <- &estimate{p.Collector.CPUShare, p.BudgetGain.CPUShare}
				return
			}
		}
	}()
	return result
}

// writeEstimates sets doctor's estimates beside the saving that was measured.
func writeEstimates(page *markdown, rows []row) {
	percent := func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
	var lines [][]string
	for _, r := range rows {
		var collector, saving []float64
		for _, runs := range r.rounds {
			if e := runs[auto.name][r.load.name].Estimate; e != nil {
				collector, saving = append(collector, e.Collector), append(saving, e.Saving)
			}
		}
		if len(saving) > 0 && r.has(heapBudget.name) {
			measured := 1 - r.mean(heapBudget.name, cpu)/r.mean(auto.name, cpu)
			lines = append(lines, []string{r.scenario.title() + ", " + r.load.title, percent(stats.Mean(collector)), percent(stats.Mean(saving)), percent(measured)})
		}
	}
	page.tableOf([]string{"Share of auto's CPU time", "In the collector", "That doctor expects a heap budget to save", "That heapbudget saved"}, lines)
}
