package heap

import (
	"math"
	"math/rand"
	"testing"
	"time"
)

const mib = 1 << 20

var quarter = Limits{Budget: 128 * mib, Memory: 512 * mib, GOMEMLIMIT: 460 * mib}

// program allocates at a steady rate over a live heap, and collects as Go would.
type program struct {
	Controller
	Sample
	step     Step
	useful   float64       // CPUs that it spends on other work
	rate     float64       // bytes a second
	perCycle time.Duration // CPU
	garbage  float64
	releases int
}

func busy() *program {
	return &program{Sample: Sample{At: time.Hour, Live: 8 * mib, Roots: mib, Free: math.MaxInt64}, useful: 0.1, rate: 300 * mib, perCycle: 10 * time.Millisecond}
}

func (p *program) goal() int64 {
	gogc := int64(max(p.step.GOGC, Default))
	return max(p.Live+(p.Live+p.Roots)*gogc/100, minHeapGoal*gogc/100)
}

func (p *program) run(l Limits, length time.Duration) {
	for end := p.At + length; p.At < end; {
		span := min(max(p.step.Wait, minWait), 100*time.Millisecond)
		p.At, p.Allocated, p.garbage = p.At+span, p.Allocated+uint64(p.rate*span.Seconds()), p.garbage+p.rate*span.Seconds()
		for room := float64(p.goal() - p.Live); p.garbage >= room; p.garbage -= room {
			p.Cycles, p.CPU, p.ProcessCPU = p.Cycles+1, p.CPU+p.perCycle, p.ProcessCPU+p.perCycle
		}
		p.Mapped, p.ProcessCPU = p.goal(), p.ProcessCPU+time.Duration(p.useful*float64(span))
		if p.step = p.Next(l, p.Sample); p.step.Release {
			p.releases++
		}
	}
}

func (p *program) wantGoal(t *testing.T, least, most int64) {
	t.Helper()
	if goal := p.goal(); goal < least*mib || goal > most*mib {
		t.Errorf("GOGC=%d gives a heap of %d MiB, want %d to %d", p.step.GOGC, goal/mib, least, most)
	}
}

func TestCostlyCollectionsGetTheBudget(t *testing.T) {
	p := busy()
	p.run(quarter, 5*time.Second)
	p.wantGoal(t, 90, 128)
	first := p.step.GOGC
	for i := 0; i < 100; i++ {
		p.Live = 8*mib + int64(i%3)*mib/4
		if p.run(quarter, 100*time.Millisecond); p.step.GOGC != first || p.releases > 0 {
			t.Fatalf("a small change in the live heap moved GOGC from %d to %d, with %d releases", first, p.step.GOGC, p.releases)
		}
	}
}

func TestCheapCollectionsGetLessOrNothing(t *testing.T) {
	p := busy()
	p.rate = 5 * mib // 0.6% of a CPU
	if p.run(quarter, time.Minute); p.step.GOGC != 0 {
		t.Errorf("GOGC=%d", p.step.GOGC)
	}
	p.rate, p.useful = 120*mib, 0.9 // 13% of a CPU, which a GOGC of 400 brings to 3.5%
	p.run(quarter, time.Minute)
	p.wantGoal(t, 35, 50)
}

func TestOneSlowCycleDoesNotInflateTheHeap(t *testing.T) {
	p := busy()
	p.rate, p.useful = 120*mib, 0.9
	p.run(quarter, 10*time.Second)
	p.CPU += 100 * time.Millisecond // as if throttled in the middle of one
	p.run(quarter, time.Second)
	p.wantGoal(t, 35, 55)
}

func TestAnIdleProgramReturnsToTheDefault(t *testing.T) {
	p := busy()
	p.run(quarter, time.Second)
	p.rate = 0
	if p.run(quarter, 20*time.Second); p.step != (Step{Wait: maxWait}) || p.releases == 0 || p.releases > 3 {
		t.Errorf("%+v after %d releases", p.step, p.releases)
	}
}

