package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const aboutRequests = "A request is all the CPU that a pod can count on when its node is busy, so the search held it to that much, with a limit. " +
	"The wait for a turn beside busy neighbours was not measured."

// explain returns the answer of "fitprocs size" in words.
func (s *Size) explain(r *results.Results) (headline string, sentences []string) {
	goal := fmt.Sprintf("%s at %s requests a second", s.objective, Number(r.Plan.Loads[0].Rate))
	moreCPU := "Try larger CPU limits, or spread the requests over more replicas."
	if s.Objective.DeadlineS > 0 {
		goal, moreCPU = "the job's "+s.objective.String(), "Try larger CPU limits, or split the job."
	}
	c := s.Choice
	switch {
	case c != nil:
		headline = fmt.Sprintf("Use a CPU limit of %s, with %s", quantity.FormatNumber(c.CPUs), c.settingLabel())
		sentences = []string{
			fmt.Sprintf("It keeps %s: the median of %d runs is %s%s.", goal, len(c.Runs), s.objective.latency.Format(c.median(s.objective.latency)), usedCPU(c)),
			s.explainAlternatives(), s.explainBelow(r), s.explainRate(r),
		}
		if r.Plan.NoCPULimit {
			headline = fmt.Sprintf("Use a CPU request of %s and no CPU limit, with %s", quantity.FormatNumber(c.CPUs), c.settingLabel())
			sentences = append([]string{aboutRequests}, sentences...)
		}
		sentences = append(sentences, s.explainMemory(r.Machine)...)
	case s.Next != nil:
		headline, sentences = "No answer yet", []string{"The search stopped before it had confirmed a limit."}
	case s.generatorProblem(r) != "":
		headline = "No answer: the load generator was the bottleneck"
		sentences = []string{s.generatorProblem(r)}
	case slices.ContainsFunc(s.below, func(c *Candidate) bool { return c.ObjectiveStatus == TooClose }):
		headline, sentences = "The runs do not show that any CPU limit keeps "+goal, []string{s.explainBelow(r)}
	default:
		headline = "No CPU limit keeps " + goal
		sentences = []string{s.explainBelow(r), moreCPU}
		if !slices.ContainsFunc(s.below, func(c *Candidate) bool { return len(c.Runs) == 0 || c.median(CPU) == 0 || c.median(CPU) > c.CPUs/2 }) {
			sentences[1] = "The service used less than half of that limit, so more CPU is unlikely to help. Look for what else it waits on, such as a database or a lock."
			if slices.ContainsFunc(s.below[0].Runs, func(run results.Run) bool { return isRefused(run, r.Plan.Objective.Errors) }) {
				sentences[1] = "The service used less than half of that limit, so more CPU is unlikely to help. Check the requests that failed, and the server's log."
			}
		}
	}
	return headline, slices.DeleteFunc(sentences, func(text string) bool { return text == "" })
}

func (c *Candidate) settingLabel() string {
	return (&Candidate{Candidate: results.Candidate{Name: cmp.Or(c.Setting, c.Name), GOMAXPROCS: c.GOMAXPROCS}}).Label()
}

func usedCPU(c *Candidate) string {
	if used, ok := c.Median(CPU); ok {
		return fmt.Sprintf(", using %.0f%% of the limit", 100*used.Value/c.CPUs)
	}
	return ""
}

