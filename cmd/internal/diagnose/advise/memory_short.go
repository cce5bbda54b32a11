package advise

import (
	"math"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

// underPresentMemory returns the moments that had today's memory settings. The others cannot
// show what is wrong with those.
func (a *adviser) underPresentMemory() moments {
	const drift = 0.02 // of a GOMEMLIMIT that follows the memory in use
	return a.all.where(func(m moment) bool {
		isSame := m.gomemlimit() == a.now.gomemlimit || !isKnown(m.gomemlimit()) || m.had(history.GOMEMLIMIT, a.now.gomemlimit, drift) && !math.IsInf(a.now.gomemlimit, 1)
		return m.had(history.MemoryLimit, a.now.memory.limit, 0) && (isSame || a.followsMemory())
	})
}

// relieveMemory is for a container that has been killed, or has come close.
func (a *adviser) relieveMemory() {
	if a.checkKills() {
		return
	}
	limit, present := a.now.memory.limit, a.underPresentMemory()
	needed := limitFor(a.heap.need, a.heap.anonymous)
	squeezed := present.where(func(m moment) bool {
		return m.IsAtGOMEMLIMIT(m.step) && m.of(history.HeapGoal) < 1.15*m.live && !m.isStart
	})
	switch peak := present.highest(history.Anonymous); {
	case a.isOften(squeezed):
		a.mayCut = false
		a.raiseMemory(needed)
		a.next.gomemlimit = a.heap.gomemlimitUnder(or(a.next.memory.limit, needed))
		a.mend("gc-thrashing", doctor.Warning, "the garbage collector ran again and again, because %s of the heap was in use and GOMEMLIMIT is %s, so it freed next to nothing",
			size(largest(squeezed.lives()...)), size(squeezed.highest(history.GOMEMLIMIT)))
	case peak >= fullShare*limit:
		a.mayCut = false
		if isAllGarbage := needed <= limit && a.obeysGOMEMLIMIT() && !a.followsMemory(); isAllGarbage {
			a.next.gomemlimit = a.heap.gomemlimitUnder(limit)
		} else {
			a.raiseMemory(max(needed, float64(doctor.RaisedLimit(int64(limit)))))
		}
		a.mend("memory-peak", doctor.Warning, "it has used up to %s of the memory limit of %s, so a little more would have had it killed", size(peak), size(limit))
	}
}

// checkKills reports whether there was a kill that today's limit has not answered.
func (a *adviser) checkKills() bool {
	var kills, unexplained, others, lastStep int
	var killedUnder float64 // the highest limit
	for _, ms := range a.byReplica {
		before := kills
		for _, m := range ms {
			// The reason can be scraped a step after the count.
			wasKilled := isKnown(largest(m.of(history.EndedByKill), m.At(history.EndedByKill, m.step+1)))
			switch {
			case wasKilled && m.restarts > 0:
				kills += m.restarts
			case isKnown(m.of(history.EndedByKill)) && m.step > ms[0].step && !isKnown(m.before(history.EndedByKill)) && kills == before: // it was not restarted
				kills++
			default:
				if !isKnown(largest(m.of(history.EndedOtherwise), m.At(history.EndedOtherwise, m.step+1))) {
					unexplained += m.restarts
				} else {
					others += m.restarts
				}
				continue
			}
			// A step in which the limit was raised shows the new one.
			limit := min(m.of(history.MemoryLimit), or(m.before(history.MemoryLimit), math.Inf(1)))
			killedUnder, lastStep = largest(killedUnder, limit), max(lastStep, m.step)
		}
		if kills == before && ms[0].Has(history.EndedByKill) { // before the history began
			a.leastMemory = largest(a.leastMemory, ms.highest(history.MemoryLimit))
		}
	}
	if unexplained > 0 {
		f := doctor.Restarted(unexplained, "")
		a.hold(f.Code, f.Severity, "keep kube_pod_container_status_last_terminated_reason, which tells why", "%s", f.Message)
	} else if others > 0 {
		a.find("restarted", doctor.Info, "kubectl logs --previous may say why", "%s, and not for lack of memory", doctor.Restarted(others, "").Summary)
	}
	if kills == 0 {
		return false
	}
	f := doctor.Killed(kills, max(a.End.Sub(a.EndOf(lastStep-1)), time.Second))
	a.leastMemory = max(a.leastMemory, float64(doctor.RaisedLimit(int64(killedUnder))))
	switch {
	case killedUnder == 0:
		a.kills = kills
		a.hold(f.Code, f.Severity, "it had no limit of its own, so its node or its pod ran out: raise the memory requests there", "%s", f.Message)
	case a.now.memory.limit <= killedUnder:
		a.kills, a.mayCut = kills, false
		a.raiseMemory(max(a.leastMemory, limitFor(a.heap.need, a.heap.anonymous)))
		a.mend(f.Code, f.Severity, "%s; it never reached its true peak, so the new limit is a first guess, and nothing is cut", f.Message)
	default:
		a.find(f.Code, doctor.Info, "that kill needs no fix, unless there is another", "%s; it had at most %s then, so its limit is not cut below %s", f.Message, size(killedUnder), size(a.leastMemory))
		return false
	}
	return true
}

// raiseMemory keeps a request that equals the limit so.
func (a *adviser) raiseMemory(limit float64) {
	if most := math.Floor(a.mostOf("memory")/mebibyte) * mebibyte; limit > most && a.now.memory.limit > 0 {
		a.find("too-large-for-nodes", doctor.Warning, "spread its data over more pods, or add larger nodes", "it should have %s, and the largest node has room for %s", size(limit), size(most))
		limit = most
	}
	if !(limit > a.now.memory.limit) {
		return
	}
	a.next.memory.limit = limit
	if a.now.memory.request == a.now.memory.limit {
		a.setRequest("memory", &a.next.memory, limit)
	}
}