func TestTheHeapShrinksAtTheNextSample(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*program, *Limits)
		most     int64
		releases int
	}{
		"to a larger live heap":    {func(p *program, _ *Limits) { p.Live = 40 * mib }, 128, 0},
		"to one beyond the budget": {func(p *program, _ *Limits) { p.Live = 80 * mib }, 161, 0},
		"to half the limit":        {func(_ *program, l *Limits) { *l = Limits{64 * mib, 256 * mib, 230 * mib} }, 64, 1},
		"to a neighbour with half": {func(p *program, _ *Limits) { p.Free = 256*mib - p.Mapped }, 64, 1},
		"to a neighbour with all":  {func(p *program, _ *Limits) { p.Free = 0 }, 32, 1},
		"to a limit that is gone":  {func(_ *program, l *Limits) { *l = Limits{} }, 17, 1},
		"to a GOMEMLIMIT below it": {func(_ *program, l *Limits) { l.GOMEMLIMIT = 60 * mib }, 54, 1},
	} {
		t.Run(name, func(t *testing.T) {
			p, l := busy(), quarter
			p.run(l, 5*time.Second)
			c.change(p, &l)
			p.At += time.Millisecond
			p.step = p.Next(l, p.Sample)
			if p.wantGoal(t, 0, c.most); p.step.Release != (c.releases > 0) {
				t.Errorf("%+v", p.step)
			}
		})
	}
}

func TestMemoryIsReleasedAfterASpikeOfTheLiveHeap(t *testing.T) {
	p := busy()
	p.run(quarter, 5*time.Second)
	p.Live, p.Mapped, p.At = 40*mib, 400*mib, p.At+minWait
	if step := p.Next(quarter, p.Sample); !step.Release {
		t.Errorf("%+v", step)
	}
}

func TestMemoryThatWasNeverUsedIsNotReleased(t *testing.T) {
	p := busy()
	p.run(quarter, 5*time.Second)
	p.Mapped = 20 * mib
	releases := 0
	for i := int64(0); i < 100; i++ {
		p.At, p.Free = p.At+minWait, 492*mib-i%2*400*mib
		if p.Next(quarter, p.Sample).Release {
			releases++
		}
	}
	if releases > 1 {
		t.Errorf("a neighbour that comes and goes caused %d releases", releases)
	}
}

func TestSamplesComeMoreOftenAsMemoryRunsOut(t *testing.T) {
	p := busy()
	p.run(quarter, time.Second)
	roomy := p.step.Wait
	p.Free = 100 * mib
	if p.run(quarter, time.Millisecond); roomy > 200*time.Millisecond || p.step.Wait > 50*time.Millisecond {
		t.Errorf("it waits %v, and %v with little free", roomy, p.step.Wait)
	}
}

func TestNoSamplesTakeTheHeapPastItsBudget(t *testing.T) {
	raised := 0
	for seed := int64(0); seed < 200; seed++ {
		rng := rand.New(rand.NewSource(seed))
		size := func() int64 { return rng.Int63n(1 << (16 + rng.Intn(18))) }
		p := busy()
		for i := 0; i < 200; i++ {
			l := Limits{Budget: size(), Memory: size(), GOMEMLIMIT: size()}
			p.At += time.Duration(rng.Int63n(int64(time.Second)))
			p.Live, p.Roots, p.Mapped, p.Free = size()/8, size()/64, size(), size()
			p.Allocated, p.Cycles, p.CPU = p.Allocated+uint64(size()), p.Cycles+uint64(rng.Intn(3)), p.CPU+time.Duration(size())
			p.ProcessCPU += time.Duration(size())
			p.step = p.Next(l, p.Sample)
			if gogc := p.step.GOGC; p.step.Wait < minWait || p.step.Wait > maxWait ||
				gogc != 0 && (gogc <= Default || gogc%5 == 0 || p.goal() > min(l.Budget, l.GOMEMLIMIT, p.Mapped+p.Free)) {
				t.Fatalf("seed %d: %+v and %+v give %+v", seed, l, p.Sample, p.step)
			} else if gogc != 0 {
				raised++
			}
		}
	}
	if raised < 100 {
		t.Errorf("GOGC was raised only %d times, so the bounds were not put to the test", raised)
	}
}
