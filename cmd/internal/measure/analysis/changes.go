package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// ChangeFigures are the names of the figures by which two builds can be compared.
var ChangeFigures = []string{"p50", "p90", "p99", "p99.9", "throughput", "cpu", "memory", "time", "metric"}

// DefaultTolerance is the change that does not count, unless the user says otherwise.
const DefaultTolerance = 0.05

// ChangeOptions say what counts as a change.
type ChangeOptions struct {
	// Figures, from ChangeFigures, are those to compare. With none, they are the
	// goal, throughput, CPU and memory.
	Figures []string
	// Tolerances maps a figure's name to its tolerance. The key "" holds the tolerance
	// of all other figures.
	Tolerances map[string]float64
}

// Changes is how a new build's results differ from an old one's.
type Changes struct {
	Rows     []Change
	Warnings []string
}

// Change is one figure of one candidate under one load.
type Change struct {
	Load, Candidate string
	Name            string // of the figure, from ChangeFigures, or "errors"
	Figure          *Figure
	Old, New        float64 // medians
	Tolerance       float64
	Comparison

	old, new *Candidate
}

// Outcome returns the most serious outcome among the rows.
func (c *Changes) Outcome() Outcome {
	for _, outcome := range []Outcome{Worse, TooFewRuns, Inconclusive, Better} {
		if slices.ContainsFunc(c.Rows, func(row Change) bool { return row.Outcome == outcome }) {
			return outcome
		}
	}
	return NoWorse
}

// CompareResults compares the candidates and loads that two sweeps share.
func CompareResults(before, after *results.Results, o ChangeOptions) (*Changes, error) {
	c := &Changes{Warnings: differences(before, after)}
	loadName := func(l results.LoadSpec) string { return results.LoadLabel(l.Name) }
	for _, specs := range match(c, "load", before.Plan.Loads, after.Plan.Loads, loadName) {
		if a, b := specs[0], specs[1]; a.Kind != b.Kind || a.Rate != b.Rate || a.Connections != b.Connections || a.Arrivals != b.Arrivals || a.Burst != b.Burst {
			c.Warnings = append(c.Warnings, fmt.Sprintf("The load %q is not applied in the same way in both sweeps, so a change may come from the load and not from the build.", loadName(b)))
		}
		oldLoad, newLoad := groupRuns(before, specs[0]), groupRuns(after, specs[1])
		if !reflect.DeepEqual(specs[0].Metric, specs[1].Metric) {
			return nil, errors.New("the two sweeps differ in --metric or --better, so their figures cannot be compared; sweep both with the same flags")
		}
		for _, pair := range match(c, "candidate", measured(before, oldLoad), measured(after, newLoad), func(c *Candidate) string { return c.Name }) {
			if err := c.addRows(newLoad, pair[0], pair[1], o); err != nil {
				return nil, err
			}
		}
	}
	if len(c.Rows) == 0 {
		return nil, errors.New("the two sweeps have no candidate, load and figure in common; sweep both with the same flags")
	}
	for i, row := range c.Rows {
		// Every row is a chance of a false alarm, so alpha is divided between them (the
		// Bonferroni correction).
		if row.Outcome == "" {
			c.Rows[i].Comparison = Compare(row.new, row.old, row.Figure, Test{row.Tolerance, alpha / float64(len(c.Rows))})
		}
	}
	return c, nil
}

// measured leaves out the candidates that never ran, and those that "fitprocs size"
// ran too few times to compare.
func measured(r *results.Results, l *Load) []*Candidate {
	return filter(l.Candidates, func(c *Candidate) bool {
		return c.attempts() >= MinRounds || c.attempts() > 0 && r.Plan.Objective == nil
	})
}

// match pairs the items of two lists by name, and warns about those that have no
// partner. If each list has only one item, it pairs them whatever their names.
func match[T any](c *Changes, noun string, before, after []T, name func(T) string) (pairs [][2]T) {
	if len(before) == 1 && len(after) == 1 {
		if a, b := name(before[0]), name(after[0]); a != b {
			c.warn(fmt.Sprintf("The %s %q is compared with %q, although their names differ, because each sweep has only one.", noun, b, a))
		}
		return [][2]T{{before[0], after[0]}}
	}
	find := func(list []T, x T) int {
		i := slices.IndexFunc(list, func(y T) bool { return name(x) == name(y) })
		if i < 0 {
			c.warn(fmt.Sprintf("The %s %q was measured in only one of the two sweeps, and is left out.", noun, name(x)))
		}
		return i
	}
	for _, x := range before {
		if i := find(after, x); i >= 0 {
			pairs = append(pairs, [2]T{x, after[i]})
		}
	}
	for _, x := range after {
		find(before, x)
	}
	return pairs
}

func (c *Changes) warn(message string) {
	if !slices.Contains(c.Warnings, message) {
		c.Warnings = append(c.Warnings, message)
	}
}

