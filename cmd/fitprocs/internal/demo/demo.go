// Package demo shows, in under two minutes, what fitprocs changes for a service
// under a CPU quota: where it helps, and where it does not.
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

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/load"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/report"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/runner"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweep"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweepdir"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/workload"
)

// Config holds the demo's few settings.
type Config struct {
	Out    string
	Runner string
	Rounds int
	// Duration is the measured time of each load in a run.
	Duration time.Duration
}

// validate speaks of the demo's own flags, where a sweep would name ones that
// the demo lacks.
func (c Config) validate() error {
	kinds := []string{runner.Auto, runner.Cgroup, runner.Systemd, runner.Docker}
	if !slices.Contains(kinds, c.Runner) {
		return cli.Usagef("--runner %.40q is none of %s", c.Runner, strings.Join(kinds, ", "))
	}
	if c.Duration < time.Millisecond {
		return cli.Usagef("--duration %v is under 1ms; write it as 2s or 500ms", c.Duration)
	}
	return nil
}

// The last candidate has the settings of the import fitprocs/adaptive. Its
// memory limit is stated, since many who can set a quota cannot set that too.
var underQuota = []results.Candidate{
	{Name: "default"},
	{Name: "automaxprocs", Env: []string{workload.AutomaxprocsVariable + "=1"}},
	{Name: "fitprocs", Env: []string{results.AdaptiveMode, "FITPROCS_HEAP_BUDGET=25%", "FITPROCS_MEMORY_LIMIT=512Mi"}},
}

const introduction = `Demo: a JSON service with a small live heap, under a quota of %v CPU, run in three ways.
  default       Go's own settings
  automaxprocs  this project's drop-in for Uber's automaxprocs, which follows the same rule
  fitprocs      as with the import fitprocs/adaptive: GOMAXPROCS follows the load, and the heap
                may grow to 25%% of a memory limit of 512MiB (stated to it, not enforced)
Each meets light bursts, then all the load that it can take.
`

// Run runs the demo. It replaces the results of an earlier demo in c.Out, and
// no others.
func Run(ctx context.Context, c Config, stdout, stderr io.Writer) error {
	c.Runner = strings.ToLower(strings.TrimSpace(c.Runner))
	if err := c.validate(); err != nil {
		return err
	}
	forgetSettings()
	cpus := runtime.NumCPU()
	quota := 1.0
	if cpus == 1 {
		quota = 0.5
	}
	fmt.Fprintf(stderr, introduction, quota)
	verdicts, err := c.sweep(ctx, stdout, stderr, c.Runner, sweep.Spec{
		CPUs: quota, Candidates: underQuota, Loads: []results.LoadSpec{sweep.OpenLoad(240, load.Poisson, 12), sweep.ClosedLoad(16)},
		Duration: c.Duration, Alternate: c.Duration, Warmup: min(c.Duration, time.Second),
	})
	if errors.Is(err, runner.ErrNoQuota) {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(stderr, cli.Printable(strings.TrimSpace(line)))
		}
		fmt.Fprintln(stderr, "\nNo quota can be set, so this is an unconfined sweep of GOMAXPROCS instead.")
		spec := sweep.Spec{Goal: results.GoalThroughput, Loads: []results.LoadSpec{sweep.ClosedLoad(8 * cpus)}, Duration: 2 * c.Duration, Warmup: min(c.Duration/2, time.Second)}
		for _, procs := range []int{1, max(2, cpus), 4 * max(2, cpus)} {
			spec.Candidates = append(spec.Candidates, results.Candidate{Name: strconv.Itoa(procs), GOMAXPROCS: procs})
		}
		verdicts, err = c.sweep(ctx, stdout, stderr, runner.Auto, spec)
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(stdout)
	if verdicts.Loads[0].Candidates[0].IsNumber() {
		compare(stdout, verdicts.Loads[0])
	} else {
		sideBySide(stdout, verdicts)
		verdict(stdout, verdicts)
	}
	fmt.Fprintf(stdout, "%s\nThese were short runs of one service; measure your own with `fitprocs sweep`.\nThe page: %s\n",
		lesson(verdicts, cpus), cli.Printable(filepath.Join(c.Out, report.PageName)))
	return nil
}

// forgetSettings keeps the user's environment from steering the service, so
// that "default" is Go's default and "fitprocs" is ours.
func forgetSettings() {
	others := []string{"GODEBUG", "GOGC", "GOMEMLIMIT", workload.AutomaxprocsVariable}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "FITPROCS_") || slices.Contains(others, name) {
			_ = os.Unsetenv(name)
		}
	}
}

func (c Config) sweep(ctx context.Context, stdout, stderr io.Writer, runnerKind string, spec sweep.Spec) (_ *analysis.Sweep, err error) {
	if spec.Workload, err = workload.Lookup("json"); err != nil {
		return nil, err
	}
	spec.Env, spec.Rounds = []string{results.DemoMark}, c.Rounds
	command := func(int64) []string {
		return []string{"fitprocs", "demo", "--runner", c.Runner, "--rounds", strconv.Itoa(c.Rounds), "--duration", c.Duration.String()}
	}
	measured, err := sweepdir.Job{Spec: spec, Command: command, Runner: runnerKind, Pin: true, Out: c.Out}.Run(ctx, stdout, stderr)
	if err != nil {
		return nil, err
	}
	return analysis.Analyze(measured), nil
}
