// Package analysis turns the runs of a sweep into medians, verdicts and
// warnings. It does no I/O, and the same runs always give the same answer.
package analysis

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// Sweep is the analysis of one set of results.
type Sweep struct {
	Loads    []*Load
	Warnings []results.Warning
}

// Load is the comparison of every candidate under one load.
type Load struct {
	results.LoadSpec
	// Goal is the figure that is judged, Speed the one that says how fast the program is,
	// and SpeedupIn the one whose speed-up is shown.
	Goal, Speed, SpeedupIn *Figure
	// Candidates are sorted by GOMAXPROCS, with those that do not set it last. For
	// "fitprocs size" they are sorted by CPU limit first, and those that never ran are
	// left out.
	Candidates []*Candidate
	// AllFailed is set when every candidate failed too often to be trusted.
	AllFailed bool
	// Winner is the recommended candidate, or nil.
	Winner *Candidate
	// Headline is the verdict in a few words, and Reasons are sentences that
	// explain it.
	Headline string
	Reasons  []string
	// Size is nil unless the plan has an objective.
	Size *Size
}

// Candidate is what one candidate did under one load.
type Candidate struct {
	results.Candidate
	// Runs are those that finished. Failures holds the reasons of the others.
	Runs     []results.Run
	Failures []string
	// Requests and Errors are totals over Runs.
	Requests, Errors float64
	Verdict          Verdict
	ObjectiveStatus  ObjectiveStatus // set by "fitprocs size" instead of Verdict
	// Why says why the candidate missed the objective, was ruled out or was beaten. It
	// completes a sentence that starts with the candidate's name.
	Why string
}

// Verdict is the result of comparing a candidate with the others.
type Verdict int

// The verdicts.
const (
	// Unjudged candidates have too few samples, or nothing to be compared with.
	Unjudged Verdict = iota
	// NotBeaten candidates may be recommended.
	NotBeaten
	// RuledOut candidates fail too often or lose too much throughput to be
	// recommended, but the evidence is too weak to call them beaten.
	RuledOut
	// Beaten candidates are clearly worse than one that may be recommended.
	Beaten
)

// Analyze judges every load of r, which must be valid.
func Analyze(r *results.Results) *Sweep {
	s := &Sweep{}
	for _, spec := range r.Plan.Loads {
		l := groupRuns(r, spec)
		switch {
		case r.Plan.Objective != nil:
			l.size(r)
		case r.Plan.Adopt:
			l.judgeImports()
		default:
			l.judge()
		}
		s.Loads = append(s.Loads, l)
	}
	s.Warnings = warnings(r, s.Loads)
	return s
}

func (l *Load) size(r *results.Results) {
	l.Size = search(r, l)
	l.Goal, l.Winner = l.Size.objective.latency, l.Size.Choice
	l.Candidates = filter(l.Candidates, func(c *Candidate) bool { return c.attempts() > 0 })
	l.Headline, l.Reasons = l.Size.explain(r)
}

func (l *Load) reason() string { return l.Headline + ". " + strings.Join(l.Reasons, " ") }

// Recommendations returns the verdicts as results.json holds them.
func (s *Sweep) Recommendations() []results.Recommendation {
	var all []results.Recommendation
	for _, l := range s.Loads {
		rec := results.Recommendation{Load: l.Name, Reason: l.reason()}
		if l.Kind == results.Open {
			rec.Rate = &l.Rate
		}
		if l.Winner != nil {
			rec.Candidate = &l.Winner.Name
			if l.Winner.GOMAXPROCS > 0 {
				rec.GOMAXPROCS = &l.Winner.GOMAXPROCS
			}
		}
		all = append(all, rec)
	}
	return all
}

