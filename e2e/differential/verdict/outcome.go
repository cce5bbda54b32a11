package verdict

import (
	"slices"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
)

const (
	promisedShare = 0.85 // of the limit
	maxCPURatio   = 1.2
)

// Run is how one run ended.
type Run struct {
	program.Usage
	Death string // empty if it lived
}

// Outcome is all the runs of one program, in order, by build.
type Outcome struct {
	Spec  program.Spec
	Rules Rules
	Runs  map[string][]Run
}

// Band sorts programs by how they do without the library.
type Band string

// The bands. Only the first can fail.
const (
	Promised   Band = "under 85% of the limit"
	Upper      Band = "85% to 100% of the limit"
	DiesAnyway Band = "dead without the library"
)

// Band goes by the first run without the library, unless the program has moved.
func (o Outcome) Band() Band {
	switch {
	case o.Runs[program.Plain][0].Death != "":
		return DiesAnyway
	case o.share() >= promisedShare || o.moved():
		return Upper
	}
	return Promised
}

// Failed reports whether the library broke its promise.
func (o Outcome) Failed() bool {
	return o.Band() == Promised && (o.died() || slices.ContainsFunc(o.Rules.Imports, o.slow))
}

// moved reports the only excuse for a death: the reruns show that the program is not safe
// without the library either.
func (o Outcome) moved() bool {
	return o.died() && o.share() < promisedShare && (o.deaths(program.Plain) > 0 || o.highestShare() >= promisedShare)
}

func (o Outcome) died() bool {
	return slices.ContainsFunc(o.Rules.Imports, func(name string) bool { return o.deaths(name) > 0 })
}

func (o Outcome) deaths(build string) int { return len(o.Runs[build]) - len(o.cpuTimes(build)) }

func (o Outcome) slow(name string) bool { return o.Rules.CPU && o.cpuRatio(name) > maxCPURatio }

// cpuRatio compares medians of runs that took turns. It is 0 if either build never lived.
func (o Outcome) cpuRatio(name string) float64 {
	with, without := o.cpuTimes(name), o.cpuTimes(program.Plain)
	if len(with) == 0 || len(without) == 0 {
		return 0
	}
	turns := min(len(o.Runs[name]), len(without))
	return median(with) / median(without[:turns])
}

// cpuTimes are those of the runs that lived.
func (o Outcome) cpuTimes(build string) []float64 {
	var times []float64
	for _, run := range o.Runs[build] {
		if run.Death == "" {
			times = append(times, run.CPUSeconds)
		}
	}
	return times
}

// share is how much of the limit the first run without the library filled.
func (o Outcome) share() float64 { return o.shareOf(o.Runs[program.Plain][0]) }

func (o Outcome) highestShare() float64 {
	var highest float64
	for _, run := range o.Runs[program.Plain] {
		highest = max(highest, o.shareOf(run))
	}
	return highest
}

func (o Outcome) shareOf(run Run) float64 {
	return float64(run.PeakBytes) / (1 << 20) / float64(o.Spec.LimitMiB)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
