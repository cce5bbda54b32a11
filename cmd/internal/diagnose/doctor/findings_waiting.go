package doctor

import (
	"math"
	"path"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Waiting counts from this many seconds a second, and this share of the time spent running.
const leastWaiting, leastWaitingShare = 0.1, 0.5

// isWaiting is false for a process that was throttled at all, since the kernel counts that as waiting too.
func (t *target) isWaiting() bool {
	if t.Sample == nil || t.Sample.Waiting == nil || t.Throttling() != nil && t.Throttling().Throttled > 0 {
		return false
	}
	return *t.Sample.Waiting >= max(leastWaiting, leastWaitingShare*t.Sample.Cores)
}

// waitingForCPU is only for information, since the cause is what else runs on the machine.
func waitingForCPU(t *target) *Finding {
	if !t.isWaiting() {
		return nil
	}
	advice := "run less on this machine, or give the process a larger share of it"
	switch {
	case t.snapshot.InPod:
		advice += ": that is its CPU request"
	case t.snapshot.InDocker():
		advice += ", with docker update --cpu-shares"
	case t.serviceCgroup() != "":
		advice += ", with CPUWeight="
	}
	waiting := *t.Sample.Waiting
	return finding("waiting-for-cpu", Info, Change{Advice: advice},
		"its threads waited %.0f ms a second for a CPU, and ran for %.0f ms", 1000*waiting, 1000*t.Sample.Cores).
		because(": the machine's CPUs were busy, so its work queued although no limit throttled it").
		worth(Worth{Waiting: waiting, Certainty: Counted})
}

// requestAtMost returns the CPU request, or 0 for none. In a pod it is worked out from the
// cgroup's weight. On cgroup v2, container runtimes get that by one of two formulas, and this
// inverts the one that gives the higher request.
func (t *target) requestAtMost() float64 {
	const sharesOfACPU, leastShares, mostShares, mostWeight = 1024, 2, 262144, 10000
	chain := t.snapshot.Limits.CPUChain
	if stated := t.snapshot.Limits.Request; stated > 0 || !t.snapshot.InPod || len(chain) == 0 {
		return stated
	}
	shares := float64(chain[0].Weight)
	if path.Base(chain[0].File) == "cpu.max" && shares > 1 {
		shares = leastShares + shares*(mostShares-leastShares)/(mostWeight-1)
	}
	if shares <= leastShares {
		return 0
	}
	return math.Ceil(100*shares/sharesOfACPU) / 100
}

// procsAboveRequest needs the waiting as evidence. On a quiet node, the CPUs above the request are free.
func procsAboveRequest(t *target) *Finding {
	request := t.requestAtMost()
	if t.CPU.State != limits.None || request == 0 || !t.isWaiting() || t.fitprocsFollowsLimit() {
		return nil
	}
	fit, _ := policy.Procs(settings.Defaults(), policy.CPU{Request: max(request, t.Sample.Cores), Usable: t.CPUs})
	fit = max(fit, 2)
	if t.GOMAXPROCS.Value < 2*fit {
		return nil
	}
	change := set("GOMAXPROCS", fit, "this is twice the request, or twice what the process used if that is more")
	if t.GOMAXPROCS.SetBy == ByProgram {
		change = t.procsCallChange(fit)
	}
	return finding("procs-above-request", Warning, change,
		"GOMAXPROCS is %s, but the CPU request is at most %s, and the node is busy", t.procsText(), quantity.FormatNumber(request)).
		because(": the kernel then gives the process about its request, so most of its threads wait, and each garbage collection waits for them")
}
