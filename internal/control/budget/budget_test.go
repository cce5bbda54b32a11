package budget

import (
	"fmt"
	"math/rand"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/control/controltest"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/owner"
)

const (
	mib            = controltest.MiB
	tenth, quarter = "FITPROCS_HEAP_BUDGET=on", "FITPROCS_HEAP_BUDGET=25%"
)

// program is simulated. It allocates at a steady rate over a live heap, and collects as Go
// would.
type program struct {
	Controller
	*control.Sample
	wants    control.Wants
	rate     float64       // bytes a second
	perCycle time.Duration // CPU
	garbage  float64
	releases int
	// finalizersPerMiB is how many finalizers each MiB of garbage has, and nativePerMiB how
	// much C memory they free.
	finalizersPerMiB, nativePerMiB float64
}

func busy(limit int64, budget string) *program {
	p := &program{Sample: controltest.NewSample(limit, budget), rate: 300 * mib, perCycle: time.Millisecond}
	p.Heap = goruntime.Heap{Live: 8 * mib, Roots: mib}
	return p
}

func (p *program) gogc() int64 { return p.wants.GOGC.Value }

func (p *program) goal() int64 { return p.Heap.GoalAt(max(p.gogc(), goruntime.DefaultGOGC)) }

func (p *program) added() int64 { return p.goal() - p.Heap.GoalAt(goruntime.DefaultGOGC) }

func (p *program) run(length time.Duration) {
	const span = 10 * time.Millisecond
	for h := &p.Heap; length > 0; length -= span {
		h.Allocated += uint64(p.rate * span.Seconds())
		p.garbage += p.rate * span.Seconds()
		for room := float64(p.goal() - h.Live); p.garbage >= room; p.garbage -= room {
			h.Cycles, h.CollectorCPU = h.Cycles+1, h.CollectorCPU+p.perCycle
			h.Finalizers += int64(p.finalizersPerMiB * room / mib)
		}
		if p.nativePerMiB > 0 {
			p.Use.Native = int64(p.nativePerMiB * p.garbage / mib)
		}
		h.Mapped = p.goal()
		p.step(span)
	}
}

func (p *program) step(after time.Duration) {
	p.wants, _ = controltest.Step(&p.Controller, p.Sample, after)
	if p.wants.Release {
		p.releases++
	}
}

func (p *program) wantBetween(t *testing.T, got, least, most int64) {
	t.Helper()
	if got < least*mib || got > most*mib {
		t.Errorf("GOGC=%d gives %d MiB, want %d to %d", p.gogc(), got/mib, least, most)
	}
}

func TestCostlyCollectionsGetTheBudget(t *testing.T) {
	p := busy(512*mib, quarter)
	p.run(5 * time.Second)
	p.wantBetween(t, p.goal(), 100, 128)
	first := p.gogc()
	for i := 0; i < 100; i++ {
		p.Heap.Live = 8*mib + int64(i%3)*mib/16
		if p.run(100 * time.Millisecond); p.gogc() != first || p.releases > 0 {
			t.Fatalf("a small change in the live heap moved GOGC from %d to %d, with %d releases", first, p.gogc(), p.releases)
		}
	}
}

func TestTheDefaultIsATenthOfWhatRemains(t *testing.T) {
	for name, c := range map[string]struct {
		change      func(*program)
		least, most int64
	}{
		"alone":             {func(*program) {}, 80, 100},
		"a large live heap": {func(p *program) { p.Heap.Live, p.perCycle = 300*mib, 20*time.Millisecond }, 80, 100},
		"near GOMEMLIMIT":   {func(p *program) { p.Heap.Live, p.perCycle = 430*mib, 300*time.Millisecond }, 25, 39},
		"outside memory":    {func(p *program) { p.Use.Outside = 500 * mib }, 40, 50},
		"a mapped file":     {func(p *program) { p.Use.MappedFiles = 700 * mib }, 24, 30},
		"one that fills it": {func(p *program) { p.Use.MappedFiles = 900 * mib }, 0, 0},
		"use unknown":       {func(p *program) { p.Use = control.MemoryUse{} }, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			p := busy(1000*mib, tenth)
			c.change(p)
			p.run(10 * time.Second)
			p.wantBetween(t, p.added(), c.least, c.most)
		})
	}
}

