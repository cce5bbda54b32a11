package doctor

import (
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
)

// quota describes the CPU limit that throttles a process first. That is not always the
// lowest one, because all the containers of a pod use up the pod's together.
type quota struct {
	inspect.CPULevel // zero if there is none
	onParent         bool
	// hidden means that the kernel reports throttling that no visible limit explains.
	// Cores is then the visible limit, if there is one.
	hidden bool

	// The number of Go processes under this limit, and the sum of their GOMAXPROCS.
	sharers, totalProcs int
}

const (
	busyShare      = 0.85 // of a number of CPUs; using more counts as using them all
	throttledShare = 0.25 // of the periods, as in the usual Kubernetes alert
	siblingsShare  = 0.1  // of a parent's limit, from which the other cgroups' use matters
	usualPeriod    = 100 * time.Millisecond
)

// findQuota sets t.quota, and fills in t.Sample with the throttling by that limit.
func (t *target) findQuota() {
	chain, sample := t.snapshot.Limits.CPUChain, t.snapshot.Sample
	level := -1
	for i, l := range chain {
		if l.Cores > 0 && (level < 0 || l.Cores < chain[level].Cores) {
			level = i
		}
	}
	t.CPU.OnParent = level > 0 && chain[level].File == t.CPU.Source
	if sample != nil {
		t.Sample = &Sample{Seconds: sample.Seconds, Cores: sample.Cores, Waiting: sample.Waiting}
		for i := level + 1; level >= 0 && i < len(chain); i++ {
			if chain[i].Cores > 0 && t.usedUpBySiblings(level, i) {
				level = i
			}
		}
	}
	if level >= 0 {
		t.quota = quota{CPULevel: chain[level], onParent: level > 0}
	}
	if sample == nil || sample.Throttling == nil {
		return
	}
	if level >= 0 {
		t.Sample.GroupCores = sample.Levels[level].Cores
		t.Sample.Throttling = &Throttling{sample.Throttling.Periods, sample.Throttling.ThrottledPeriods}
	}
	if t.throttledByHiddenLimit(level) {
		// For a hidden limit the kernel gives only the time spent throttled, so the
		// periods are estimated from that.
		periods := max(1, int64(sample.Seconds/usualPeriod.Seconds()+0.5))
		t.Sample.Throttling = &Throttling{periods, min(periods, int64(sample.Throttling.ThrottledTime/usualPeriod))}
		t.Sample.GroupCores = nil
		t.quota = quota{CPULevel: inspect.CPULevel{Cores: t.quota.Cores}, onParent: true, hidden: true}
	}
}

// usedUpBySiblings reports whether other cgroups under the parent made its quota run
// out before the child's. Counting throttled periods is not enough, because a pod's
// limit is usually the sum of its containers' limits, and then runs out whenever they
// do.
func (t *target) usedUpBySiblings(child, parent int) bool {
	below, above := t.snapshot.Sample.Levels[child], t.snapshot.Sample.Levels[parent]
	if below.Cores == nil || above.Cores == nil {
		return above.Throttling.ThrottledPeriods > 2*below.Throttling.ThrottledPeriods
	}
	siblings := *above.Cores - *below.Cores
	return above.Throttling.ThrottledPeriods > below.Throttling.ThrottledPeriods && !t.levelIsBusy(child) &&
		siblings >= siblingsShare*t.snapshot.Limits.CPUChain[parent].Cores
}

func (t *target) levelIsBusy(level int) bool {
	used := t.snapshot.Sample.Cores
	if cores := t.snapshot.Sample.Levels[level].Cores; cores != nil {
		used = *cores
	}
	return used >= busyShare*t.snapshot.Limits.CPUChain[level].Cores
}

// throttledByHiddenLimit reports whether the process was throttled for longer than the
// visible limits explain. level is the index of the visible limit, or -1.
func (t *target) throttledByHiddenLimit(level int) bool {
	sample := t.snapshot.Sample
	stopped := sample.Throttling.ThrottledTime
	explains := func(l inspect.LevelSample) bool {
		return l.Throttling.ThrottledTime >= stopped/2 || float64(l.Throttling.ThrottledPeriods) > throttledShare*float64(l.Throttling.Periods)
	}
	return stopped.Seconds() >= throttledShare*sample.Seconds && !slices.ContainsFunc(sample.Levels, explains) &&
		(level < 0 || !t.levelIsBusy(level))
}

func countQuotaSharers(targets []*target) {
	type total struct{ count, procs int }
	totals := map[string]total{}
	for _, t := range targets {
		if path := t.quota.Path; path != "" && t.GOMAXPROCS != nil {
			totals[path] = total{totals[path].count + 1, totals[path].procs + t.procsUnderLoad()}
		}
	}
	for _, t := range targets {
		t.quota.sharers, t.quota.totalProcs = max(1, totals[t.quota.Path].count), totals[t.quota.Path].procs
	}
}
