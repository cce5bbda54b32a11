package results

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
)

// Limits on a sweep, which keep every report quick to build.
const (
	MaxCandidates = 64
	MaxLoads      = 32
	MaxRounds     = 1000
	MaxNameBytes  = 200
	// MaxFigure bounds the size of every number in a run.
	MaxFigure = 1e18

	maxMemoryWaitS = 24 * 60 * 60
)

// MaxServerRuns returns how many runs against a server one file holds.
func (p Plan) MaxServerRuns() int {
	const plainRuns, requestsToARun = 20_000, 6 // that many RequestFigures take the room of a run
	if len(p.Requests) <= 1 {
		return plainRuns
	}
	return plainRuns * requestsToARun / (requestsToARun + len(p.Requests))
}

// Validate reports the first thing that would keep a sweep with this plan
// from being saved.
func (p Plan) Validate() error {
	switch {
	case len(p.Candidates) == 0 || len(p.Candidates) > MaxCandidates:
		return fmt.Errorf("there are %d candidates, and a sweep takes 1 to %d", len(p.Candidates), MaxCandidates)
	case len(p.Loads) == 0 || len(p.Loads) > MaxLoads:
		return fmt.Errorf("there are %d loads, and a sweep takes 1 to %d", len(p.Loads), MaxLoads)
	case p.Rounds < 1 || p.Rounds > MaxRounds:
		return fmt.Errorf("there are %d rounds, and a sweep takes 1 to %d", p.Rounds, MaxRounds)
	case !slices.Contains([]Goal{GoalP99, GoalP50, GoalThroughput, GoalCPU, GoalMemory}, p.Goal):
		return fmt.Errorf("the goal is %.40q, not p99, p50, throughput, cpu or memory", p.Goal)
	case !(p.MemoryWaitS >= 0 && p.MemoryWaitS <= maxMemoryWaitS):
		return fmt.Errorf("the wait for memory is %v s, outside 0 to a day", p.MemoryWaitS)
	case !(p.CPUs >= 0 && p.CPUs <= MaxFigure):
		return fmt.Errorf("the CPU limit is %v, which is out of range", p.CPUs)
	}
	candidates, loads := nameSet{}, nameSet{}
	for _, c := range p.Candidates {
		if err := candidates.add("candidate", c.Name); err != nil {
			return err
		}
		if err := checkFigures("", reflect.ValueOf(c)); err != nil {
			return fmt.Errorf("candidate %q: %w", c.Name, err)
		}
	}
	for _, l := range p.Loads {
		if err := loads.add("load", l.Name); err != nil {
			return err
		}
		if !slices.Contains([]Kind{Closed, Open, Batch}, l.Kind) {
			return fmt.Errorf("load %q is of kind %.40q, not closed, open or batch", l.Name, l.Kind)
		}
		if l.Kind == Open && !(l.Rate > 0) {
			return fmt.Errorf("load %q is a fixed-rate load, but has no rate", l.Name)
		}
	}
	return p.validateObjective()
}

func (p Plan) validateObjective() error {
	switch o := p.Objective; {
	case o == nil:
		return nil
	case slices.ContainsFunc(p.Candidates, func(c Candidate) bool { return c.CPUs == 0 }):
		return errors.New("an objective needs a CPU limit for each candidate")
	case o.DeadlineS > 0 && o.DeadlineS <= MaxFigure && len(p.Loads) == 1 && p.Loads[0].Kind == Batch:
		return nil
	case o.DeadlineS != 0:
		return fmt.Errorf("the deadline is %v s; it must be above 0, and needs one batch job", o.DeadlineS)
	case !slices.Contains([]float64{50, 90, 99, 99.9}, o.Percentile):
		return fmt.Errorf("the objective is for p%v, not p50, p90, p99 or p99.9", o.Percentile)
	case !(o.Ms > 0 && o.Ms <= MaxFigure && o.Errors >= 0 && o.Errors < 1):
		return fmt.Errorf("the objective allows %v ms, and errors in a share of %v of the requests; the time must be above 0, and the share from 0 to under 1", o.Ms, o.Errors)
	case len(p.Loads) != 1 || p.Loads[0].Kind != Open:
		return errors.New("an objective needs one load, at a fixed rate")
	}
	return nil
}

type nameSet map[string]bool

func (seen nameSet) add(what, name string) error {
	switch {
	case name == "" || len(name) > MaxNameBytes:
		return fmt.Errorf("a %s's name has %d bytes, and must have 1 to %d", what, len(name), MaxNameBytes)
	case seen[name]:
		return fmt.Errorf("%s %q appears twice", what, name)
	}
	seen[name] = true
	return nil
}

func (r *Results) validate() error {
	if err := r.Plan.Validate(); err != nil {
		return err
	}
	type slot struct {
		candidate, load string
		round           int
	}
	taken := make(map[slot]bool, len(r.Runs))
	for i, run := range r.Runs {
		if err := run.validate(r.Plan); err != nil {
			return fmt.Errorf("run %d: %w", i+1, err)
		}
		s := slot{run.Candidate, run.Load, run.Round}
		if taken[s] {
			return fmt.Errorf("run %d repeats round %d of candidate %q under load %q", i+1, s.round, s.candidate, s.load)
		}
		taken[s] = true
	}
	for i, above := range r.RateRuns {
		if !(above.Rate > 0 && above.Rate <= MaxFigure) {
			return fmt.Errorf("rate run %d is at %v requests a second", i+1, above.Rate)
		}
		if err := above.Run.validate(r.Plan); err != nil {
			return fmt.Errorf("rate run %d: %w", i+1, err)
		}
	}
	for i, m := range r.MemoryRuns {
		runErr := m.Run.validate(r.Plan)
		m.Run = Run{}
		if err := cmp.Or(runErr, checkFigures("", reflect.ValueOf(m))); err != nil {
			return fmt.Errorf("memory run %d: %w", i+1, err)
		}
	}
	return nil
}

func (r Run) validate(plan Plan) error {
	switch {
	case !slices.ContainsFunc(plan.Candidates, func(c Candidate) bool { return c.Name == r.Candidate }):
		return fmt.Errorf("candidate %.40q is not in the plan", r.Candidate)
	case !slices.ContainsFunc(plan.Loads, func(l LoadSpec) bool { return l.Name == r.Load }):
		return fmt.Errorf("load %.40q is not in the plan", r.Load)
	case r.Round < 1 || r.Round > MaxRounds:
		return fmt.Errorf("round %d is outside 1 to %d", r.Round, MaxRounds)
	case r.Metric != nil && !(math.Abs(*r.Metric) <= MaxFigure):
		return fmt.Errorf("metric is %v, beyond ±%g", *r.Metric, MaxFigure)
	case slices.ContainsFunc(r.Curve, func(p Point) bool { return p.Percentile > 100 }):
		return errors.New("the curve has a percentile above 100")
	}
	r.Metric = nil // the one figure that may be negative
	return checkFigures("", reflect.ValueOf(r))
}

// checkFigures walks a run, so that a field added later is checked too.
func checkFigures(name string, v reflect.Value) error {
	switch {
	case v.CanFloat() && !(v.Float() >= 0 && v.Float() <= MaxFigure), v.CanInt() && (v.Int() < 0 || v.Int() > MaxFigure):
		return fmt.Errorf("%s is %v, outside 0 to %g", name, v, MaxFigure)
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return checkFigures(name, v.Elem())
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			if err := checkFigures(name, v.Index(i)); err != nil {
				return err
			}
		}
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if !field.IsExported() {
				continue
			}
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if err := checkFigures(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}
