package sweep

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/report"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// recorder saves a sweep after each trial, and shows how far it has come.
type recorder struct {
	dir            string
	spec           Spec
	stdout, stderr io.Writer

	progress *progress
	// recorded is set once there is a new run, and unsaved if saving to the directory has failed.
	recorded, unsaved bool
}

func (c *recorder) Begin(r *results.Results, trials int) error {
	// A disk that is already full should show before anything is measured.
	if len(r.Runs) == 0 {
		if err := report.Save(c.dir, r); err != nil {
			return err
		}
	}
	loadsAtOnce := 1
	if r.Plan.AlternateS > 0 {
		loadsAtOnce = len(r.Plan.Loads)
	}
	c.printPlan(r)
	if len(r.Runs) > 0 && r.Plan.Objective == nil {
		fmt.Fprintf(c.stderr, "Resuming after %d saved runs, with %d to go.\n", len(r.Runs), trials*loadsAtOnce)
	} else if len(r.Runs) > 0 {
		fmt.Fprintf(c.stderr, "Resuming after %d saved runs.\n", r.RunCount())
	}
	c.progress = newProgress(c.stderr, trials, time.Duration((r.Plan.WarmupS+r.Plan.DurationS*float64(loadsAtOnce))*float64(time.Second)))
	return nil
}

// printPlan says what is about to be measured, and how.
func (c *recorder) printPlan(r *results.Results) {
	p := r.Plan
	var names, limits []string
	for _, candidate := range p.Candidates {
		names, limits = append(names, cli.Printable(candidate.Name)), append(limits, quantity.FormatNumber(candidate.CPUs))
	}
	switch {
	case p.Objective != nil:
		fmt.Fprintf(c.stderr, "Searching the CPU limits %s (%s), starting from the largest.\n", strings.Join(slices.Compact(limits), ", "), r.Machine.Runner)
		fmt.Fprintf(c.stderr, "%s\n%s\n", describeSearch(p), report.SizingNames)
	case p.CPUs > 0:
		fmt.Fprintf(c.stderr, "Measuring the candidates %s with a CPU limit of %s (%s). Rounds: %d.\n", strings.Join(names, ", "), quantity.FormatNumber(p.CPUs), r.Machine.Runner, p.Rounds)
	default:
		fmt.Fprintf(c.stderr, "Measuring the candidates %s with no CPU limit (%s). Rounds: %d.\n", strings.Join(names, ", "), r.Machine.Runner, p.Rounds)
	}
	if p.CPUs >= float64(r.Machine.CPUs) && p.CPUs > 0 {
		cli.Warnf(c.stderr, "the CPU limit is as large as the number of usable CPUs, so the program will hardly be throttled; lower --cpus to see the effect of a limit")
	}
	if caveat := analysis.DriverCaveat(p); caveat != "" {
		cli.Warnf(c.stderr, "%s", caveat)
	}
	if note := report.PoissonNote(p); note != "" {
		fmt.Fprintln(c.stderr, note)
	}
	if c.spec.IsBatch() && p.Loads[0].Metric == nil {
		fmt.Fprintln(c.stderr, "Each run is timed until the program exits.")
	}
}

func describeSearch(p results.Plan) string {
	text := "The search stops as soon as it has the answer, often after 10 to 25 runs."
	if p.Loads[0].Kind != results.Batch {
		text = fmt.Sprintf("Each run takes about %.0f s. %s", p.WarmupS+p.DurationS, text)
	}
	switch {
	case p.MemoryWaitS == 0:
		return text
	case p.Loads[0].Kind == results.Batch:
		return text + "\nAbout three more runs then choose the memory limit."
	}
	return fmt.Sprintf("%s\nAbout three more runs then choose the memory limit. Each lasts until memory stops rising, from %v to %v.",
		text, analysis.ShortestMemoryRun(p), analysis.LongestMemoryRun(p))
}

func (c *recorder) Trying(label string) { c.progress.begin(label) }

func (c *recorder) Record(r *results.Results, runs []results.Run) error {
	c.recorded = true
	err := report.Save(c.dir, r)
	if last := len(r.RateRuns) - 1; last >= 0 && r.RateRuns[last].Run.Started.Equal(runs[0].Started) {
		runs = []results.Run{runs[0]}
		runs[0].Load = results.RateName(r.RateRuns[last].Rate)
	}
	c.progress.end(runs)
	c.unsaved = err != nil
	if c.unsaved {
		return saveElsewhere(r, err, c.stdout)
	}
	return nil
}

func (c *recorder) close() {
	if c.progress != nil {
		c.progress.close()
	}
}
