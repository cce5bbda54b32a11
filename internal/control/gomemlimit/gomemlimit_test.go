package gomemlimit

import (
	"math/rand"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/control/controltest"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

const mib = controltest.MiB

// process is simulated, under a memory limit of 1000 MiB.
type process struct {
	Controller
	*control.Sample
	wants             control.Wants
	changes, releases int
}

func newProcess(live int64) *process {
	p := &process{Sample: controltest.NewSample(1000 * mib)}
	p.Heap = goruntime.Heap{Live: live * mib, Overhead: 5 * mib, Mapped: (live + 5) * mib}
	return p
}

func (p *process) step(after time.Duration) {
	p.wants, _ = controltest.Step(&p.Controller, p.Sample, after)
	if p.wants.Memory.Value != p.Memory.Value {
		p.changes++
	}
	if p.wants.Release {
		p.releases++
	}
	p.Memory.Value = p.wants.Memory.Value
}

func (p *process) run(seconds int) {
	for i := 0; i < 10*seconds; i++ {
		p.step(100 * time.Millisecond)
	}
}

func (p *process) want(t *testing.T, value int64) {
	t.Helper()
	if p.Memory.Value != value*mib {
		t.Errorf("GOMEMLIMIT is %.1f MiB, want %d", float64(p.Memory.Value)/mib, value)
	}
}

func TestValues(t *testing.T) {
	for name, c := range map[string]struct{ live, outside, untouched, want int64 }{
		"an ordinary program":           {100, 20, 5, 900},
		"C memory":                      {100, 300, 0, 600},
		"half of what is really left":   {95, 800, 0, 150},
		"the least that never thrashes": {100, 950, 0, 129},
		"a live heap past the limit":    {950, 0, 0, 900},
		"a ballast":                     {800, 0, 700, 1600},
		"a ballast beside a neighbour":  {800, 200, 700, 1400},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProcess(c.live)
			p.run(1)
			p.Use.Outside, p.Use.Untouched = c.outside*mib, c.untouched*mib
			p.step(time.Millisecond)
			p.want(t, c.want)
		})
	}
}

func TestItComesBackSlowlyAndToThePlansValue(t *testing.T) {
	p := newProcess(100)
	for i := int64(0); i < 60; i++ { // a child that runs every other second
		p.Use.Outside = (1 - i%2) * 300 * mib
		p.run(1)
	}
	p.want(t, 600)
	p.Use.Outside = 15 * mib
	p.run(11)
	if p.want(t, 900); p.changes != 2 || p.wants.Memory.Note != "" {
		t.Errorf("%d changes, and it ends as %+v", p.changes, p.wants.Memory)
	}
}

func TestABufferThatIsBeingFilledMovesNothing(t *testing.T) {
	p := newProcess(200)
	p.run(1)
	p.Use.Untouched = 150 * mib
	p.step(500 * time.Millisecond)
	p.want(t, 900)
	p.run(3)
	p.want(t, 1050)
	p.Use.Untouched = 0
	p.step(time.Millisecond)
	p.want(t, 900)
}

func TestGarbageIsReleasedOnlyWhereNoCollectionWillCome(t *testing.T) {
	for rate, want := range map[uint64]int{0: 1, 100 * mib: 0} {
		p := newProcess(200)
		p.Heap.Mapped = 400 * mib
		for i := int64(0); i < 50; i++ {
			p.Heap.Allocated += rate / 10
			p.Use.Outside = min(i/10, 1) * 600 * mib
			p.step(100 * time.Millisecond)
		}
		if p.releases != want {
			t.Errorf("at %d bytes a second: %d releases", rate, p.releases)
		}
	}
}

// Each would take more than half of the limit, and sees the other's heap as outside memory.
func TestTwoProcessesSettle(t *testing.T) {
	for seed := int64(0); seed < 100; seed++ {
		rng := rand.New(rand.NewSource(seed))
		first := 150 + rng.Int63n(300)
		pair := [2]*process{newProcess(first), newProcess(500 + rng.Int63n(250) - first)}
		const steps = 6000
		for i := 0; i < steps; i++ {
			if i == steps/2 {
				pair[0].changes, pair[1].changes = 0, 0
			}
			for j, p := range pair {
				p.Use.Outside = pair[1-j].Heap.Mapped
			}
			for _, p := range pair {
				p.step(20 * time.Millisecond)
				// The scavenger keeps the heap a little under the limit.
				most := min(p.Memory.Value-rng.Int63n(p.Memory.Value/20), 2*p.Heap.Live+p.Heap.Overhead)
				p.Heap.Mapped = min(p.Heap.Mapped+10*mib, most)
			}
		}
		total := pair[0].Heap.Mapped + pair[1].Heap.Mapped
		if changes := pair[0].changes + pair[1].changes; changes > 1 || total > 950*mib || total < 800*mib {
			t.Errorf("seed %d: %d changes in the second minute, and together they hold %d MiB", seed, changes, total/mib)
		}
	}
}

func TestFreedMemoryIsHadAtOnceIfTheCollectorNeedsIt(t *testing.T) {
	p := newProcess(10)
	p.Use.Outside = 700 * mib
	p.run(1)
	p.Use.Outside = 0
	p.run(1)
	p.want(t, 200)
	p.Heap.Live = 150 * mib
	p.step(time.Millisecond)
	p.want(t, 900)
}

func TestAFailedReadKeepsTheValueForAWhile(t *testing.T) {
	p := newProcess(100)
	p.Use.Outside = 300 * mib
	p.run(1)
	p.Use = control.MemoryUse{}
	p.run(4)
	p.want(t, 600)
	p.run(2)
	p.want(t, 900)
}
