package doctor

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/gobinary"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// isThrottled takes one period alone for a blip, however short the sample.
func (t *target) isThrottled() bool {
	counts := t.Throttling()
	return counts != nil && counts.Throttled >= 2 && counts.Ratio() >= throttledShare
}

// procsUnderLoad counts an adaptive process at its narrow end, since it runs
// wide only on quota that is to spare.
func (t *target) procsUnderLoad() int {
	if t.isFollowed() && t.live.Mark.Flags&mark.Adapts != 0 {
		return t.live.Mark.Narrow
	}
	return t.GOMAXPROCS.Value
}

// uses reports whether the process kept that many CPUs nearly busy.
func (t *target) uses(cores float64) bool {
	return t.Sample != nil && t.Sample.Cores >= busyShare*cores
}

// quotaBinds is false for a quota that the usable CPUs cannot exhaust.
func (t *target) quotaBinds() bool {
	return t.CPU.State == Limited && (t.CPUs == 0 || t.CPU.Cores < float64(t.CPUs))
}

// capacity is how much CPU the process can get, in words too.
func (t *target) capacity() (float64, string) {
	if t.quotaBinds() {
		return t.CPU.Cores, "the quota is " + quantity.FormatCPU(t.CPU.Cores)
	}
	return float64(t.CPUs), "it may run on " + quantity.FormatCPU(float64(t.CPUs))
}

// tolerated is the highest value that some respectable rule gives: Go's own
// never goes below 2.
func (t *target) tolerated() int { return max(t.GOMAXPROCS.Fit, 2) }

// isFollowed reports whether fitprocs is keeping the value right, by rules that
// its user chose.
func (t *target) isFollowed() bool {
	return t.GOMAXPROCS.SetBy == ByFitprocs && t.live.Mark.Flags&(mark.Follows|mark.Adapts) != 0
}

func (t *target) procs() string { return t.GOMAXPROCS.How.qualify(t.GOMAXPROCS.Value) }

// isOutOfDate reports whether exec would now set another value, as after a resize.
// Of the library's once mode that is not known, since code can hold its settings.
func (t *target) isOutOfDate() bool {
	return t.GOMAXPROCS.SetBy == ByExec && int64(t.GOMAXPROCS.Value) != t.snapshot.Plan.Procs.Wanted
}

// isChosen reports whether fitprocs set the value, by rules that its user may have chosen.
func (t *target) isChosen() bool { return t.GOMAXPROCS.SetBy.isFitprocs() && !t.isOutOfDate() }

// tooMany reports whether GOMAXPROCS is above the fit, and beyond debate or doing harm.
func (t *target) tooMany() bool {
	n, fit := t.GOMAXPROCS.Value, t.GOMAXPROCS.Fit
	switch {
	case fit == 0 || n <= fit || t.isFollowed():
		return false
	case t.CPU.State != Limited:
		return n > t.tolerated() && t.uses(float64(t.CPUs))
	}
	return t.isThrottled() || n > t.tolerated() && !t.isChosen()
}

func procsAboveQuota(t *target) *Finding {
	if !t.tooMany() {
		return nil
	}
	n, severity := t.GOMAXPROCS.Value, Warning
	if t.quotaBinds() && (n >= 2*t.tolerated() || n > t.tolerated() && t.isThrottled()) {
		severity = Error
	}
	harm := "the extra Ps only add switching, spinning and per-P caches"
	if t.quotaBinds() {
		harm = "a burst spends the quota early in a period, and every thread stalls for the rest"
	}
	_, capacity := t.capacity()
	return finding("procs-above-quota", t.GOMAXPROCS.How.atMost(severity), t.procsChange(),
		"GOMAXPROCS is %s, but %s: %s", t.procs(), capacity, harm)
}

// procsBelowQuota needs no evidence when a whole CPU of a process's own quota is
// out of its reach. Any other low value may be meant, so the Ps must be busy.
func procsBelowQuota(t *target) *Finding {
	n := t.GOMAXPROCS.Value
	cores, capacity := t.capacity()
	if n >= t.GOMAXPROCS.Fit || t.isFollowed() || t.isThrottled() {
		return nil
	}
	ownQuota := t.CPU.State == Limited && !t.CPU.OnParent && t.quota.sharers == 1
	busy := t.uses(float64(n))
	if !busy && (!ownQuota || float64(n) >= math.Floor(cores) || t.isChosen()) {
		return nil
	}
	harm := "requests can queue while the CPU graph looks idle"
	if busy {
		harm = fmt.Sprintf("it used %.2f CPUs, about all that its Ps can", t.Sample.Cores)
	}
	return finding("procs-below-quota", Warning, t.procsChange(), "GOMAXPROCS is %s, but %s: %s", t.procs(), capacity, harm)
}

// causeSeverity is for a runtime that missed the quota. Where the machine is so
// small that the value does no harm, that is only worth knowing.
func (t *target) causeSeverity() Severity {
	if t.tooMany() {
		return Warning
	}
	return Info
}

func (t *target) missedQuota() bool { return t.quotaBinds() && t.GOMAXPROCS.Value > t.GOMAXPROCS.Fit }

