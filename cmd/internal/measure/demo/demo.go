// Package demo shows, in under two minutes, what fitprocs changes for a service
// under a CPU limit: where it helps, and where it does not.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/host"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/report"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/workload"
)

// Config holds the demo's few settings.
type Config struct {
	Out    string
	Runner string
	Rounds int
	// Duration is the measured time of each load in a run.
	Duration time.Duration
}

// validate checks the flags before the sweep does, because the sweep's errors would
// name flags that the demo does not have.
func (c Config) validate() error {
	kinds := []string{host.Auto, host.Cgroup, host.Systemd, host.Docker}
	if !slices.Contains(kinds, c.Runner) {
		return cli.Usagef("--runner %.40q is not one of %s", c.Runner, strings.Join(kinds, ", "))
	}
	if c.Duration < time.Millisecond {
		return cli.Usagef("--duration %v is under 1ms; write it as 2s or 500ms", c.Duration)
	}
	return nil
}

// The last candidate has the settings of the import fitprocs/heapbudget. Its memory
// limit is given in a variable, because many users who can set a CPU limit cannot
// set a memory limit.
var candidatesUnderLimit = []results.Candidate{
	{Name: "default"},
	{Name: "automaxprocs", Env: []string{workload.AutomaxprocsVariable + "=1"}},
	{Name: "fitprocs", Env: []string{"FITPROCS_MODE=follow", "FITPROCS_HEAP_BUDGET=on", "FITPROCS_MEMORY_LIMIT=512Mi"}},
}

// The light bursts, in requests a second and at a time, and the connections of full load.
const burstRate, burstSize, connections = 240, 12, 16

const introduction = `Demo: a JSON service with a small live heap, with a CPU limit of %v, run in three ways.
  default       Go's own settings
  automaxprocs  this project's drop-in for Uber's automaxprocs, which follows the same rule
  fitprocs      as with the import fitprocs/heapbudget: GOMAXPROCS fits the limit, and the heap
                may grow by 10%% of a memory limit of 512MiB (which the kernel does not enforce here)
Each is sent light bursts of requests, and then full load: as many requests as it can answer.
`

// Run runs the demo. It replaces the results of an earlier demo in c.Out, and
// no others.
func Run(ctx context.Context, c Config, stdout, stderr io.Writer) error {
	c.Runner = strings.ToLower(strings.TrimSpace(c.Runner))
	if err := c.validate(); err != nil {
		return err
	}
	clearTuningVariables()
	cpus := runtime.NumCPU()
	cpuLimit := 1.0
	if cpus == 1 {
		cpuLimit = 0.5
	}
	fmt.Fprintf(stderr, introduction, cpuLimit)
	verdicts, err := c.sweep(ctx, stdout, stderr, sweep.Spec{
		Plan: results.Plan{
			Runner: c.Runner, CPUs: cpuLimit, Candidates: candidatesUnderLimit,
			Loads: []results.LoadSpec{sweep.FixedRate(burstRate, load.Poisson, burstSize), sweep.FullLoad(connections)},
		},
		Duration: c.Duration, Alternate: c.Duration, Warmup: min(c.Duration, time.Second),
	})
	if errors.Is(err, host.ErrCannotLimit) {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(stderr, cli.Printable(strings.TrimSpace(line)))
		}
		fmt.Fprintln(stderr, "\nNo CPU limit can be set, so the demo compares values of GOMAXPROCS with no limit instead.")
		spec := sweep.Spec{
			Plan:     results.Plan{Goal: results.GoalThroughput, Loads: []results.LoadSpec{sweep.FullLoad(8 * cpus)}},
			Duration: 2 * c.Duration, Warmup: min(c.Duration/2, time.Second),
		}
		for _, procs := range []int{1, max(2, cpus), 4 * max(2, cpus)} {
			spec.Candidates = append(spec.Candidates, results.Candidate{Name: strconv.Itoa(procs), GOMAXPROCS: procs})
		}
		verdicts, err = c.sweep(ctx, stdout, stderr, spec)
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(stdout)
	if !verdicts.Loads[0].Candidates[0].IsNumber() { // or the sweep has given its own verdict
		printMedians(stdout, verdicts)
		printVerdict(stdout, verdicts)
	}
	fmt.Fprintf(stdout, "%s\nThese were short runs of one service; measure your own with `fitprocs sweep`.\nThe full report, with charts: %s\n",
		explanation(verdicts, cpus), cli.Printable(filepath.Join(c.Out, report.PageName)))
	return nil
}

// clearTuningVariables removes the user's own Go and fitprocs settings from the
// environment, since every candidate would inherit them.
func clearTuningVariables() {
	others := []string{"GODEBUG", "GOGC", "GOMEMLIMIT", workload.AutomaxprocsVariable}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "FITPROCS_") || slices.Contains(others, name) {
			_ = os.Unsetenv(name)
		}
	}
}

func (c Config) sweep(ctx context.Context, stdout, stderr io.Writer, spec sweep.Spec) (*analysis.Sweep, error) {
	spec.Workload, spec.Demo, spec.Rounds, spec.Pin = "json", true, c.Rounds, true
	command := func(int64) []string {
		return []string{"fitprocs", "demo", "--runner", c.Runner, "--rounds", strconv.Itoa(c.Rounds), "--duration", c.Duration.String()}
	}
	measured, err := sweep.Job{Spec: spec, Command: command, Out: c.Out}.Run(ctx, host.Open, stdout, stderr)
	if err != nil {
		return nil, err
	}
	return analysis.Analyze(measured), nil
}
