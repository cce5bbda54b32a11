package doctor

import (
	"fmt"
	"math"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// isThrottled needs at least two throttled periods, because in a short sample a single
// one would already be a large share.
func (t *target) isThrottled() bool {
	counts := t.Throttling()
	return counts != nil && counts.Throttled >= 2 && counts.Ratio() >= throttledShare
}

// procsUnderLoad returns the GOMAXPROCS that the process has when its quota is scarce.
// For adaptive mode that is the narrow value, since the library goes wide only while
// there is quota to spare.
func (t *target) procsUnderLoad() int {
	if t.fitprocsFollowsLimit() && t.live.Mark.Flags&mark.Adapts != 0 {
		return t.live.Mark.Narrow
	}
	return t.GOMAXPROCS.Value
}

// keptBusy reports whether the process used nearly that many CPUs during the sample.
func (t *target) keptBusy(cores float64) bool {
	return t.Sample != nil && t.Sample.Cores >= busyShare*cores
}

// limitedByQuota is false if there is no CPU limit, or if it is so high that the
// usable CPUs cannot reach it.
func (t *target) limitedByQuota() bool {
	return t.CPU.State == limits.Limited && (t.CPUs == 0 || t.CPU.Cores < float64(t.CPUs))
}

// availableCPU returns how many CPUs the process can get, and a phrase that says so.
func (t *target) availableCPU() (float64, string) {
	if t.limitedByQuota() {
		return t.CPU.Cores, "the CPU limit is " + quantity.FormatNumber(t.CPU.Cores)
	}
	return float64(t.CPUs), fmt.Sprint("the number of usable CPUs is ", t.CPUs)
}

// highestUsualProcs is the highest GOMAXPROCS that a common rule gives for this limit.
// It is at least 2, because Go's own default never goes below that.
func (t *target) highestUsualProcs() int { return max(t.GOMAXPROCS.Fit, 2) }

// fitprocsFollowsLimit reports whether the library keeps GOMAXPROCS up to date. The
// value then comes from the user's own settings, so the rules do not question it.
func (t *target) fitprocsFollowsLimit() bool {
	return t.GOMAXPROCS.SetBy == ByFitprocs && t.live.Mark.Flags&(mark.Follows|mark.Adapts) != 0
}

func (t *target) procsText() string { return t.GOMAXPROCS.How.annotate(t.GOMAXPROCS.Value) }

// execValueIsStale reports whether fitprocs exec would now set another value, as after
// a resize. The same cannot be told for the library's once mode, whose settings may be
// in the program's code.
func (t *target) execValueIsStale() bool {
	return t.GOMAXPROCS.SetBy == ByExec && int64(t.GOMAXPROCS.Value) != t.snapshot.Plan.Procs.Wanted
}

// isCurrentFitprocsValue reports whether fitprocs set GOMAXPROCS and, as far as is
// known, would set the same again.
func (t *target) isCurrentFitprocsValue() bool {
	return t.GOMAXPROCS.SetBy.isFitprocs() && !t.execValueIsStale()
}

// procsTooHigh reports whether GOMAXPROCS is above the value that fits the limit, and
// either does visible harm or is higher than any common rule would give.
func (t *target) procsTooHigh() bool {
	n, fit := t.GOMAXPROCS.Value, t.GOMAXPROCS.Fit
	switch {
	case fit == 0 || n <= fit || t.fitprocsFollowsLimit():
		return false
	case t.CPU.State != limits.Limited:
		return n > t.highestUsualProcs() && t.keptBusy(float64(t.CPUs))
	}
	return t.isThrottled() || n > t.highestUsualProcs() && !t.isCurrentFitprocsValue()
}

func procsAboveQuota(t *target) *Finding {
	if !t.procsTooHigh() {
		return nil
	}
	n, severity := t.GOMAXPROCS.Value, Warning
	if t.limitedByQuota() && (n >= 2*t.highestUsualProcs() || n > t.highestUsualProcs() && t.isThrottled()) {
		severity = Error
	}
	harm := "Go runs more threads at once than there are CPUs for them, which wastes CPU time and memory"
	if t.limitedByQuota() {
		harm = fmt.Sprintf("under load Go runs up to %d threads at once, which use up the quota early in a period, "+
			"and the whole process is then throttled until the next period", n)
	}
	_, available := t.availableCPU()
	return finding("procs-above-quota", t.GOMAXPROCS.How.capSeverity(severity), t.procsChange(),
		"GOMAXPROCS is %s, but %s", t.procsText(), available).because(": %s", harm)
}

// procsBelowQuota reports an idle process only if it has a CPU limit to itself and
// cannot use a whole CPU of it. Any other low value may be deliberate, so it counts
// only while the process is using all the CPU that the value allows.
func procsBelowQuota(t *target) *Finding {
	n := t.GOMAXPROCS.Value
	cores, available := t.availableCPU()
	if n >= t.GOMAXPROCS.Fit || t.fitprocsFollowsLimit() || t.isThrottled() {
		return nil
	}
	ownQuota := t.CPU.State == limits.Limited && !t.CPU.OnParent && t.quota.sharers == 1
	busy := t.keptBusy(float64(n))
	if !busy && (!ownQuota || float64(n) >= math.Floor(cores) || t.isCurrentFitprocsValue()) {
		return nil
	}
	harm := "requests can queue while CPU use stays below the limit"
	var worth Worth
	if busy {
		worth = Worth{CPUs: min(cores, float64(t.GOMAXPROCS.Fit)) - float64(n), Certainty: Guessed}
		harm = fmt.Sprintf("the process, which used %.2f CPUs, has little or no room to do more", t.Sample.Cores)
	}
	return finding("procs-below-quota", Warning, t.procsChange(), "GOMAXPROCS is %s, but %s", t.procsText(), available).
		because(": Go runs the program on at most %s at once, so %s", quantity.FormatCPU(float64(n)), harm).worth(worth)
}

// missedLimitSeverity is the severity of the findings that say why Go did not see the
// CPU limit. On a machine with so few CPUs that the value does no harm, it is Info.
func (t *target) missedLimitSeverity() Severity {
	if t.procsTooHigh() {
		return Warning
	}
	return Info
}

func (t *target) procsAboveFit() bool {
	return t.limitedByQuota() && t.GOMAXPROCS.Value > t.GOMAXPROCS.Fit
}

func goIgnoresLimit(t *target) *Finding {
	if t.GOMAXPROCS.SetBy != ByCPUCount || !t.procsAboveFit() {
		return nil
	}
	why, change := "the program's go.mod names a Go version below 1.25, or the program was built with containermaxprocs=0", t.godebugChange()
	switch {
	case !t.toolchain.CanReadCPULimit():
		why = "the program was built with " + t.GoVersion + ", and only Go 1.25 and later read the limit"
		change = set("GOMAXPROCS", t.GOMAXPROCS.Fit, rebuildAdvice)
		if t.GoVersion == gobinary.UnknownVersion {
			why = "the program was built with a Go version below 1.25, or its go.mod names one (the executable does not say which)"
		}
	case t.asBuilt.ReadsQuota:
		why = "the variable GODEBUG turns off containermaxprocs, the setting that makes Go read the limit"
	}
	return finding("old-go-line", t.missedLimitSeverity(), change,
		"Go set GOMAXPROCS to the number of CPUs and ignored the CPU limit").because(", because %s", why)
}

func parentLimitMissed(t *target) *Finding {
	by := t.GOMAXPROCS.SetBy
	if !t.CPU.OnParent || !t.procsAboveFit() || by != ByGo && by != ByAutomaxprocs && by != ByCPUCount {
		return nil
	}
	return finding("parent-limit-missed", t.missedLimitSeverity(), t.procsChange(),
		"GOMAXPROCS was chosen without regard to the CPU limit of %s", quantity.FormatNumber(t.CPU.Cores)).
		because(", because that limit is on a parent cgroup (%s), and Go and automaxprocs read only the process's own cgroup", t.CPU.Source)
}

// othersUsed returns the CPUs that other processes under the same limit used, and
// whether that is enough to matter. The kernel counts a process's time in ticks of 10
// ms, so less than three ticks may be only rounding.
func (t *target) othersUsed() (float64, bool) {
	if t.Sample == nil || t.Sample.GroupCores == nil {
		return 0, false
	}
	cores := *t.Sample.GroupCores - t.Sample.Cores
	const leastShare, threeTicks = 0.25, 0.03
	return cores, cores >= max(leastShare*t.quota.Cores, threeTicks/t.Sample.Seconds)
}

// throttledByOthers reports whether other processes helped to use up the quota.
func (t *target) throttledByOthers() bool {
	if !t.isThrottled() {
		return false
	}
	_, busyOthers := t.othersUsed()
	// Only others can make a parent's quota run out before the process's own.
	beforeOwn := t.quota.onParent && t.snapshot.Limits.LeafQuota > 0 && !t.CPU.OnParent
	return busyOthers || beforeOwn || t.quota.sharers > 1 && t.Sample.GroupCores == nil
}

// cpuLimitText names the CPU limit that throttles the process first.
func (t *target) cpuLimitText() string {
	size := quantity.FormatNumber(t.quota.Cores)
	switch {
	case t.quota.hidden:
		return "the CPU limit of a hidden parent cgroup"
	case t.quota.onParent && t.snapshot.InPod && !t.quota.AbovePod:
		return "the pod's CPU limit of " + size
	case t.quota.onParent:
		return "the parent cgroup's CPU limit of " + size
	}
	return "the CPU limit of " + size
}

func sharedQuota(t *target) *Finding {
	const code = "shared-quota"
	q := t.quota
	fit := int(math.Ceil(q.Cores))
	canRunOut := q.Cores > 0 && (t.CPUs == 0 || q.Cores < float64(t.CPUs))
	tooManyTogether := canRunOut && q.totalProcs > max(fit, 2) && (t.isThrottled() || !t.GOMAXPROCS.SetBy.isFitprocs())
	if q.sharers > 1 && (tooManyTogether || t.throttledByOthers()) {
		severity, change := Info, t.quotaChange()
		if t.isThrottled() {
			severity = Warning
		}
		// If a parent's limit already throttles them, they need more CPU time, which a
		// lower GOMAXPROCS would not give.
		if share := max(1, fit/q.sharers); share < t.GOMAXPROCS.Value && (!q.onParent || !t.isThrottled()) {
			change = set("GOMAXPROCS", share, "set this for each of the processes, or give each a CPU limit of its own")
		}
		return finding(code, severity, change,
			"%d Go processes share %s, and their GOMAXPROCS values add up to %d", q.sharers, t.cpuLimitText(), q.totalProcs).
			because(": when they use up the quota between them, all of them are throttled")
	}
	if !t.throttledByOthers() {
		return nil
	}
	f := finding(code, Warning, t.quotaChange(), "this process shares %s with other processes", t.cpuLimitText())
	if cores, _ := t.othersUsed(); cores > 0 {
		f.because(", which used %.2f CPUs", cores)
	}
	return f.because(", so their load gets it throttled too")
}

// throttledTimeWorth divides a cgroup's throttled time among its Go processes, so that a
// total counts it once.
func (t *target) throttledTimeWorth(throttled time.Duration, inSeconds float64) Worth {
	if throttled <= 0 {
		return Worth{}
	}
	return Worth{Waiting: throttled.Seconds() / inSeconds / float64(t.quota.sharers), Certainty: Counted}
}

func throttled(t *target) *Finding {
	if !t.isThrottled() {
		return nil
	}
	cause, change, why := "too-little-quota", t.quotaChange(), "the limit is too low for the load, and GOMAXPROCS is not the cause"
	mostlyOwn := t.keptBusy(t.quota.Cores / 2)
	switch {
	case (t.hasOutgrownSoftLimit() || t.isThrashing()) && (!t.throttledByOthers() || mostlyOwn):
		cause, change, why = "memory-limit-too-low", t.memoryChange(), "GOMEMLIMIT is too low, so constant garbage collection may be what uses up the quota"
	case t.procsTooHigh() && (!t.throttledByOthers() || mostlyOwn && !t.quota.onParent):
		cause, change, why = "too-many-procs", t.procsChange(), "GOMAXPROCS is too high, so even a short burst of work uses up the quota"
		if t.keptBusy(t.CPU.Cores) {
			why = "a lower GOMAXPROCS would shorten each wait, but only a higher limit lets the process do more work"
		}
	case t.throttledByOthers():
		cause, why = "shared-quota", "other processes under the same limit help to use up the quota"
	}
	counts := t.Throttling()
	f := finding("throttled", Warning, change, "%s throttled the process in %d of %d periods", t.cpuLimitText(), counts.Throttled, counts.Periods).
		because(", while it used %.2f CPUs on average: %s", t.Sample.Cores, why).
		worth(t.throttledTimeWorth(t.snapshot.Sample.Throttling.ThrottledTime, t.Sample.Seconds))
	f.Cause = cause
	return f
}
