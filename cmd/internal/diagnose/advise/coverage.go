package advise

import (
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

func (a *adviser) checkHistory() {
	const (
		leastCoverage = 0.9
		// cAdvisor's samples come at uneven times, so a step with this share of them is whole.
		wholeStep = 2.0 / 3
	)
	covered := a.all.byStep(a.Steps, func(m moment) float64 {
		if !isKnown(m.of(history.HeapGoal)) {
			return unknown
		}
		return min(1, m.of(history.Coverage)/wholeStep)
	})
	var steps, share float64
	if first := slices.IndexFunc(covered, isKnown); first >= 0 {
		steps = float64(len(known(covered)))
		for _, c := range covered[first+1:] {
			share += or(c, 0) / float64(a.Steps-first-1)
		}
	}
	length := time.Duration(steps) * a.Step
	switch lacking := a.lacking(); {
	case lacking != "":
		a.hold("missing-metrics", doctor.Info, "have Prometheus scrape and keep those series", "Prometheus does not have its %s", lacking)
	case length < a.minHistory-a.minHistory/10 || steps < 4:
		a.hold("short-history", doctor.Info, "ask again once there is more, and with a --since that is long enough", "there is only about %s of history, of the %s that it takes to see a peak", cli.Roughly(length), cli.Roughly(max(a.minHistory, 4*a.Step)))
	case share < leastCoverage:
		a.hold("history-has-gaps", doctor.Info, "ask with a --since that begins after the gaps; for a job, measure a run with fitprocs size",
			"it was running and scraped for only %.0f%% of the time, and its peak may be in a gap", 100*share)
	default:
		a.hasHistory = true
	}
}

// lacking names a figure without which a cut could be unsafe, or is "".
func (a *adviser) lacking() string {
	lacks := func(f history.Figure) bool { return !isKnown(a.all.highest(f)) }
	switch {
	case !a.HasSpec:
		return "requests and limits, from kube-state-metrics"
	case lacks(history.WorkingSet):
		return "use of memory, from the kubelet"
	case lacks(history.Held):
		return "go_memstats_sys_bytes and go_memstats_heap_released_bytes, from the program"
	case lacks(history.CPU):
		return "use of CPU, from the kubelet"
	case lacks(history.Restarts):
		return "restarts, from kube-state-metrics"
	case lacks(history.Throttled) && a.now.cpu.limit > 0:
		return "throttling, from the kubelet"
	}
	return ""
}