func TestWhatIsAllocatedDuringACollectionEarnsNoMoreGarbage(t *testing.T) {
	p := busy(512*mib, tenth)
	p.run(5 * time.Second)
	p.Heap.Live = 20 * mib
	p.step(time.Millisecond)
	p.wantBetween(t, p.goal(), 55, 17+51)
}

// Where marking is slow, a part of any room that the heap is given counts as live afterwards.
func TestFloatingGarbageCountsTowardsTheTenth(t *testing.T) {
	for _, perCycle := range []time.Duration{time.Millisecond, 5 * time.Millisecond, 100 * time.Millisecond} {
		settled := func(budget string) *program {
			p := busy(512*mib, budget)
			p.perCycle = perCycle
			for i := 0; i < 300; i++ {
				if i == 50 {
					p.releases = 0 // the live heap has settled
				}
				duringMarking := p.rate * perCycle.Seconds() * 4
				p.Heap.Live = 8*mib + int64(min(duringMarking, 0.3*float64(p.goal()-p.Heap.Live)))
				p.run(100 * time.Millisecond)
			}
			return p
		}
		p := settled(tenth)
		p.wantBetween(t, p.goal()-settled("FITPROCS_HEAP_BUDGET=off").goal(), 40, 51)
		if p.releases > 0 {
			t.Errorf("collections of %v caused %d releases", perCycle, p.releases)
		}
	}
}

func TestAShortBurstTakesLittleMemory(t *testing.T) {
	p := busy(4096*mib, tenth)
	p.run(200 * time.Millisecond) // 60 MiB
	p.wantBetween(t, p.added(), 10, 30)
}

// A release starts a collection early, so the whole of a raised goal could float.
func TestGOGCStaysDownDuringARelease(t *testing.T) {
	p := busy(512*mib, tenth)
	p.run(5 * time.Second)
	p.Use.Outside = 256 * mib
	p.step(time.Millisecond)
	p.step(time.Millisecond)
	if p.releases != 1 || p.gogc() != 0 {
		t.Errorf("GOGC=%d after %d releases", p.gogc(), p.releases)
	}
	p.run(time.Second)
	p.wantBetween(t, p.added(), 18, 26)
}

func TestCheapCollectionsGetLessOrNothing(t *testing.T) {
	p := busy(64<<30, tenth)
	p.perCycle = 10 * time.Millisecond
	p.rate = 5 * mib // 0.6% of a CPU
	if p.run(time.Minute); p.gogc() != 0 {
		t.Errorf("GOGC=%d", p.gogc())
	}
	p.rate = 27 * mib // 3% of a CPU, which 30 times the 9 MiB of garbage brings to 0.1%
	p.run(time.Minute)
	p.wantBetween(t, p.goal(), 210, 280)

	p.Heap.CollectorCPU += 100 * time.Millisecond // as if throttled in the middle of one
	p.run(20 * time.Second)
	p.wantBetween(t, p.goal(), 210, 280)
}

// A goal that swings by a tenth has Go return memory, and take it again, in every few cycles.
func TestTheGoalStaysSteadyWhileTheLiveHeapVaries(t *testing.T) {
	for _, limit := range []int64{1 << 30, 64 << 30} {
		p, rng := busy(limit, tenth), rand.New(rand.NewSource(1))
		p.rate = 100 * mib
		p.run(20 * time.Second)
		lowest, highest := p.goal(), p.goal()
		for i := 0; i < 200; i++ {
			p.Heap.Live = 8*mib + rng.Int63n(3*mib)
			p.run(100 * time.Millisecond)
			lowest, highest = min(lowest, p.goal()), max(highest, p.goal())
		}
		if highest > lowest*11/10 || p.releases > 0 {
			t.Errorf("under %d MiB it went from %d to %d MiB, with %d releases", limit/mib, lowest/mib, highest/mib, p.releases)
		}
	}
}

func TestAnIdleProgramReturnsToTheDefault(t *testing.T) {
	p := busy(512*mib, tenth)
	p.run(time.Second)
	p.rate = 0
	p.run(20 * time.Second)
	if w, next := controltest.Step(&p.Controller, p.Sample, time.Second); w.GOGC.Value != 0 || next != control.Never || p.releases != 1 {
		t.Errorf("%+v, next in %v, after %d releases", w.GOGC, next, p.releases)
	}
}

