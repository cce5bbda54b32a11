package advise

import (
	"fmt"
	"math"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

const (
	// A step is throttled from throttledShare of its periods. A limit that has throttled even
	// traceShare is not cut.
	throttledShare, traceShare = 0.05, 0.01
	// saturatedShare of what it may use is as good as all.
	saturatedShare = 0.85
	// A peak is a mean over minutes, and a limit applies to each 100 ms. So a limit is cut to
	// no less than burstMargin times the peak.
	burstMargin = 4
	// Nor is it cut to where the work before the first scrape takes longer than this, since a
	// probe would then restart the pod again and again.
	longestStart = 15 * time.Second
	leastCPUCut  = 0.02
)

// cpuUse is what a replica used, since the last time that other settings held it back.
type cpuUse struct {
	busy, peak float64
	length     time.Duration
}

func peakIn(m moment) float64 { return largest(m.of(history.PeakCPU), m.of(history.CPU)) }

// capacityOf is the most CPUs that a replica can use.
func capacityOf(limit, procs float64) float64 {
	return min(or(limit, math.Inf(1)), or(procs, math.Inf(1)))
}

// isStarved leaves out a pod's start, which takes whatever it gets. A restart counts, since
// throttling can be what made a probe fail.
func isStarved(m moment) bool {
	isSaturated := peakIn(m) >= saturatedShare*capacityOf(m.of(history.CPULimit), m.of(history.GOMAXPROCS))
	return !m.isFirst() && (m.of(history.Throttled) >= throttledShare || isSaturated)
}

// followsCPU reports whether the import fits GOMAXPROCS to whatever the limit is.
func (a *adviser) followsCPU() bool {
	return a.isNow(history.HasImport) && !a.isNow(history.ProcsFromEnv) && !a.isNow(history.ProcsFromProgram)
}

func (a *adviser) hadPresentCPU(m moment) bool {
	// A starved program may not answer its scrapes, so an unknown value is no other value.
	hadProcs := a.followsCPU() || !isKnown(m.of(history.GOMAXPROCS)) || m.had(history.GOMAXPROCS, a.now.procs, 0)
	return m.had(history.CPULimit, a.now.cpu.limit, 0) && hadProcs
}

func (a *adviser) cpuUse() cpuUse {
	from := 0
	if starved := a.all.where(func(m moment) bool { return isStarved(m) && !a.hadPresentCPU(m) }); a.isOften(starved) {
		for _, m := range starved {
			from = max(from, m.step+1)
		}
	}
	peaks := a.all.byStep(a.Steps, peakIn)[from:]
	// A peak of a few hours a week is too rare for the quantile, and too long to be starved.
	sustained := a.all.where(func(m moment) bool { return m.step >= from && !m.isFirst() }).highest(history.CPU)
	return cpuUse{largest(quantile(peaks, busyQuantile), sustained/2), largest(peaks...), time.Duration(len(known(peaks))) * a.Step}
}

// relieveCPU is for a container that its limit or its GOMAXPROCS holds back. It advises a
// whole number of CPUs, with as many threads, since those cannot be throttled between them.
func (a *adviser) relieveCPU() {
	starved := a.all.where(func(m moment) bool { return isStarved(m) && a.hadPresentCPU(m) })
	if !a.isOften(starved) {
		return
	}
	a.mayCut = false
	limit, procs := a.now.cpu.limit, a.now.procs
	used, share := largest(starved.values(peakIn)...), starved.highest(history.Throttled)
	code, seen := "throttled", fmt.Sprintf("it was throttled in up to %.0f%% of its periods", 100*share)
	if !(share >= throttledShare) {
		code, seen = "cpu-saturated", fmt.Sprintf("it used up to %s, which is all that it can", cpuText(used))
	}
	seen += fmt.Sprintf(", for %s in all; its use therefore does not show what it needs, and nothing is cut", cli.Roughly(time.Duration(countSteps(starved))*a.Step))

	whole := math.Ceil(limit)
	switch {
	case !isKnown(limit) && code == "cpu-saturated":
		a.find(code, doctor.Warning, "it has no CPU limit, so raise GOMAXPROCS, or add pods", "%s", seen)
		return
	case !isKnown(limit):
		a.find(code, doctor.Warning, "it has no CPU limit of its own, so raise that of its pod", "%s", seen)
		return
	case a.Kind == "Job" || a.Kind == "CronJob":
		a.find(code, doctor.Info, "a job takes whatever CPU it gets, so choose its limit by its deadline, with fitprocs size", "%s", seen)
		return
	case procs < math.Floor(limit) && code == "cpu-saturated":
		a.next.procs = whole
		a.mend("procs-below-quota", doctor.Warning, "GOMAXPROCS is %v, but the CPU limit is %v: %s", procs, limit, seen)
		return
	case used >= whole/2 || whole == limit && (a.followsCPU() || !(procs > whole)): // so fewer threads would not be enough
		whole = math.Ceil(2 * limit)
	}
	if most := math.Floor(a.LargestNode["cpu"]); whole > most && most > 0 {
		a.find("too-large-for-nodes", doctor.Warning, "spread its load over more pods, or add larger nodes", "it should have %s, and the largest node has %s", cpuText(whole), cpuText(most))
		whole = max(most, limit)
	}
	a.next.cpu.limit, a.next.procs = whole, math.Ceil(whole)
	if whole == limit && procs > whole {
		seen = fmt.Sprintf("GOMAXPROCS is %v under a CPU limit of %v, so even a short burst uses up the quota: %s", procs, limit, seen)
	}
	a.mend(code, doctor.Warning, "%s", seen)
}

func (a *adviser) cutCPU() {
	now, extra := a.now.cpu, a.extraCollecting(a.heap.busyWork)
	if a.cpu.length < a.minHistory-a.minHistory/10 || !isKnown(a.cpu.busy) {
		a.find("throttled-earlier", doctor.Info, "ask again later",
			"earlier settings held it back, and there is only %s of history since, so its CPU is not cut", cli.Roughly(a.cpu.length))
		return
	}
	request := roundUpCPU(requestMargin * (a.cpu.busy + extra))
	cutsRequest := request <= cutShare*now.request && now.request-request >= leastCPUCut && a.setRequest("cpu", &a.next.cpu, request)

	needed := largest(burstMargin*(a.cpu.peak+extra), a.all.where(moment.isFirst).highest(history.EarliestCPU)/longestStart.Seconds(), a.next.cpu.request)
	limit := max(math.Ceil(needed), 1)
	// Rounding must not turn a little noise into another cut.
	cutsLimit := limit <= now.limit/2 && needed <= now.limit/3 && !(a.all.highest(history.Throttled) >= traceShare) && !a.isNow(history.ProcsFromProgram) && a.Autoscalers["cpu"].Name == ""
	if cutsLimit {
		a.next.cpu.limit, a.next.procs = limit, limit
	}
	if has := "requests " + cpuText(now.request); cutsRequest || cutsLimit {
		if !cutsRequest {
			has = "has a limit of " + cpuText(now.limit)
		}
		a.mend("cpu-oversized", doctor.Info, "it uses %s under load and %s at its peak, and %s", cpuText(a.cpu.busy), cpuText(a.cpu.peak), has)
	}
}

// fitGOMAXPROCS lowers a value that is too high for today's limit, and drops a new value
// that the import will set by itself or that the program would overrule.
func (a *adviser) fitGOMAXPROCS() {
	fit := math.Ceil(a.now.cpu.limit)
	// Go's own choice is never below 2.
	if a.now.procs > max(fit, 2) && a.next.procs == a.now.procs && !a.followsCPU() {
		a.next.procs = fit
		a.mend("procs-above-quota", doctor.Warning, "GOMAXPROCS is %v, but the CPU limit is %v: under load the threads use up the quota early in a period, and the whole process is then throttled",
			a.now.procs, a.now.cpu.limit)
	}
	if a.isNow(history.ProcsFromProgram) && a.next.procs != a.now.procs {
		a.find("env-overridden", doctor.Warning, fmt.Sprintf("change the program's call to runtime.GOMAXPROCS(%v), or remove it", a.next.procs),
			"the program sets GOMAXPROCS itself, so the variable would have no effect")
	}
	if a.followsCPU() || a.isNow(history.ProcsFromProgram) {
		a.next.procs = a.now.procs
	}
}