func oldGoLine(t *target) *Finding {
	if t.GOMAXPROCS.SetBy != ByCPUCount || !t.missedQuota() {
		return nil
	}
	why, change := "the go line in its go.mod is below 1.25, or a godebug setting says so", t.godebugChange()
	switch {
	case !t.toolchain.Recounts():
		why, change = "it was built with "+t.GoVersion, set("GOMAXPROCS", t.GOMAXPROCS.Fit, "or rebuild with a current Go, after: go mod edit -go=1.25.0")
		if t.GoVersion == gobinary.UnknownVersion {
			why = "its Go version, which it does not give, or the go line in its go.mod is below 1.25"
		}
	case t.asBuilt.ReadsQuota:
		why = "GODEBUG in its environment turns containermaxprocs off"
	}
	return finding("old-go-line", t.causeSeverity(), change, "its runtime counts CPUs and ignores the quota, because %s", why)
}

func parentLimitMissed(t *target) *Finding {
	by := t.GOMAXPROCS.SetBy
	if !t.CPU.OnParent || !t.missedQuota() || by != ByGo && by != ByAutomaxprocs && by != ByCPUCount {
		return nil
	}
	return finding("parent-limit-missed", t.causeSeverity(), t.procsChange(),
		"the quota of %s is on a parent cgroup (%s), where neither Go nor automaxprocs looks", quantity.FormatCPU(t.CPU.Cores), t.CPU.Source)
}

// othersUsed returns the CPU that the rest of the quota's cgroup used, and whether
// that mattered.
func (t *target) othersUsed() (float64, bool) {
	if t.Sample == nil || t.Sample.GroupCores == nil {
		return 0, false
	}
	cores := *t.Sample.GroupCores - t.Sample.Cores
	return cores, cores >= max(0.25*t.quota.Cores, 0.03/t.Sample.Seconds) // a process's time is in ticks of 10 ms
}

// isCrowded reports whether the quota ran out with the help of others.
func (t *target) isCrowded() bool {
	if !t.isThrottled() {
		return false
	}
	_, busyOthers := t.othersUsed()
	// Only others can make a parent's quota run out before the process's own.
	beforeOwn := t.quota.onParent && t.snapshot.Limits.LeafQuota > 0 && !t.CPU.OnParent
	return busyOthers || beforeOwn || t.quota.sharers > 1 && t.Sample.GroupCores == nil
}

// quotaName says which quota the process runs out of.
func (t *target) quotaName() string {
	size := quantity.FormatCPU(t.quota.Cores)
	switch {
	case t.quota.hidden:
		return "the quota of a hidden parent cgroup"
	case t.quota.onParent && t.snapshot.InPod && !t.quota.AbovePod:
		return "the pod's quota of " + size
	case t.quota.onParent:
		return "the parent cgroup's quota of " + size
	}
	return "the quota of " + size
}

func sharedQuota(t *target) *Finding {
	const code = "shared-quota"
	q := t.quota
	fit := int(math.Ceil(q.Cores))
	canRunOut := q.Cores > 0 && (t.CPUs == 0 || q.Cores < float64(t.CPUs))
	overbooked := canRunOut && q.totalProcs > max(fit, 2) && (t.isThrottled() || !t.GOMAXPROCS.SetBy.isFitprocs())
	if q.sharers > 1 && (overbooked || t.isCrowded()) {
		severity, change := Info, t.quotaChange()
		if t.isThrottled() {
			severity = Warning
		}
		// Fewer Ps do not give neighbours in other cgroups the CPU time that they lack.
		if share := max(1, fit/q.sharers); share < t.GOMAXPROCS.Value && (!q.onParent || !t.isThrottled()) {
			change = set("GOMAXPROCS", share, "for each of them; or give each a quota of its own")
		}
		return finding(code, severity, change, "%d Go processes with %d Ps between them share %s", q.sharers, q.totalProcs, t.quotaName())
	}
	if !t.isCrowded() {
		return nil
	}
	if cores, _ := t.othersUsed(); cores > 0 {
		return finding(code, Warning, t.quotaChange(), "other processes used %.2f CPUs of %s", cores, t.quotaName())
	}
	return finding(code, Warning, t.quotaChange(), "other processes draw on %s", t.quotaName())
}

func throttled(t *target) *Finding {
	if !t.isThrottled() {
		return nil
	}
	cause, change, why := "too-little-quota", t.quotaChange(), "GOMAXPROCS is not to blame, so the quota is too small for the load"
	mostlyOwn := t.uses(t.quota.Cores / 2)
	switch {
	case t.hasOutgrownSoftLimit() && (!t.isCrowded() || mostlyOwn):
		cause, change, why = "memory-limit-too-low", t.memoryChange(), "GOMEMLIMIT is too low, so the collector may be what spends it"
	case t.tooMany() && (!t.isCrowded() || mostlyOwn && !t.quota.onParent):
		cause, change, why = "too-many-procs", t.procsChange(), "too many Ps spend it in bursts"
		if t.uses(t.CPU.Cores) {
			why = "fewer Ps would shorten the stalls, but only more quota adds throughput"
		}
	case t.isCrowded():
		cause, why = "shared-quota", "other processes draw on it too"
	}
	counts := t.Throttling()
	f := finding("throttled", Warning, change, "%s ran out in %d of %d periods while this process used %.2f: %s",
		t.quotaName(), counts.Throttled, counts.Periods, t.Sample.Cores, why)
	f.Cause = cause
	return f
}