func (c *Changes) addRows(l *Load, before, after *Candidate, o ChangeOptions) error {
	row := Change{Load: l.Name, Candidate: after.Name, old: before, new: after}
	if !slices.Equal(before.Environment(), after.Environment()) || before.CPUs != after.CPUs || before.MemoryBytes != after.MemoryBytes {
		c.warn(fmt.Sprintf("The candidate %q has different variables or limits in the two sweeps, so a change may come from those and not from the build.", after.Name))
	}
	if outcome := compareFailures(before, after); outcome != NoWorse {
		faults := row
		faults.Name, faults.Figure, faults.Old, faults.New, faults.Outcome = "errors", errorShare, before.failedPercent(), after.failedPercent(), outcome
		c.Rows = append(c.Rows, faults)
	}
	figures := l.namedFigures()
	names := o.Figures
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Clone(ChangeFigures), func(name string) bool {
			return figures[name] != l.Goal && !slices.Contains([]string{"p99", "throughput", "cpu", "memory"}, name)
		})
	}
	for _, name := range names {
		f := figures[name]
		inOld, inNew := f != nil && len(before.sample(f)) > 0, f != nil && len(after.sample(f)) > 0
		switch {
		case inOld && inNew:
		case len(before.Runs) == 0 || len(after.Runs) == 0: // the row of failures says so
			continue
		case len(o.Figures) > 0 || f == l.Goal:
			return fmt.Errorf("%s was not measured in both sweeps under the load %q; name the figures to compare with --figures", name, results.LoadLabel(l.Name))
		case inOld || inNew:
			c.warn(fmt.Sprintf("Only one of the two sweeps measured %s, so that figure is left out.", f.Name))
			continue
		default:
			continue
		}
		tolerance, own := o.Tolerances[name]
		if !own {
			tolerance = o.Tolerances[""]
		}
		row.Name, row.Figure, row.Old, row.New, row.Tolerance = name, f, before.median(f), after.median(f), tolerance
		c.Rows = append(c.Rows, row)
	}
	return nil
}

var errorShare = &Figure{Name: "failures", Unit: "%", Of: func(run results.Run) *float64 { return new(100 * share(errorCounts(run))) }}

// compareFailures compares how often two builds fail. It returns NoWorse if neither
// fails often enough to make the other figures unreliable. A failed request is
// quick, so without this check a broken build could look faster.
func compareFailures(before, after *Candidate) Outcome {
	ruleOutFailing([]*Candidate{before, after})
	switch {
	case before.Verdict != RuledOut && after.Verdict != RuledOut:
		return NoWorse
	case min(before.attempts(), after.attempts()) < MinRounds || len(before.Runs) == 0:
		return TooFewRuns
	case len(before.Failures) == 0 && len(after.Failures) > 1: // one bad run could be caused by the machine
		return Worse
	case Compare(after, before, errorShare, AnyDifference).Outcome == Worse:
		return Worse
	}
	return Inconclusive
}

// failedPercent is the share of runs that failed, or else that of requests.
func (c *Candidate) failedPercent() float64 {
	return 100 * cmp.Or(c.failedShare(), share(c.Errors, c.Requests))
}

func (l *Load) namedFigures() map[string]*Figure {
	if l.Kind != results.Batch {
		return map[string]*Figure{"p50": P50, "p90": P90, "p99": P99, "p99.9": P999, "throughput": Throughput, "cpu": CPUPerRequest, "memory": Memory}
	}
	figures := map[string]*Figure{"time": Elapsed, "cpu": CPUTime, "memory": Memory}
	if l.Metric != nil {
		// A program with its own metric may run for a fixed time. A faster build then
		// uses more CPU time and not less, so neither time is compared.
		figures = map[string]*Figure{"metric": l.Speed, "memory": Memory}
	}
	return figures
}

// differences warns of all that differs between two sweeps besides the program.
func differences(before, after *results.Results) (warnings []string) {
	var machine []string
	a, b := before.Machine, after.Machine
	for _, fact := range [][3]any{
		{"CPU", a.CPUModel, b.CPUModel}, {"CPUs", a.CPUs, b.CPUs}, {"architecture", a.Arch, b.Arch}, {"kernel", a.Kernel, b.Kernel},
		{"runner", a.Runner, b.Runner}, {"program's cores", a.ProgramCPUs, b.ProgramCPUs}, {"node", a.Node, b.Node},
	} {
		if fact[1] != fact[2] {
			machine = append(machine, fmt.Sprintf("%s %#v and %#v", fact[:]...))
		}
	}
	if len(machine) > 0 {
		warnings = append(warnings, "The two sweeps ran on different machines, so a change may come from the machine and not from the build: "+strings.Join(machine, "; ")+".")
	}
	settings := slices.DeleteFunc(before.Plan.Conflicts(after.Plan), func(name string) bool {
		return slices.Contains([]string{"program", "image", "copy_of", "candidates", "loads", "runner"}, name)
	})
	if len(settings) > 0 {
		warnings = append(warnings, "The limits, the load or the settings differ, so a change may come from those and not from the build: see "+strings.Join(settings, ", ")+" under \"plan\" in the two results.json files.")
	}
	return warnings
}

// SplitBuilds returns the results of each build in a sweep of two.
func SplitBuilds(r *results.Results) (first, second *results.Results, err error) {
	var builds []string
	for _, c := range r.Plan.Candidates {
		if !slices.Contains(builds, c.Build.Name) {
			builds = append(builds, c.Build.Name)
		}
	}
	if len(builds) != 2 {
		return nil, nil, errors.New("it is not a sweep of two programs or images; name a second directory, or sweep with --program or --image given twice")
	}
	only := func(build string) *results.Results {
		part := *r
		part.Plan.Candidates, part.Runs = nil, nil
		for _, c := range r.Plan.Candidates {
			if c.Build.Name != build {
				continue
			}
			name := c.Name
			c.Name = cmp.Or(c.Setting, "default")
			part.Plan.Candidates = append(part.Plan.Candidates, c)
			for _, run := range r.Runs {
				if run.Candidate == name {
					run.Candidate = c.Name
					part.Runs = append(part.Runs, run)
				}
			}
		}
		return &part
	}
	return only(builds[0]), only(builds[1]), nil
}
