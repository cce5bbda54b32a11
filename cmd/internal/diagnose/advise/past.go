package advise

import (
	"math"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

// A moment is one replica in one step.
type moment struct {
	*history.Replica
	step     int
	restarts int  // during it
	isStart  bool // a process started in it, so it has the start-up's figures, and only part of a step's
	live     float64
}

func (m moment) of(f history.Figure) float64     { return m.At(f, m.step) }
func (m moment) before(f history.Figure) float64 { return m.At(f, m.step-1) }

// isFirst reports whether the pod was made in the step.
func (m moment) isFirst() bool { return m.isStart && m.restarts == 0 }

// had reports whether a setting had about that value all through the step. It has if both are unknown.
func (m moment) had(f history.Figure, value, tolerance float64) bool {
	isSame := func(v float64) bool { return math.Abs(v-value) <= tolerance*value || !isKnown(v) && !isKnown(value) }
	return isSame(m.of(f)) && isSame(or(m.before(f), m.of(f)))
}

func (m moment) gomemlimit() float64 {
	return gomemlimitOf(m.of(history.GOMEMLIMIT), m.of(history.GOMAXPROCS))
}

// gomemlimitOf is infinite for none. Whatever exports GOMAXPROCS exports any GOMEMLIMIT too.
func gomemlimitOf(exported, procs float64) float64 {
	const none = 1 << 62
	if exported > none || !isKnown(exported) && isKnown(procs) {
		return math.Inf(1)
	}
	return exported
}

func figure(f history.Figure) func(moment) float64 { return func(m moment) float64 { return m.of(f) } }

type moments []moment

func (ms moments) where(keep func(moment) bool) moments {
	return slices.DeleteFunc(slices.Clone(ms), func(m moment) bool { return !keep(m) })
}

func (ms moments) values(of func(moment) float64) []float64 {
	values := make([]float64, len(ms))
	for i, m := range ms {
		values[i] = of(m)
	}
	return values
}

func (ms moments) figures(f history.Figure) []float64 { return ms.values(figure(f)) }

func (ms moments) highest(f history.Figure) float64 { return largest(ms.figures(f)...) }

func (ms moments) lives() []float64 { return ms.values(func(m moment) float64 { return m.live }) }

// byStep returns the highest value of any replica in each of the steps.
func (ms moments) byStep(steps int, of func(moment) float64) []float64 {
	values := slices.Repeat([]float64{unknown}, steps)
	for _, m := range ms {
		values[m.step] = largest(values[m.step], of(m))
	}
	return values
}

// latest returns the last known value of the newest replica that has one.
func (ms moments) latest(of func(moment) float64) float64 {
	for _, m := range slices.Backward(ms) {
		if v := of(m); isKnown(v) {
			return v
		}
	}
	return unknown
}

// past is a container's moments.
type past struct {
	history.Grid
	all       moments   // by replica, oldest first, and then by step
	byReplica []moments // the same
}

func pastOf(c *history.Container, g history.Grid) past {
	p := past{Grid: g}
	for _, r := range c.Replicas {
		if ms := momentsOf(r, g); len(ms) > 0 {
			p.byReplica = append(p.byReplica, ms)
		}
	}
	fillInLive(p.byReplica)
	p.all = slices.Concat(p.byReplica...)
	return p
}

func momentsOf(r *history.Replica, g history.Grid) (ms moments) {
	restarts := unknown
	for step := range g.Steps {
		m := moment{Replica: r, step: step}
		count := m.of(history.Restarts)
		if !isKnown(largest(count, m.of(history.WorkingSet), m.of(history.HeapGoal))) {
			continue
		}
		isNew := len(ms) == 0 && (step > 0 || r.Last(history.Created) > float64(g.Start().Unix()))
		if isNew && !(r.Last(history.Created) < float64(g.Start().Unix())) || count < restarts { // a StatefulSet's new pod keeps the name
			restarts, isNew = 0, true
		}
		if count > restarts {
			m.restarts = int(count - restarts)
		}
		// What Go has reserved never shrinks within a process.
		m.isStart = isNew || m.restarts > 0 || m.of(history.HighWater) < m.before(history.HighWater)
		restarts = or(count, restarts)
		ms = append(ms, m)
	}
	return ms
}

// current returns the replicas that exist and have used memory in the last step.
func (p past) current() []moments {
	return slices.DeleteFunc(slices.Clone(p.byReplica), func(ms moments) bool {
		last := ms[len(ms)-1]
		return last.step < p.Steps-1 || !last.Has(history.Exists) || !isKnown(largest(last.of(history.WorkingSet), last.of(history.HeapGoal)))
	})
}

// isOften reports whether the moments fall in enough steps to be more than an accident.
func (p past) isOften(ms moments) bool { return countSteps(ms) >= max(2, p.Steps/100) }

func countSteps(ms moments) int {
	steps := map[int]bool{}
	for _, m := range ms {
		steps[m.step] = true
	}
	return len(steps)
}
