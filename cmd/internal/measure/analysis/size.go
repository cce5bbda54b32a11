package analysis

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// The search for the rate at which a limit stops holding ends after this many
// runs, or once it is this close.
const (
	MaxRateRuns   = 5
	ratePrecision = 1.08
)

// Size is the state of a search for the smallest CPU limit that holds an objective.
// The search assumes that a larger limit never does worse than a smaller one.
type Size struct {
	Objective results.Objective
	// Next is the run that the search needs, or nil once it has ended.
	Next *SizingRun
	// Choice is the candidate to use at the smallest limit that holds. It is nil if
	// none does, or none is known to yet.
	Choice *Candidate
	// HeldAt and MissedAt enclose the rate at which Choice stops holding.
	// MissedAt is zero if no run has missed.
	HeldAt, MissedAt float64
	// Memory is nil until the search for a memory limit has begun.
	Memory *MemorySearch

	objective objective
	limits    [][]*Candidate // those at each limit, from the smallest up
	below     []*Candidate   // those at the largest limit that is ruled out
	missed    results.Run    // the run at MissedAt
}

// SizingRun asks for one run. Rate is zero for the plan's own.
type SizingRun struct {
	Candidate string
	Round     int
	Rate      float64
	Memory    *MemoryStep // nil unless it is a memory run
}

// NextSizingRun returns the run that the sizing in r needs, or nil.
func NextSizingRun(r *results.Results) *SizingRun {
	return search(r, groupRuns(r, r.Plan.Loads[0])).Next
}

// search bisects the limits with single runs, and spends further runs only on the
// smallest limit that seems to hold. It starts with the largest limit, because a
// failure there shows that the program does not work at all.
func search(r *results.Results, l *Load) *Size {
	s := &Size{Objective: *r.Plan.Objective, objective: newObjective(r.Plan), limits: byLimit(r, l.Candidates)}
	low, high := -1, len(s.limits)
	for i, candidates := range s.limits {
		promising, ruledOut := s.judgeLimit(candidates)
		switch {
		case i > high:
		case promising:
			high = i
		case ruledOut:
			low, s.below = i, candidates
		}
	}
	switch {
	case high-low > 1 && high == len(s.limits):
		s.Next = nextAt(s.limits[high-1])
	case high-low > 1:
		s.Next = nextAt(s.limits[(low+high)/2])
	case high < len(s.limits):
		s.Next = nextAt(s.limits[high])
		if s.Next == nil {
			s.Choice = firstNotBeaten(holding(s.limits[high]), s.objective.latency)
			s.examineChoice(r)
		}
	}
	return s
}

// examineChoice finds the rate that the choice can take, and then the memory that it needs.
func (s *Size) examineChoice(r *results.Results) {
	if s.Objective.DeadlineS == 0 {
		s.searchRate(r)
	}
	if s.Next != nil || r.Plan.MemoryWaitS == 0 {
		return
	}
	s.Memory = s.searchMemory(r)
	if step := s.Memory.next; step != nil {
		s.Next = &SizingRun{Candidate: s.Choice.Name, Round: len(s.Memory.Runs) + 1, Memory: step}
	}
}

// byLimit groups the candidates by CPU limit. Adaptive mode works only in a program
// that links fitprocs, so it is left out until a run shows that, unless there is no
// other candidate.
func byLimit(r *results.Results, candidates []*Candidate) (limits [][]*Candidate) {
	hasLibrary := slices.ContainsFunc(r.Runs, func(run results.Run) bool { return run.Live != nil && run.Live.Fitprocs != "" })
	if others := filter(candidates, func(c *Candidate) bool { return !slices.Contains(c.Env, results.AdaptiveMode) }); !hasLibrary && len(others) > 0 {
		candidates = others
	}
	for i, c := range candidates {
		if i == 0 || c.CPUs != candidates[i-1].CPUs {
			limits = append(limits, nil)
		}
		limits[len(limits)-1] = append(limits[len(limits)-1], c)
	}
	return limits
}

// judgeLimit reports whether some candidate holds or looks as if it will, and
// whether all are ruled out.
func (s *Size) judgeLimit(candidates []*Candidate) (promising, ruledOut bool) {
	ruledOut = true
	for _, c := range candidates {
		misses := s.objective.judge(c)
		promising = promising || c.ObjectiveStatus == Holds || c.ObjectiveStatus == Undecided && len(c.Runs) > misses
		ruledOut = ruledOut && (c.ObjectiveStatus == Misses || c.ObjectiveStatus == TooClose)
	}
	return promising, ruledOut
}

func holding(candidates []*Candidate) []*Candidate {
	return filter(candidates, func(c *Candidate) bool { return c.ObjectiveStatus == Holds })
}

// firstNotBeaten chooses as a sweep does, so that noise cannot lead to a higher
// GOMAXPROCS. There is always one, since nothing beats the best median.
func firstNotBeaten(candidates []*Candidate, f *Figure) *Candidate {
	chance := alpha / float64(max(1, len(candidates)*(len(candidates)-1)/2))
	return candidates[slices.IndexFunc(candidates, func(c *Candidate) bool {
		return !slices.ContainsFunc(candidates, func(rival *Candidate) bool { return beats(rival, c, f, chance) })
	})]
}

// nextAt returns a run of the undecided candidate that has had the fewest, or nil.
func nextAt(candidates []*Candidate) *SizingRun {
	undecided := filter(candidates, func(c *Candidate) bool { return c.ObjectiveStatus == Undecided })
	if len(undecided) == 0 {
		return nil
	}
	c := slices.MinFunc(undecided, func(a, b *Candidate) int { return cmp.Compare(a.attempts(), b.attempts()) })
	return &SizingRun{Candidate: c.Name, Round: c.attempts() + 1}
}

// searchRate looks for the rate at which the chosen limit stops holding. It first
// tries just above the rate that would use the whole limit, and then bisects.
func (s *Size) searchRate(r *results.Results) {
	c, rate := s.Choice, r.Plan.Loads[0].Rate
	runs := slices.DeleteFunc(slices.Clone(r.RateRuns), func(above results.RateRun) bool { return above.Run.Candidate != c.Name })
	slices.SortFunc(runs, func(a, b results.RateRun) int { return cmp.Compare(a.Rate, b.Rate) })
	s.HeldAt = rate
	asked := rate // of the highest run that held; the search goes on from there
	for _, above := range runs {
		if how, _ := s.objective.miss(above.Run, c.CPUs, above.Rate); how != "" {
			s.MissedAt, s.missed = above.Rate, above.Run
			break
		}
		asked, s.HeldAt = above.Rate, max(s.HeldAt, s.objective.rateReached(above.Run, above.Rate))
	}
	next := math.Sqrt(asked * s.MissedAt)
	switch used := c.median(CPU); {
	case len(runs) >= MaxRateRuns || s.MissedAt > 0 && s.MissedAt <= ratePrecision*asked:
		return
	case len(runs) == 0 && used > 0:
		next = rate * min(1.1*c.CPUs/used, 100)
	case s.MissedAt == 0:
		next = 1.5 * asked
	}
	next, _ = strconv.ParseFloat(strconv.FormatFloat(next, 'g', 3, 64), 64)
	s.Next = &SizingRun{Candidate: c.Name, Round: len(runs) + 1, Rate: next}
}

// PeakMemory returns the most that any run of the choice had resident, or 0.
func (s *Size) PeakMemory() (bytes int64) {
	for _, run := range s.Choice.Runs {
		bytes = max(bytes, *cmp.Or(run.PeakMemoryBytes, new(int64)))
	}
	return bytes
}