func TestTheHeapShrinksAtTheNextSample(t *testing.T) {
	limit := func(bytes int64) func(*program) {
		return func(p *program) { p.Plan = controltest.NewSample(bytes, quarter).Plan }
	}
	for name, c := range map[string]struct {
		change  func(*program)
		most    int64
		release bool
	}{
		"to a larger live heap":    {func(p *program) { p.Heap.Live = 40 * mib }, 128, false},
		"to one beyond the budget": {func(p *program) { p.Heap.Live = 80 * mib }, 161, false},
		"after a spike":            {func(p *program) { p.Heap.Live, p.Heap.Mapped = 40*mib, 400*mib }, 128, true},
		"to half the limit":        {limit(256 * mib), 64, true},
		"to a neighbour with half": {func(p *program) { p.Use.Outside = 256 * mib }, 64, true},
		"to a neighbour with all":  {func(p *program) { p.Use.Outside = 512 * mib }, 17, true},
		"to a budget that is gone": {func(p *program) { p.Plan = controltest.NewSample(512 * mib).Plan }, 17, true},
		"to a GOMEMLIMIT below it": {func(p *program) {
			p.Memory = control.Setting{Report: owner.Report{InForce: owner.InForce{Value: 60 * mib, State: owner.Program}}}
		}, 54, true},
	} {
		t.Run(name, func(t *testing.T) {
			p := busy(512*mib, quarter)
			p.run(5 * time.Second)
			c.change(p)
			p.step(time.Millisecond)
			if p.wantBetween(t, p.goal(), 0, c.most); p.wants.Release != c.release {
				t.Errorf("release: %v", p.wants.Release)
			}
		})
	}
}

// Touching 300 MiB again would cost far more than the few that the budget must give up.
func TestALargeBusyHeapIsReleasedOnlyWhereGOMEMLIMITWouldNotDoIt(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*program)
		want   int
	}{
		"busy":                   {func(*program) {}, 0},
		"idle":                   {func(p *program) { p.rate = 0 }, 1},
		"GOMEMLIMIT stays put":   {func(p *program) { p.Plan.FollowsMemoryUse = false }, 1},
		"GOMEMLIMIT is not ours": {func(p *program) { p.Memory.IsOurs = false }, 1},
	} {
		p := busy(1024*mib, tenth)
		p.Heap.Live, p.perCycle = 300*mib, 30*time.Millisecond
		p.run(10 * time.Second)
		p.wantBetween(t, p.added(), 50, 103)
		c.change(p)
		p.Use.Outside = 350 * mib
		if p.run(time.Minute); p.releases != c.want || p.gogc() != 0 {
			t.Errorf("%s: GOGC=%d after %d releases", name, p.gogc(), p.releases)
		}
	}
}

func TestMemoryThatWasNeverUsedIsNotReleased(t *testing.T) {
	p := busy(512*mib, tenth)
	p.run(5 * time.Second)
	p.Heap.Mapped = 20 * mib
	for i := int64(0); i < 100; i++ {
		p.Use.Outside = i % 2 * 400 * mib
		p.step(10 * time.Millisecond)
	}
	if p.releases > 1 {
		t.Errorf("a neighbour that comes and goes caused %d releases", p.releases)
	}
}

func TestItGivesWayWhereCollectionsFreeMoreThanTheHeap(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*program)
		givesWay bool
	}{
		"many finalizers":             {func(p *program) { p.finalizersPerMiB = 10 }, true},
		"few, with much C memory":     {func(p *program) { p.finalizersPerMiB, p.nativePerMiB = 0.12, 4*mib }, true},
		"uncounted, with C memory":    {func(p *program) { p.Heap.Finalizers, p.nativePerMiB = -1, 4*mib }, true},
		"half of the descriptors":     {func(p *program) { p.Use.Descriptors = p.Use.MaxDescriptors }, true},
		"a low limit on descriptors":  {func(p *program) { p.Use.MaxDescriptors = 4096 }, true},
		"C memory that is no garbage": {func(p *program) { p.Use.Native = 100 * mib }, false},
		"many descriptors":            {func(p *program) { p.Use.Descriptors = 1 << 18 }, false},
	} {
		t.Run(name, func(t *testing.T) {
			p := busy(512*mib, tenth)
			if p.run(time.Second); p.gogc() == 0 {
				t.Fatal("GOGC was never raised")
			}
			c.change(p)
			p.run(300 * time.Millisecond)
			raisedFor := 0
			for i := 0; i < 1000; i++ {
				if p.run(100 * time.Millisecond); p.gogc() > 0 {
					raisedFor++
				}
			}
			if c.givesWay && (raisedFor > 0 || p.wants.GOGC.Note == "") || !c.givesWay && p.gogc() == 0 {
				t.Errorf("raised in %d samples of 1000; it ends as %+v", raisedFor, p.wants.GOGC)
			}
		})
	}
}

