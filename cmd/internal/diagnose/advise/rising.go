package advise

import (
	"fmt"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

const (
	// A rise counts from both of these.
	leastRiseShare, leastRise = 0.05, 2 * mebibyte
	// A live heap that is inferred is uncertain by this share of the heap's goal.
	inferenceNoise = 0.015
	// Within less than longRun, the turn from night to day looks like a leak.
	longRun = 48 * time.Hour
)

// kept is the memory that no collection frees: the live heap, goroutines' stacks and C's.
func kept(m moment) float64 {
	live := m.live
	if !m.Has(history.InferredLive) {
		live = or(live, m.of(history.HeapLow))
	}
	return live + or(m.of(history.Stacks), 0) + or(beyondGo(history.Anonymous)(m), 0)
}

// A run is what one process, or a whole workload, kept in the steps from first on.
type run struct {
	first  int
	values []float64
	noise  float64
}

func (r run) end() int { return r.first + len(r.values) }

// A rise is by how much memory grew, to what, and in how many steps.
type rise struct {
	by, to float64
	steps  int
	last   float64 // to is a low point, and this is the latest value
}

// rise compares the low points of the last three quarters, since peaks come with the load
// and the first quarter may be a warm-up. It reports false unless each is above the one before.
func (r run) rise() (rise, bool) {
	quarter := len(r.values) / 4
	if quarter == 0 {
		return rise{}, false
	}
	var lows []float64
	for values := range slices.Chunk(r.values[len(r.values)-3*quarter:], quarter) {
		lows = append(lows, quantile(values, 0.1))
	}
	least := max(leastRiseShare*lows[0], leastRise, r.noise)
	isRising := lows[2]-lows[0] > least && lows[1]-lows[0] > least/4 && lows[2]-lows[1] > least/4
	return rise{lows[2] - lows[0], lows[2], 2 * quarter, median(r.values[len(r.values)-min(3, quarter):])}, isRising
}

func runsOf(p past, kept func(moment) float64) (runs []run) {
	for _, ms := range p.byReplica {
		for i, m := range ms {
			if i == 0 || m.isStart {
				runs = append(runs, run{first: m.step})
			}
			r := &runs[len(runs)-1]
			for r.end() < m.step {
				r.values = append(r.values, unknown)
			}
			r.values = append(r.values, kept(m))
			if isKnown(m.of(history.InferredLive)) {
				r.noise = largest(r.noise, inferenceNoise*m.of(history.HeapGoal))
			}
		}
	}
	return runs
}

// keptAtMeanLoad takes out of kept what comes and goes with the load, which can hide a slow
// leak. How much that is shows in changes over a few hours, to which a leak adds a constant.
func keptAtMeanLoad(p past) func(moment) float64 {
	lag := max(1, int(3*time.Hour/p.Step))
	var changes, loadChanges []float64
	for _, ms := range p.byReplica {
		for i := lag; i < len(ms); i++ {
			from, to := ms[i-lag], ms[i]
			change, loadChange := kept(to)-kept(from), to.of(history.CPU)-from.of(history.CPU)
			// A replica's last step may be only part of one.
			if isKnown(change+loadChange+to.At(history.CPU, to.step+1)) && !slices.ContainsFunc(ms[i-lag:i+1], func(m moment) bool { return m.isStart }) {
				changes, loadChanges = append(changes, change), append(loadChanges, loadChange)
			}
		}
	}
	var together, spread float64
	usual := mean(loadChanges)
	for i, loadChange := range loadChanges {
		together, spread = together+changes[i]*(loadChange-usual), spread+(loadChange-usual)*(loadChange-usual)
	}
	perCPU, meanLoad := largest(together/spread, 0), mean(p.all.figures(history.CPU))
	return func(m moment) float64 { return kept(m) - perCPU*(m.of(history.CPU)-meanLoad) }
}

// findRise looks for memory that is still rising. Restarts hide a leak, so it looks within
// each process. Data that outlasts them grows too, so it also looks at the whole workload.
func findRise(p past, kept func(moment) float64) (rise, bool) {
	runs := runsOf(p, kept)
	whole := run{first: p.Steps}
	for _, r := range runs {
		whole.first, whole.noise = min(whole.first, r.first), max(whole.noise, r.noise)
	}
	whole.values = p.all.byStep(p.Steps, kept)[whole.first:]
	for _, r := range append(runs, whole) {
		if up, ok := r.rise(); ok && !isExplained(r, up, runs, p.Grid) {
			return up, true
		}
	}
	return whole.lateRise(p.Step)
}

// lateRise looks at ever shorter ends of a run, for a leak that began within it. That must
// have passed what a whole day or more before it reached, or it could be the day's own rise.
func (r run) lateRise(step time.Duration) (rise, bool) {
	const leastSteps = 8
	for length := len(r.values) / 2; length >= leastSteps; length /= 2 {
		earlier := r.values[:len(r.values)-length]
		up, ok := run{values: r.values[len(earlier):], noise: r.noise}.rise()
		if ok && time.Duration(len(earlier))*step >= 24*time.Hour && up.to > (1+leastRiseShare)*quantile(earlier, 0.9)+r.noise {
			return up, true
		}
	}
	return rise{}, false
}

// isExplained reports whether other processes show that a rise was the load's, or has been mended.
func isExplained(r run, up rise, runs []run, g history.Grid) bool {
	const nearly = 0.9
	isShort := time.Duration(len(r.values))*g.Step < longRun
	return slices.ContainsFunc(runs, func(other run) bool {
		_, alsoRises := other.rise()
		switch {
		case other.first >= r.end()-1 && r.end() < g.Steps: // it came after
			startsAsHigh := median(other.values[:min(3, len(other.values))]) >= nearly*up.to
			return startsAsHigh || len(other.values) >= len(r.values) && other.end() == g.Steps && !alsoRises
		case other.end() <= r.first+1 && other.first < r.first: // it came before, and any leak of its own counts by itself
			return isShort && r.end() == g.Steps && quantile(other.values, 0.9) >= nearly*up.to
		}
		return false
	})
}

func (a *adviser) checkRise() {
	up, ok := findRise(a.past, kept)
	if !ok {
		up, ok = findRise(a.past, keptAtMeanLoad(a.past))
	}
	if !ok {
		return
	}
	took := time.Duration(up.steps) * a.Step
	outlook := ""
	if left := (a.now.memory.limit - or(up.last, up.to)) / up.by * took.Hours(); left > 0 && left < 365*24 {
		outlook = fmt.Sprintf(", so it would fill the limit in about %s", cli.Roughly(time.Duration(left*float64(time.Hour))))
	}
	a.hold("memory-rising", doctor.Warning, "compare two heap profiles that are taken some hours apart; if it is a cache, ask again once that is full",
		"memory that no collection frees has reached %s, and rose by %s in %s%s; that is a leak, or a cache that is still filling", size(or(up.last, up.to)), size(up.by), cli.Roughly(took), outlook)
}