func groupRuns(r *results.Results, spec results.LoadSpec) *Load {
	l := &Load{LoadSpec: spec, Goal: goalFigure(spec, r.Plan.Goal)}
	// At a fixed rate, every candidate that keeps up has the same throughput, so the
	// speed-up is shown on throughput only at full load.
	l.Speed, l.SpeedupIn = l.Goal, l.Goal
	switch {
	case spec.Kind == results.Closed:
		l.Speed, l.SpeedupIn = Throughput, Throughput
	case r.Plan.Goal == results.GoalCPU || r.Plan.Goal == results.GoalMemory:
		l.Speed = goalFigure(spec, results.GoalP99)
	}
	byName := map[string]*Candidate{}
	for _, planned := range r.Plan.Candidates {
		byName[planned.Name] = &Candidate{Candidate: planned}
		l.Candidates = append(l.Candidates, byName[planned.Name])
	}
	slices.SortStableFunc(l.Candidates, func(a, b *Candidate) int {
		return cmp.Or(cmp.Compare(a.CPUs, b.CPUs), cmp.Compare(cmp.Or(a.GOMAXPROCS, math.MaxInt), cmp.Or(b.GOMAXPROCS, math.MaxInt)))
	})
	for _, run := range r.Runs {
		if c := byName[run.Candidate]; c != nil && run.Load == spec.Name {
			c.add(run)
		}
	}
	return l
}

func (c *Candidate) add(run results.Run) {
	if run.Failure != "" {
		c.Failures = append(c.Failures, run.Failure)
		return
	}
	c.Runs = append(c.Runs, run)
	failed, total := errorCounts(run)
	c.Errors += failed
	c.Requests += total
}

// errorCounts returns how many of a run's requests failed, of how many. A
// load command may leave out the total, which is then computed from the throughput.
func errorCounts(run results.Run) (failed, total float64) {
	for _, n := range []*int64{run.Errors, run.Timeouts} {
		if n != nil {
			failed = max(failed, float64(*n))
		}
	}
	switch {
	case run.Requests != nil:
		total = float64(*run.Requests)
	case run.RPS != nil && run.ElapsedS != nil:
		total = failed + *run.RPS**run.ElapsedS
	}
	return failed, max(total, failed)
}

// IsNumber reports whether the candidate is a plain value of GOMAXPROCS.
func (c *Candidate) IsNumber() bool { return c.Name == strconv.Itoa(c.GOMAXPROCS) }

// Label names the candidate in a sentence.
func (c *Candidate) Label() string {
	if c.IsNumber() {
		return "GOMAXPROCS=" + c.Name
	}
	return `"` + c.Name + `"`
}

func (c *Candidate) sample(f *Figure) sample {
	s := sample{}
	for _, run := range c.Runs {
		if v := f.Of(run); v != nil {
			s[run.Round] = *v
		}
	}
	return s
}

// Median returns the median of a figure over the runs, if any has it.
func (c *Candidate) Median(f *Figure) (Estimate, bool) {
	s := c.sample(f)
	if len(s) == 0 {
		return Estimate{}, false
	}
	return Median(s.values()), true
}

// median is Median's value, or zero.
func (c *Candidate) median(f *Figure) float64 {
	e, _ := c.Median(f)
	return e.Value
}

// Has reports whether any run under the load has the figure.
func (l *Load) Has(f *Figure) bool {
	return slices.ContainsFunc(l.Candidates, func(c *Candidate) bool { return len(c.sample(f)) > 0 })
}

// HasCompetitor reports whether another candidate has the goal's figure, or has failed to give it.
func (l *Load) HasCompetitor(c *Candidate) bool {
	return slices.ContainsFunc(l.Candidates, func(rival *Candidate) bool {
		return rival != c && len(rival.sample(l.Goal))+len(rival.Failures) > 0
	})
}

// Speedup returns how many times better c is than the first candidate, on the
// SpeedupIn figure.
func (l *Load) Speedup(c *Candidate) (Estimate, bool) {
	a, b := l.Candidates[0].sample(l.SpeedupIn), c.sample(l.SpeedupIn)
	if l.SpeedupIn.HigherIsBetter {
		a, b = b, a
	}
	return ratio(a, b)
}

func (l *Load) with(verdict Verdict) []*Candidate {
	return filter(l.Candidates, func(c *Candidate) bool { return c.Verdict == verdict })
}

func filter(candidates []*Candidate, keep func(*Candidate) bool) []*Candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c *Candidate) bool { return !keep(c) })
}

// best returns the first of the candidates with the best median of f, or nil
// if none has the figure.
func best(candidates []*Candidate, f *Figure) *Candidate {
	var top *Candidate
	for _, c := range candidates {
		if e, ok := c.Median(f); ok && (top == nil || f.better(e.Value, top.median(f))) {
			top = c
		}
	}
	return top
}
