package program

import "slices"

// draft is a step whose sizes are still open.
type draft struct {
	Step
	weight    float64 // its MiB, relative to the other steps'
	fileShare float64 // how much of the limit on descriptors it uses without the library
}

var (
	// fillers can take any amount of memory. Every program has one.
	fillers = []Part{PointerHeap, FlatHeap, Big, Big, Pool, CMemory, Tmpfs, Mapped, Child, Twin}
	others  = []Part{
		Garbage, Garbage, Busy, Busy, FileFinalizers, FileCleanups, CFinalizers, CCleanups,
		SavedProcs, SavedGOGC, SavedLimit,
	}
)

// plan chooses the steps: a start, a warm-up, and then parts in any order.
func (d dice) plan() []draft {
	var plan []draft
	// Only at the start does a ballast stay untouched: Go clears memory that it has used before.
	if d.chance(12) {
		plan = append(plan, draft{Step: Step{Part: Ballast, Value: pick(d, 0, 25, 50)}, weight: pick(d, 1.0, 3)})
	}
	// A small heap full of pointers is what a heap budget gains most on.
	plan = append(plan, draft{Step: Step{Part: PointerHeap, MiB: d.between(2, 5)}})
	if d.chance(25) {
		plan = append(plan, d.draft(pick(d, PointerHeap, FlatHeap)))
	}
	if d.chance(92) {
		plan = append(plan, d.warmUp())
	}

	parts := []draft{d.draft(pick(d, fillers...))}
	for range d.between(1, 3) {
		parts = append(parts, d.draft(pick(d, slices.Concat(others, others, fillers)...)))
	}
	d.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	plan = append(plan, parts...)
	if d.chance(50) {
		plan = append(plan, d.draft(Garbage))
	}
	return plan
}

// warmUp lasts long enough for a heap budget to raise GOGC and fill the heap. The long one is
// for a library that looks only once a second.
func (d dice) warmUp() draft {
	millis := pick(d, 500, 1300)
	return draft{Step: Step{Part: Garbage, Value: 1, Garbage: d.work(200, 350) * millis / 1000, Millis: millis}}
}

func (d dice) draft(part Part) draft {
	if part == Mapped && !d.Disk {
		part = Tmpfs
	}
	s := draft{Step: Step{Part: part}}
	if slices.Contains(fillers, part) {
		s.weight = pick(d, 0.1, 0.3, 1, 1) // so that one part often takes nearly all
	}
	pace, garbage := pick(d, 0, 100, 250), d.work(40, 120)
	switch part {
	case Garbage:
		s.Value, s.Garbage, s.Millis = pick(d, 1, 1, 2, 8), d.work(80, 250), pace
	case Busy:
		s.Value = d.work(40, 120)
	case CMemory, Tmpfs, Child:
		s.Millis = pace
	case Mapped, Twin, Pool:
		s.Garbage, s.Millis = garbage, pace
		if part != Mapped {
			s.weight /= 2 // each MiB counts at least twice
		}
	case FileFinalizers, FileCleanups:
		s.Garbage, s.Millis, s.fileShare = garbage, 250, float64(d.between(15, 60))/100
	case CFinalizers, CCleanups:
		s.Value, s.Millis = pick(d, 256, 512, 1024, 2048), 250
		s.Garbage = garbage * 1024 / max(s.Value, 1024)
	case SavedProcs:
		s.Value, s.Garbage, s.Millis = pick(d, 1, 1, 4), garbage, 250
	case SavedGOGC:
		s.Value, s.Garbage, s.Millis = pick(d, gcOff, 50, 200), garbage, 250
		if s.Value == gcOff {
			s.Garbage /= 5 // all of it stays
		}
	case SavedLimit:
		s.Value, s.Garbage, s.Millis = pick(d, 95, 400), garbage, 250
	}
	return s
}
