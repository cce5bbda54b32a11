package program

import (
	"cmp"
	"math"
)

const (
	gcOff       = -1
	defaultGOGC = 100
	// goProcs is Go's own GOMAXPROCS under each of the CPU limits in use.
	goProcs = 2
	// A program takes at least this much garbage to leak as many files as it may have open.
	// A faster one can do it within one turn on the only P, when nothing else can run; the
	// manual lists that under "When the defaults are wrong".
	minMiBToExhaustFiles = 48

	// These were fitted to measured peaks.
	processMiB = 5    // the runtime, the binary and the kernel's tables
	heapCost   = 1.05 // the memory behind one byte of heap
	lateCycles = 1.3  // how many collections' worth of finalizers may wait to be run
	overshoot  = 0.6  // garbage that outlives a collection, for each byte that is slow to mark
)

// size gives a plan its sizes, and predicts the peak without the library, in MiB. Predicting
// saves a run, and gives a seed the same limit everywhere. No verdict rests on it.
func size(plan []draft, scale float64, noFile int) ([]Step, float64) {
	m := model{gogc: defaultGOGC, outside: processMiB}
	steps := make([]Step, len(plan))
	for i, d := range plan {
		s := d.Step
		s.MiB += int(math.Ceil(d.weight * scale))
		m.take(s)
		if d.fileShare > 0 {
			// Up to two collections' files are open at once.
			perMiB := d.fileShare * float64(noFile) / (2 * m.headroom(m.gogc))
			s.Value = min(max(int(perMiB), 1), noFile/minMiBToExhaustFiles)
		}
		var waiting float64
		if s.Part == CFinalizers || s.Part == CCleanups {
			waiting = lateCycles * m.headroom(m.gogc) * float64(s.Value) / 1024
		}
		if s.Garbage > 0 {
			s.Garbage = m.churn(s)
		}
		m.peak = max(m.peak, m.heap*heapCost+m.outside+waiting)
		steps[i] = s
	}
	return steps, m.peak
}

// model follows a program's memory, in MiB. Programs are too short for Go to give much back.
type model struct {
	gogc      int
	live      float64
	pointers  float64 // the part of live that is slow to mark
	untouched float64
	dropped   float64 // dead, but the last collection saw it alive
	heap      float64 // resident
	outside   float64
	peak      float64
}

// headroom is the garbage between two collections.
func (m *model) headroom(gogc int) float64 {
	return (m.live + m.untouched + m.dropped) * float64(gogc) / 100
}

func (m *model) take(s Step) {
	mib := float64(s.MiB)
	switch s.Part {
	case PointerHeap:
		m.pointers += mib
		fallthrough
	case FlatHeap:
		m.live += mib
		m.heap = max(m.heap, m.live+m.dropped)
	case Pool:
		m.live += goProcs * mib
	case Big:
		m.heap += max(mib-m.dropped, 0)
		m.dropped = max(m.dropped, mib)
	case Ballast:
		m.untouched += mib
		m.gogc = cmp.Or(s.Value, m.gogc)
	case CMemory, Tmpfs, Mapped:
		m.outside += mib
	case Child:
		m.outside += mib + processMiB/2
	case Twin:
		m.outside += 2*mib*heapCost + processMiB/2
	}
}

// churn returns how much garbage the step makes: at least enough for the heap to reach its goal.
// With less, the peak would depend on where in a cycle the step began.
func (m *model) churn(s Step) int {
	gogc := m.gogc
	if s.Part == SavedGOGC {
		gogc = s.Value
	}
	switch {
	case s.Part == Twin:
		return max(s.Garbage, 2*s.MiB)
	case gogc == gcOff:
		m.heap = max(m.heap, m.live+m.dropped+m.headroom(m.gogc)/2+float64(s.Garbage))
		return s.Garbage
	}
	headroom := m.headroom(gogc)
	m.heap = max(m.heap, m.live+m.dropped+headroom+overshoot*m.pointers)
	m.dropped = 0
	return max(s.Garbage, int(2*headroom))
}
