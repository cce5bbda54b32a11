package doctor

import (
	"fmt"
	"math"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const (
	// RecentKill is how long a kill stays a warning.
	RecentKill = 7 * 24 * time.Hour

	// Throttling in the past counts from all three of these. The last one lets the
	// throttling of a program's start be forgotten.
	leastThrottledPeriods = 20
	leastThrottledShare   = 0.05 // of the periods in which it ran
	leastShareOfLife      = 0.01

	peakShare = 0.95 // of the memory limit; GOMEMLIMIT keeps a healthy program below it
)

func (t *target) describeHistory() *History {
	past := t.snapshot.History
	h := &History{Seconds: past.Age.Seconds(), PeakBytes: past.Peak, Kills: past.Kills.Count, Restarts: past.Restarts}
	if counts := t.quota.Throttling; counts.Periods > 0 {
		h.Throttling = &Throttling{counts.Periods, counts.ThrottledPeriods}
	}
	return h
}

// wasThrottled reports whether the CPU limit that the process has now has throttled it often.
func (t *target) wasThrottled() bool {
	q, counts := t.quota, t.History.Throttling
	if counts == nil || t.History.Seconds == 0 {
		return false
	}
	throttled := q.Period.Seconds() * float64(counts.Throttled)
	// The counters outlast a resize. Each throttled period uses up a whole quota, so less CPU
	// time than that shows that the limit has been raised since.
	wasRaised := q.Usage > 0 && q.Usage.Seconds() < busyShare*q.Cores*throttled
	return counts.Throttled >= leastThrottledPeriods && counts.Ratio() >= leastThrottledShare &&
		throttled >= leastShareOfLife*t.History.Seconds && !wasRaised
}

// burstDemand returns the number of threads that were ready to run while they were throttled.
// It is 0 unless the load comes in bursts: one that never lets up would take any amount.
func (t *target) burstDemand() float64 {
	q := t.quota
	if !t.wasThrottled() || q.Usage == 0 || q.Usage.Seconds() >= busyShare*q.Cores*t.History.Seconds {
		return 0
	}
	stopped := q.Throttling.ThrottledTime.Seconds() / (q.Period.Seconds() * float64(q.Throttling.ThrottledPeriods))
	// Each wants a whole CPU. On a busy machine it also waits for one, which neither figure counts.
	return min(math.Ceil(q.Cores+stopped), float64(q.totalProcs))
}

func throttledEarlier(t *target) *Finding {
	if t.isThrottled() || !t.wasThrottled() {
		return nil
	}
	counts, severity, change := t.History.Throttling, Info, t.quotaChange()
	if counts.Ratio() >= throttledShare {
		severity = Warning
	}
	if t.procsTooHigh() {
		change = t.procsChange()
	}
	return finding("throttled-earlier", severity, change,
		"the process has been throttled in %.0f%% of the periods in which it ran (a restart resets this, and a new limit does not)", 100*counts.Ratio()).
		because(": that is %d of %d, so its load may come in bursts that a short sample misses", counts.Throttled, counts.Periods).
		worth(t.throttledTimeWorth(t.quota.Throttling.ThrottledTime, max(t.History.Seconds, t.quota.Period.Seconds()*float64(counts.Periods))))
}

func (t *target) wasKilledRecently() bool {
	kills := t.snapshot.History.Kills
	return kills.Count > 0 && kills.Ago < RecentKill
}

// killedUnderThisLimit reports whether nothing is known to have changed since the last kill.
func (t *target) killedUnderThisLimit() bool {
	kills := t.snapshot.History.Kills
	wasRaised := kills.Limit > 0 && kills.Limit+maxPageSize < t.memoryGroup.limit
	return t.standsForContainer && t.wasKilledRecently() && !kills.OnFullMachine && t.memoryGroup.limit > 0 && !wasRaised
}

// peakedNearLimit is false for a process that maps large files, unless its heap is large too.
// Its peak may have been files that it has since unmapped, which cannot get it killed.
func (t *target) peakedNearLimit() bool {
	limit, heap := t.memoryGroup.limit, t.snapshot.Anonymous
	mayBeFiles := t.RSS-heap > limit/10 && heap < limit/2
	return limit > 0 && float64(t.snapshot.History.Peak) >= peakShare*float64(limit) && !mayBeFiles
}

// neededEarlier returns the memory that the process ran out of, or nearly did, or 0.
func (t *target) neededEarlier() int64 {
	switch {
	case t.killedUnderThisLimit():
		return t.memoryGroup.share(t.snapshot.Anonymous)
	case t.peakedNearLimit() && t.softLimit() > 0 && t.softLimit() < t.snapshot.History.Peak: // or it may have been garbage
		return t.snapshot.History.Peak
	}
	return 0
}

// roomChange is for a process that has run short of memory. It sets no GOMEMLIMIT where the
// program has none on purpose.
func (t *target) roomChange() Change {
	if t.GOMEMLIMIT == nil || t.wantsNoSoftLimit() {
		return Change{MemoryLimit: RaisedLimit(t.memoryGroup.limit), OnParent: t.memoryGroup.onParent}
	}
	return t.memoryChange()
}

// RaisedLimit is a first guess at the memory for something that has outgrown its limit.
func RaisedLimit(limit int64) int64 { return (limit + limit/2 + mebibyte - 1) / mebibyte * mebibyte }

func oomKilled(t *target) *Finding {
	kills := t.snapshot.History.Kills
	if kills.Count == 0 || !t.standsForContainer {
		return nil
	}
	f := Killed(kills.Count, kills.Ago)
	switch {
	case t.killedUnderThisLimit():
		f.Change = t.roomChange()
	case t.wasKilledRecently() && kills.Limit == 0:
		f.Change = Change{Advice: "the machine ran out of memory, so give it more, or run less on it"}
	default:
		f.Dismiss()
		if t.wasKilledRecently() {
			f.because("; it had at most %s then, and may use more now", quantity.FormatBytes(kills.Limit))
		}
	}
	return f
}

// Killed returns the finding for kills, without a change. ago is 0 if it is unknown.
func Killed(count int, ago time.Duration) *Finding {
	when := " (a restart resets this, and a new limit does not)"
	if ago > 0 {
		when = ", most recently " + cli.Roughly(ago) + " ago"
	}
	return finding("oom-killed", Warning, Change{}, "the kernel has killed %s here for lack of memory%s", cli.Count(count, "process"), when).
		worth(Worth{Kills: count, Certainty: Counted})
}

// Dismiss is for a kill that is long past, or whose cause has been mended.
func (f *Finding) Dismiss() {
	f.Severity, f.Worth, f.Change = Info, Worth{}, Change{Advice: "that kill needs no fix, unless there is another"}
}

// memoryPeak is for a peak that has passed. Other findings cover a process that is full now.
func memoryPeak(t *target) *Finding {
	if !t.peakedNearLimit() || t.killedUnderThisLimit() || t.lacksSoftLimit() && !t.optedOutOfMemoryLimit() || t.isThrashing() || t.hasOutgrownSoftLimit() {
		return nil
	}
	return finding("memory-peak", Warning, t.roomChange(),
		"the process has used up to %s of the memory limit of %s", quantity.FormatBytes(t.snapshot.History.Peak), quantity.FormatBytes(t.memoryGroup.limit)).
		because(", so a little more would have had it killed, unless much of that was files that it has since unmapped")
}

func restarted(t *target) *Finding {
	if n := t.snapshot.History.Restarts; n > 0 && t.standsForContainer && t.snapshot.History.Kills.Count == 0 {
		return Restarted(n, fmt.Sprintf("docker logs %s may say why it was restarted", t.ShortID()))
	}
	return nil
}

// Restarted returns the finding for restarts that no known kill explains.
func Restarted(count int, advice string) *Finding {
	return finding("restarted", Info, Change{Advice: advice}, "the container has been restarted %s", cli.Count(count, "time")).
		because("; a kill for lack of memory is one possible cause")
}
