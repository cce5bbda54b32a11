package adaptive

import (
	"math/rand"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/policy"
)

func randomParams(rng *rand.Rand) policy.Adaptive {
	p := policy.Adaptive{Quota: 0.01 + rng.Float64()*10, Period: time.Duration(1+rng.Intn(300)) * ms, Max: 1 + rng.Intn(32)}
	p.Min = rng.Intn(p.Max + 1)
	if rng.Intn(3) == 0 {
		p.Reserve, p.Burst = rng.Float64()*2, time.Duration(rng.Intn(100))*ms
	}
	return p
}

// noise advances s by anything at all: counters that jump or run backwards,
// samples that come very late, and changes that take seconds.
func noise(rng *rand.Rand, s Sample, step Step) Sample {
	span := step.Wait
	if rng.Intn(20) == 0 {
		span = time.Duration(rng.Int63n(int64(3 * time.Second)))
	}
	own := scale(span, float64(step.Width)*min(1, 3*rng.Float64()-0.1))
	s.At, s.Own, s.Group = s.At+span, s.Own+own, s.Group+own+scale(span, float64(rng.Intn(2)))
	s.Work += uint64(rng.Intn(5000) - 100)
	s.Throttled += scale(span, float64(rng.Intn(3)-1))
	if rng.Intn(200) == 0 {
		s.Changing += span
	}
	return s
}

func TestBoundsAndRateHoldOnAnySamples(t *testing.T) {
	allChanges := 0
	for seed := int64(0); seed < 300; seed++ {
		rng := rand.New(rand.NewSource(seed))
		p := randomParams(rng)
		c, twin := newChooser(p), newChooser(p)
		var s Sample
		var changes []time.Duration
		width := p.Widest()
		for i := 0; i < 1000; i++ {
			step := c.Next(s)
			if step != twin.Next(s) || (i == 0 && step.Width != width) {
				t.Fatalf("seed %d: step %d is %+v: not a function of the samples, or not the widest at first", seed, i, step)
			}
			if step.Width < max(p.Min, 1) || step.Width > p.Widest() || step.Wait < MinWait || step.Wait > time.Second {
				t.Fatalf("seed %d: %+v gives %+v", seed, p, step)
			}
			if step.Width > width {
				changes = append(changes, s.At)
			}
			width = step.Width
			s = noise(rng, s, step)
		}
		for i := 1; i < len(changes); i++ {
			if gap := changes[i] - changes[i-1]; gap < ChangeGap {
				t.Fatalf("seed %d: widened twice in %v", seed, gap)
			}
		}
		allChanges += len(changes)
	}
	if allChanges < 1000 {
		t.Errorf("only %d changes in all, so the rate was not put to the test", allChanges)
	}
}

func TestAnIdleProcessEndsWideAndQuiet(t *testing.T) {
	for seed := int64(0); seed < 300; seed++ {
		rng := rand.New(rand.NewSource(seed))
		c := newChooser(randomParams(rng))
		var s Sample
		step := c.Next(s)
		for i := 0; i < 200; i++ {
			s = noise(rng, s, step)
			step = c.Next(s)
		}
		for end := s.At + 20*time.Second; s.At < end; {
			s.At += step.Wait
			step = c.Next(s)
		}
		if step.Width != c.Widest() || step.Wait < IdleWait {
			t.Fatalf("seed %d: %+v", seed, step)
		}
	}
}

// run feeds the controller a load for a while, and counts the changes.
func run(length time.Duration, p policy.Adaptive, load func(s *Sample, step Step, changed bool)) (changes int) {
	c := newChooser(p)
	var s Sample
	step, changed := c.Next(s), false
	for s.At < length {
		load(&s, step, changed)
		next := c.Next(s)
		if changed = next.Width != step.Width; changed {
			changes++
		}
		step = next
	}
	return changes
}

func spend(s *Sample, span time.Duration, cpus float64) {
	s.At, s.Own, s.Group = s.At+span, s.Own+scale(span, cpus), s.Group+scale(span, cpus)
}

func TestTriesAWidthThatCostsTooMuchOnlyNowAndThen(t *testing.T) {
	// The work fits when narrow and not when wide.
	changes := run(time.Minute, policy.Adaptive{Quota: 1, Max: 2}, func(s *Sample, step Step, _ bool) {
		spend(s, step.Wait, [...]float64{1: 0.7, 2: 1.1}[step.Width])
		s.Work += uint64(step.Wait / (10 * time.Microsecond))
	})
	// Without the cost ratio there would be about 4 changes a second.
	if changes < 3 || changes > 20 {
		t.Errorf("%d changes in a minute", changes)
	}
}

func TestBacksOffWhenChangesAreSlow(t *testing.T) {
	changesAt := func(cost time.Duration) int {
		return run(time.Minute, policy.Adaptive{Quota: 1.5, Max: 2}, func(s *Sample, step Step, changed bool) {
			if changed {
				s.Changing += cost
				step.Wait = max(step.Wait, cost)
			}
			spend(s, step.Wait, float64(step.Width))
		})
	}
	if quick, slow := changesAt(30*time.Microsecond), changesAt(40*ms); quick < 1000 || slow > quick/10 {
		t.Errorf("%d quick changes and %d slow ones", quick, slow)
	}
}

func TestThrottlingAloneMakesItNarrow(t *testing.T) {
	c := newChooser(policy.Adaptive{Quota: 2, Max: 8})
	var s Sample
	step := c.Next(s)
	for s.At < 2*time.Second && !step.Narrow {
		spend(&s, step.Wait, 1) // a process that the counters miss uses the other CPU
		s.Throttled = s.At / (100 * ms) * 150 * ms
		step = c.Next(s)
	}
	if !step.Narrow {
		t.Error("still wide after 20 throttled periods")
	}
}

func TestBurstAllowanceDelaysGoingNarrow(t *testing.T) {
	narrowAfter := func(burst time.Duration) time.Duration {
		c := newChooser(policy.Adaptive{Quota: 1, Burst: burst, Max: 2})
		var s Sample
		for step := c.Next(s); !step.Narrow && s.At < time.Second; step = c.Next(s) {
			spend(&s, step.Wait, 2)
		}
		return s.At
	}
	if plain, saved := narrowAfter(0), narrowAfter(50*ms); plain > 65*ms || saved < 75*ms || saved > 150*ms {
		t.Errorf("went narrow after %v, and after %v with a burst allowance", plain, saved)
	}
}