func TestAFinalizerThatOnlyWatchesCollectionsCostsNothing(t *testing.T) {
	p := busy(512*mib, tenth)
	for i := 0; i < 500; i++ {
		p.Heap.Finalizers = int64(p.Heap.Cycles)
		p.run(10 * time.Millisecond)
	}
	p.wantBetween(t, p.added(), 40, 51)
}

func TestAProgramThatBorrowsGOGCCausesNoRelease(t *testing.T) {
	p := busy(512*mib, tenth)
	p.run(time.Second)
	ours, raised := p.GOGC, p.gogc()
	for i := 0; i < 20; i++ {
		p.GOGC = control.Setting{Report: owner.Report{InForce: owner.InForce{Value: 50, State: owner.Program}}}
		p.run(200 * time.Millisecond)
		p.GOGC = ours
		p.run(200 * time.Millisecond)
	}
	if p.releases > 0 || p.gogc() != raised {
		t.Errorf("GOGC=%d after %d releases", p.gogc(), p.releases)
	}
}

// Autoscalers set a memory limit from the peak under the last one, plus a margin.
func TestALimitThatFollowsThePeakSettles(t *testing.T) {
	for _, limit := range []int64{30 * mib, 16 << 30} {
		for i := 0; i < 20; i++ {
			p := busy(limit, tenth)
			p.run(time.Second)
			limit = p.goal() * 115 / 100
		}
		if limit < 19*mib || limit > 23*mib { // Go's own heap is 17 MiB
			t.Errorf("it ends at %d MiB", limit/mib)
		}
	}
}

func TestNoSamplesTakeTheHeapPastItsBudget(t *testing.T) {
	raised, values := 0, map[int64]bool{}
	for seed := int64(0); seed < 400; seed++ {
		rng := rand.New(rand.NewSource(seed))
		size := func() int64 { return rng.Int63n(1 << (16 + rng.Intn(18))) }
		limit, stated := 16*mib+size(), (1+rng.Int63n(1000))*mib
		isStated := seed%2 == 0
		p := busy(limit, map[bool]string{true: fmt.Sprint("FITPROCS_HEAP_BUDGET=", stated), false: tenth}[isStated])
		for h, i := &p.Heap, 0; i < 200; i++ {
			h.Live, h.Roots, h.Mapped, p.Use.Outside, p.Use.MappedFiles = size()/8, size()/64, size(), size(), size()
			h.Allocated, h.Cycles = h.Allocated+uint64(size()), h.Cycles+uint64(rng.Intn(3))
			h.CollectorCPU += time.Duration(size())
			if p.step(time.Duration(rng.Int63n(int64(time.Second)))); p.gogc() == 0 {
				continue
			}
			isWithin := p.added() <= (limit-p.Use.Outside-p.Use.MappedFiles)/10+1
			if isStated {
				isWithin = p.goal() <= min(stated, limit/2)
			}
			if !isWithin || p.goal() > p.Plan.Memory.Value || p.gogc() <= goruntime.DefaultGOGC || p.gogc()%5 == 0 {
				t.Fatalf("seed %d: under %d, %+v and %+v give GOGC=%d", seed, limit, p.Heap, p.Use, p.gogc())
			}
			raised++
			values[p.gogc()] = p.gogc() < 2000
		}
	}
	usual := 0
	for _, isUsual := range values {
		if isUsual {
			usual++
		}
	}
	if raised < 100 || usual > owner.Remembered {
		t.Errorf("GOGC was raised %d times, to %d values under 2000", raised, usual)
	}
}