func (s *Size) explainAlternatives() string {
	var names []string
	at := s.limits[slices.IndexFunc(s.limits, func(at []*Candidate) bool { return at[0].CPUs == s.Choice.CPUs })]
	for _, c := range holding(at) {
		if c != s.Choice {
			names = append(names, fmt.Sprintf("%s (%s)", c.settingLabel(), s.objective.latency.Format(c.median(s.objective.latency))))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("No setting has a clearly lower %s at this limit. The objective also holds with %s.", s.objective.latency.Name, JoinWithAnd(names))
}

// explainBelow says why the next smaller limit, or the largest of all, will not do.
func (s *Size) explainBelow(r *results.Results) string {
	if s.below == nil && len(s.limits) == 1 {
		return ""
	}
	if s.below == nil {
		return "It is the smallest limit on the list, so a smaller one may hold too."
	}
	limit := "A CPU limit of " + quantity.FormatNumber(s.below[0].CPUs)
	if unsure := best(filter(s.below, func(c *Candidate) bool { return c.ObjectiveStatus == TooClose }), s.objective.latency); unsure != nil {
		return fmt.Sprintf("%s is too close to call: with %s, the median of %d runs is %s. A longer --duration, or a higher --rounds, may settle it.",
			limit, unsure.settingLabel(), len(unsure.Runs), s.objective.latency.Format(unsure.median(s.objective.latency)))
	}
	c := cmp.Or(best(s.below, s.objective.latency), s.below[0])
	return strings.TrimSpace(fmt.Sprintf("%s does not hold: even with %s, one run %s. %s", limit, c.settingLabel(), c.Why, s.generatorProblem(r)))
}

// generatorProblem explains how the load generator may have kept the next smaller
// limit from holding, or returns "".
func (s *Size) generatorProblem(r *results.Results) string {
	for _, c := range s.below {
		if fault := bottleneck(r, c); fault != "" {
			return fault
		}
	}
	return ""
}

// bottleneck explains how the load generator limited c's runs, or returns "".
func bottleneck(r *results.Results, c *Candidate) string {
	// If the service had used up its CPU, it would have missed with any load
	// generator.
	if c.median(CPU) >= minAnsweredShare*min(c.CPUs, cmp.Or(float64(c.GOMAXPROCS), c.CPUs)) {
		return ""
	}
	// Nor does a load generator make the service refuse requests.
	if slices.ContainsFunc(c.Runs, func(run results.Run) bool { return isRefused(run, r.Plan.Objective.Errors) }) {
		return ""
	}
	if c.median(queued) > c.median(requests)/2 {
		return fmt.Sprintf("Most requests waited for one of the %d connections, while the service had CPU to spare. Raise --connections; if that changes nothing, look for what the service waits on.", r.Plan.Loads[0].Connections)
	}
	return generatorProblem(r.Machine, c)
}

func (s *Size) explainRate(r *results.Results) string {
	if s.MissedAt == 0 {
		if s.HeldAt <= r.Plan.Loads[0].Rate {
			return ""
		}
		return fmt.Sprintf("A single run still held at %s requests a second, the highest rate tried.", Number(s.HeldAt))
	}
	how, _ := s.objective.miss(s.missed, s.Choice.CPUs, s.MissedAt)
	text := fmt.Sprintf("The objective stops holding between %s and %s requests a second: at the higher rate, the service %s. Each of those rates was run only once, so this is a rough figure.", Number(s.HeldAt), Number(s.MissedAt), how)
	at := &Candidate{Candidate: s.Choice.Candidate, Runs: []results.Run{s.missed}}
	if bottleneck(r, at) != "" {
		text += " The load generator may have been the bottleneck there, so the service may take more."
	}
	return text
}

// Sizing returns the answer as results.json holds it, or nil for a plain sweep.
func (s *Sweep) Sizing() *results.Sizing {
	l := s.Loads[0]
	if l.Size == nil {
		return nil
	}
	sizing := &results.Sizing{Reason: l.reason()}
	c := l.Size.Choice
	if c == nil {
		return sizing
	}
	sizing.CPUs, sizing.Candidate, sizing.Block = &c.CPUs, new(cmp.Or(c.Setting, c.Name)), new(l.Size.Block())
	if l.Size.HeldAt > 0 {
		sizing.HeldAtRate = &l.Size.HeldAt
	}
	if m := l.Size.Memory; m != nil && m.Tested != nil {
		sizing.NeededMemoryBytes = new(m.needed().Need)
	}
	if peak := l.Size.PeakMemory(); peak > 0 {
		sizing.PeakMemoryBytes = &peak
	}
	if l.Size.MissedAt > 0 {
		sizing.MissedAtRate = &l.Size.MissedAt
	}
	return sizing
}
