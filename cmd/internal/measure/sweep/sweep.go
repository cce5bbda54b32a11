// Package sweep measures a program under each candidate setting. [Run] is the measuring
// loop, on any testbed. A [Job] runs it into a directory, with progress and reports.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// A Recorder follows a sweep. An error from it ends the sweep.
type Recorder interface {
	// Begin tells how many times the program will be started, or 0 for a search.
	Begin(r *results.Results, trials int) error
	// Trying names the trial that starts.
	Trying(label string)
	// Record tells of runs that have been added to r.
	Record(r *results.Results, runs []results.Run) error
}

type noRecorder struct{}

func (noRecorder) Begin(*results.Results, int) error            { return nil }
func (noRecorder) Trying(string)                                {}
func (noRecorder) Record(*results.Results, []results.Run) error { return nil }

// A session is a sweep under way.
type session struct {
	Spec
	bed      testbed.Testbed
	launches []testbed.Launch
	results  *results.Results
}

// Run carries out a sweep, and leaves the testbed open. If it stops early, as
// when ctx ends, it returns the finished runs beside the error. The results are
// nil if it did not begin.
func Run(ctx context.Context, spec Spec, bed testbed.Testbed) (*results.Results, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	where := bed.Describe()
	r := &results.Results{Schema: results.Schema, Version: cli.Version(), Started: time.Now(), Command: spec.Command, Machine: where.Machine, Plan: spec.Saved()}
	r.Plan.Runner = where.Kind
	if where.CannotLimitMemory {
		r.Plan.MemoryWaitS = 0
	}
	if spec.Earlier != nil {
		if err := resume(r, spec.Earlier); err != nil {
			return nil, err
		}
	}
	s := &session{Spec: spec.withDefaults(), bed: bed, launches: spec.Launches(), results: r}
	if s.Recorder == nil {
		s.Recorder = noRecorder{}
	}
	trials, count := schedule(r)
	if err := s.Recorder.Begin(r, count); err != nil {
		return nil, err
	}
	for t := range trials {
		if err := s.runTrial(ctx, t); err != nil {
			return r, err
		}
	}
	return r, nil
}

// resume moves the earlier runs into r, if they are samples of the same thing.
func resume(r, saved *results.Results) error {
	differences := saved.Plan.Conflicts(r.Plan)
	a, b := saved.Machine, r.Machine
	if a.CPUModel != b.CPUModel || a.CPUs != b.CPUs || a.ProgramCPUs != b.ProgramCPUs {
		differences = append(differences, "the machine's CPUs")
	}
	if a.GoVersion != b.GoVersion {
		differences = append(differences, "the program's Go version")
	}
	if (saved.Plan.Objective == nil) != (r.Plan.Objective == nil) {
		differences = append(differences, "whether it is from fitprocs size")
	}
	if len(differences) > 0 {
		return fmt.Errorf("cannot resume: the saved sweep differs in %s; choose another --out, or add --resume and --out to its command:\n%s",
			strings.Join(differences, ", "), saved.Command)
	}
	r.Started, r.Plan.Seed = saved.Started, saved.Plan.Seed
	r.Runs, r.RateRuns, r.MemoryRuns = slices.Clone(saved.Runs), slices.Clone(saved.RateRuns), slices.Clone(saved.MemoryRuns)
	for _, run := range r.Runs {
		r.Plan.Rounds = max(r.Plan.Rounds, run.Round)
	}
	return nil
}

// runTrial measures a trial, and records whatever it finished.
func (s *session) runTrial(ctx context.Context, t trial) error {
	name := s.results.Plan.Candidates[t.candidate].Name
	label := t.label(name)
	s.Recorder.Trying(label)
	started := time.Now()
	runs, err := s.measure(ctx, t)
	if ctx.Err() == nil && s.continuesAfter(ctx, t, err) {
		// The program's output is left out: it may hold secrets.
		cause, _, _ := strings.Cut(err.Error(), "\n")
		cause, _, _ = strings.Cut(cause, "; ")
		runs, err = slices.Repeat([]results.Run{{Failure: cause}}, len(t.loads)), nil
	}
	for i := range runs {
		run := &runs[i]
		run.Candidate, run.Load, run.Round, run.Started = name, t.loads[i].Name, t.round, started
		run.Failure, run.FirstError = s.Redact(run.Failure), s.Redact(run.FirstError)
		for j := range run.ByRequest {
			run.ByRequest[j].FirstError = s.Redact(run.ByRequest[j].FirstError)
		}
		s.keep(t, *run)
	}
	if len(runs) > 0 {
		if err := s.Recorder.Record(s.results, runs); err != nil {
			return err
		}
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s: %w", label, err)
	}
	return context.Cause(ctx)
}

func (t trial) label(candidate string) string {
	switch {
	case t.memory != nil:
		return t.memory.label()
	case t.rate > 0:
		return "a higher rate, candidate " + candidate
	}
	return fmt.Sprintf("round %d, candidate %s", t.round, candidate)
}

func (s *session) keep(t trial, run results.Run) {
	switch r := s.results; {
	case t.memory != nil:
		watched := t.memory.soFar()
		watched.Run = run
		r.MemoryRuns = append(r.MemoryRuns, watched)
	case t.rate > 0:
		r.RateRuns = append(r.RateRuns, results.RateRun{Rate: t.rate, Run: run})
	default:
		r.Runs = append(r.Runs, run)
	}
}

// continuesAfter reports whether the sweep goes on after an error.
//
// For "fitprocs size", a failure under a smaller limit or a higher rate is a valid
// result, but only if the program still works with the settings of the first run.
// Otherwise the cause may be something else, such as a database that has gone down.
func (s *session) continuesAfter(ctx context.Context, t trial, err error) bool {
	// The answer does not depend on this run, whose limit may be more than is to be had.
	if t.memory != nil && t.memory.Purpose == results.TryMore {
		return err != nil
	}
	if _, failed := errors.AsType[testbed.Failure](err); !failed || s.KeepGoing || t.memory != nil {
		return failed
	}
	if s.Objective == nil || len(s.results.Runs) == 0 || errors.Is(err, errOverridden) {
		return false
	}
	_, err = s.measure(ctx, trial{candidate: indexOf(s.results.Plan, s.results.Runs[0].Candidate), loads: s.Loads})
	return err == nil
}
