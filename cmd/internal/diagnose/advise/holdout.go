package advise

import (
	"fmt"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

const (
	// leastReplicas is the fewest in each arm that give an interval.
	leastReplicas = 3
	// falseAlarms is the chance that any of a workload's intervals misses.
	falseAlarms = 0.05
)

// Comparison sets the two arms of a holdout side by side.
type Comparison struct {
	// These count the replicas that ran for a whole step beside one of the other arm.
	HoldoutPods int `json:"holdout_pods"`
	TreatedPods int `json:"treated_pods"`
	// The measures leave out the steps with a restart, so those are counted.
	HoldoutRestarts int       `json:"holdout_restarts"`
	TreatedRestarts int       `json:"treated_restarts"`
	Measures        []Measure `json:"measures"`
}

// Measure is one figure in both arms. Lower is better in each.
type Measure struct {
	Name    string  `json:"name"`
	Holdout float64 `json:"holdout"` // the mean of a replica
	Treated float64 `json:"treated"`
	// Change is from the holdout to the treated: -0.2 is a fifth less. For throttling, which is
	// a share already, it is the difference. Low and High are nil with too few replicas.
	Change  float64  `json:"change"`
	Low     *float64 `json:"low"`
	High    *float64 `json:"high"`
	Verdict Verdict  `json:"verdict"`

	kind *measureKind
}

// Verdict says how the treated arm compares with the holdout.
type Verdict string

// The verdicts.
const (
	Lower   Verdict = "lower"
	Higher  Verdict = "higher"
	Unclear Verdict = "unclear" // the interval includes no change
	TooFew  Verdict = "too-few-pods"
)

type measureKind struct {
	name, label string
	of, per     func(moment) float64 // the measure is the total of the one over that of the other
	format      func(float64) string
	isShare     bool
}

func milliseconds(s float64) string { return fmt.Sprintf("%.3g ms", 1000*s) }

func one(moment) float64 { return 1 }

var measureKinds = []*measureKind{
	{"cpus", "CPU", figure(history.CPU), one, func(v float64) string { return fmt.Sprintf("%.3g CPUs", v) }, false},
	{"throttled_share", "throttled", figure(history.Throttled), one, func(v float64) string { return fmt.Sprintf("%.1f%%", 100*v) }, true},
	{"working_set_bytes", "memory", figure(history.WorkingSet), one, size, false},
	{"cpu_seconds_per_request", "CPU a request", figure(history.CPU), figure(history.Requests), milliseconds, false},
	{"p99_seconds", "p99 latency", figure(history.Latency), one, milliseconds, false},
}

// totals are a measure's two parts, added up over some moments.
type totals struct{ of, per, count float64 }

func (t *totals) add(of, per float64) { t.of, t.per, t.count = t.of+of, t.per+per, t.count+1 }

func (t totals) value() float64 { return t.of / t.per }

// An arm has the moments of each of its replicas.
type arm []moments

// armOf keeps the steps that a replica spent wholly in the arm, and after its start.
func armOf(p past, in, other history.Figure) (a arm) {
	for _, ms := range p.byReplica {
		a = append(a, ms.where(func(m moment) bool {
			lasted := isKnown(m.At(in, m.step+1)) || m.step == p.Steps-1 && m.Has(history.Exists)
			return isKnown(m.of(in)) && (isKnown(m.before(in)) || m.step == 0) && !isKnown(m.of(other)) && !m.isStart && lasted
		}))
	}
	return a
}

// byStep returns the arm's totals in each step.
func (a arm) byStep(steps int, kind *measureKind) []totals {
	all := make([]totals, steps)
	for _, m := range slices.Concat(a...) {
		if isKnown(kind.of(m) + kind.per(m)) {
			all[m.step].add(kind.of(m), kind.per(m))
		}
	}
	return all
}

// scores gives each replica one number: how it compares with a mean replica of the baseline in the
// same steps. The replica is what was drawn at random, so its many steps are one sample and not many.
func (a arm) scores(kind *measureKind, baseline []totals) (scores []float64) {
	for _, ms := range a {
		var own, base totals
		for _, m := range ms {
			if b := baseline[m.step]; b.count > 0 && isKnown(kind.of(m)+kind.per(m)) {
				own.add(kind.of(m), kind.per(m))
				base.add(b.of/b.count, b.per/b.count)
			}
		}
		score := math.Log(own.value() / base.value())
		if kind.isShare {
			score = own.value() - base.value()
		}
		if isKnown(score) && !math.IsInf(score, 0) {
			scores = append(scores, score)
		}
	}
	return scores
}

// compareArms returns nil for a container that is in no holdout.
func compareArms(p past) *Comparison {
	if !isKnown(largest(p.all.highest(history.InHoldout), p.all.highest(history.InTreated))) {
		return nil
	}
	holdout, treated := armOf(p, history.InHoldout, history.InTreated), armOf(p, history.InTreated, history.InHoldout)
	c := &Comparison{Measures: []Measure{}}
	for _, m := range p.all {
		// A pod that keeps failing is not scraped in every step.
		if m.Has(history.InHoldout) && m.step >= m.Series[history.InHoldout].First {
			c.HoldoutRestarts += m.restarts
		} else if m.Has(history.InTreated) && m.step >= m.Series[history.InTreated].First {
			c.TreatedRestarts += m.restarts
		}
	}
	var samples [][2][]float64
	for _, kind := range measureKinds {
		// The load changes, so only steps that have both arms count.
		ofHoldout, baseline := holdout.byStep(p.Steps, kind), treated.byStep(p.Steps, kind)
		var allHoldout, allTreated totals
		for step, t := range baseline {
			if h := ofHoldout[step]; h.count > 0 && t.count > 0 {
				allHoldout.add(h.of/h.count, h.per/h.count)
				allTreated.add(t.of/t.count, t.per/t.count)
			} else {
				baseline[step] = totals{}
			}
		}
		h, t := holdout.scores(kind, baseline), treated.scores(kind, baseline)
		if len(h) > 0 && len(t) > 0 {
			c.Measures, samples = append(c.Measures, Measure{Name: kind.name, Holdout: allHoldout.value(), Treated: allTreated.value(), kind: kind}), append(samples, [2][]float64{h, t})
			c.HoldoutPods, c.TreatedPods = max(c.HoldoutPods, len(h)), max(c.TreatedPods, len(t))
		}
	}
	for i, s := range samples {
		c.Measures[i].judge(s[0], s[1], falseAlarms/float64(len(samples)))
	}
	return c
}

func (m *Measure) judge(holdout, treated []float64, chance float64) {
	asChange := math.Expm1
	if m.kind.isShare {
		asChange = func(v float64) float64 { return v }
	}
	difference := stats.Mean(treated) - stats.Mean(holdout)
	m.Change, m.Verdict = asChange(difference), TooFew
	if min(len(holdout), len(treated)) < leastReplicas {
		return
	}
	margin := marginOfError(holdout, treated, chance)
	m.Low, m.High, m.Verdict = new(asChange(difference-margin)), new(asChange(difference+margin)), Unclear
	if *m.High < 0 {
		m.Verdict = Lower
	} else if *m.Low > 0 {
		m.Verdict = Higher
	}
}

// marginOfError is the wider of Student's and Welch's. Student's is too narrow if the small arm
// varies more than the large one, and Welch's if its few replicas agree by chance.
func marginOfError(a, b []float64, chance float64) float64 {
	na, nb, va, vb := float64(len(a)), float64(len(b)), stats.Variance(a), stats.Variance(b)
	margin := func(variance, freedom float64) float64 {
		if variance == 0 {
			return 0
		}
		return stats.InvCDF(stats.TDist{V: freedom})(1-chance/2) * math.Sqrt(variance)
	}
	pooled, apart := ((na-1)*va+(nb-1)*vb)/(na+nb-2)*(1/na+1/nb), va/na+vb/nb
	return max(margin(pooled, na+nb-2), margin(apart, apart*apart/(va*va/na/na/(na-1)+vb*vb/nb/nb/(nb-1))))
}

// Summary says in a sentence how far the comparison can be trusted.
func (c *Comparison) Summary() string {
	if c.HoldoutRestarts+c.TreatedRestarts == 0 {
		return c.basis()
	}
	return fmt.Sprintf("%s; the figures leave out %s in the holdout and %d among the treated", c.basis(), cli.Count(c.HoldoutRestarts, "restart"), c.TreatedRestarts)
}

func (c *Comparison) basis() string {
	counts := fmt.Sprintf("%s in the holdout and %d treated", cli.Count(c.HoldoutPods, "pod"), c.TreatedPods)
	switch {
	case len(c.Measures) == 0:
		return "no pod of the holdout has yet run beside a treated one, so there is nothing to compare; with few pods, raise FITPROCS_HOLDOUT"
	case min(c.HoldoutPods, c.TreatedPods) < leastReplicas:
		return fmt.Sprintf("%s are too few to tell a change from chance, which takes %d of each; raise FITPROCS_HOLDOUT, or wait until pods have been replaced", counts, leastReplicas)
	}
	return counts + fmt.Sprintf("; the brackets are 95%% confidence intervals, widened for %s", cli.Count(len(c.Measures), "comparison"))
}

// Cells returns the measure as a row of a table.
func (m Measure) Cells() []string {
	unit := "%"
	if m.kind.isShare {
		unit = " points"
	}
	percent := func(v float64) string { return fmt.Sprintf("%+.1f", 100*v) }
	change := percent(m.Change) + unit
	if m.Low != nil {
		change += fmt.Sprintf(" (%s to %s)", percent(*m.Low), percent(*m.High))
	}
	return []string{m.kind.label, m.kind.format(m.Holdout), m.kind.format(m.Treated), change, string(m.Verdict)}
}
