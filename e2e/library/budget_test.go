//go:build linux

package library

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const mib = 1 << 20

// raiseGOGC gives the probe a live heap that is costly to collect and work that makes
// garbage, and returns once the default budget has added most of a tenth of the limit.
func (p *process) raiseGOGC(limitMiB uint64) {
	p.t.Helper()
	p.do("pointers 4")
	p.do("load 2")
	p.eventually("the heap has been given a good part of its budget", func(s probe.State) bool {
		return s.HeapGoal > 2*s.LiveHeap+limitMiB*mib/30
	})
	p.do("cycles 3")
}

// Each scenario also runs with the import auto, to show that there is enough memory
// without a heap budget. If a probe is killed, it fails to answer its next command.
func TestAStatedHeapBudgetCausesNoOOMKill(t *testing.T) {
	needTwoCPUs(t)
	testenv.Docker(t)
	image := testenv.Image(t, program(t, "auto"))
	halve := func(c container) { docker(c.t, "update", "--memory=256m", "--memory-swap=256m", c.name) }
	neighbour := func(c container) { c.do("neighbour 256") }
	for _, scenario := range []struct {
		name    string
		live    string
		happens func(container)
		mostMiB uint64 // that the heap may then reach
	}{
		{"the live heap grows tenfold", "grow 16", func(c container) { c.do("grow 180") }, 460},
		{"the limit is halved", "grow 6", halve, 64},
		{"a neighbour takes half", "grow 6", neighbour, 70},
		{"a neighbour takes half, and the live heap grows", "grow 6", func(c container) { neighbour(c); c.do("grow 80") }, 220},
	} {
		for _, budget := range []string{"off", "25%"} {
			parallel(t, scenario.name+"/"+budget, func(t *testing.T) {
				c := runContainer(t, image, memoryFlags(512)+" --env=FITPROCS_HEAP_BUDGET="+budget, "/auto")
				c.do(scenario.live)
				c.do("pointers 4") // makes garbage collection costly
				c.do("load 2")
				if budget != "off" {
					c.eventually("the heap may grow to most of its budget", func(s probe.State) bool { return s.HeapGoal > 90*mib })
				}
				c.do("cycles 3")
				scenario.happens(c)
				c.do("cycles 3")
				c.do("check-neighbour")
				c.eventually("the heap goal has come down", func(s probe.State) bool { return s.HeapGoal <= scenario.mostMiB*mib })
			})
		}
	}
}

// memoryFlags are those of a container with one CPU, no swap and the default interval.
func memoryFlags(limitMiB int64) string {
	return fmt.Sprintf("--cpus=1 --memory=%dm --memory-swap=%[1]dm --env=FITPROCS_INTERVAL=1s", limitMiB)
}

func TestTheDefaultHeapBudget(t *testing.T) {
	needTwoCPUs(t)
	testenv.Docker(t)
	image := testenv.Image(t, program(t, "heapbudget"))

	parallel(t, "leaves GOMAXPROCS and GOMEMLIMIT still", func(t *testing.T) {
		c := runContainer(t, image, memoryFlags(512), "/heapbudget")
		c.raiseGOGC(512)
		s := c.do("cycles 20")
		wantProcs(t, s, 1, fitprocs.ByFitprocs)
		if wantMemory(t, s, 512); s.Status.Memory.Changes != 1 || s.Status.Mode != fitprocs.ModeFollow {
			t.Errorf("%+v", s.Status)
		}
	})
	// With the GOGC from before the jump, the heap would grow until it met GOMEMLIMIT.
	parallel(t, "adds at most a tenth when the live heap jumps", func(t *testing.T) {
		const limit, live, program = 1024, 4 + 100, 25
		c := runContainer(t, image, memoryFlags(limit)+" --env=FITPROCS_INTERVAL=1h", "/heapbudget")
		c.raiseGOGC(limit)
		c.do("spin 2")
		c.do("jump 100")
		if peak := c.do("cycles 4").Peak / mib; peak > 2*live+program+limit/10+floatingMiB {
			t.Errorf("the peak is %d MiB", peak)
		}
	})
	parallel(t, "goes back to the kernel while every P is busy", func(t *testing.T) {
		testReleaseWhileBusy(t, runContainer(t, image, memoryFlags(512), "/heapbudget").process)
	})
	// Autoscalers set a memory limit from the peak under the last one, plus a margin.
	parallel(t, "lets a limit that follows the peak settle", func(t *testing.T) {
		testenv.Slow(t)
		limits := []int64{2048}
		for range 8 {
			c := runContainer(t, image, memoryFlags(limits[len(limits)-1]), "/heapbudget")
			c.do("jump 30")
			c.do("pointers 4")
			c.do("load 2")
			limits = append(limits, c.do("cycles 25").Peak*115/100/mib)
			c.wait()
		}
		if slices.Max(limits[3:]) > 240 { // Go's own peak is 90 to 150 MiB, by what floats through a collection
			t.Errorf("the limits, in MiB: %v", limits)
		}
		t.Logf("the limits, in MiB: %v", limits)
	})
}

// floatingMiB allows for what is allocated during a collection, which Go counts as live
// and so doubles, with or without a budget.
const floatingMiB = 40

// testReleaseWhileBusy takes a probe with the default budget under a limit of 512 MiB.
// Going by the runtime's own pace, its memory would take many minutes to go back.
func testReleaseWhileBusy(t *testing.T, p *process) {
	p.raiseGOGC(512)
	p.do("load 0")
	p.do("spin 4")
	before := p.do("state").Resident
	p.do("neighbour 380")
	s := p.eventually("the garbage has gone back", func(s probe.State) bool { return s.Resident < 35*mib })
	p.do("fill 70") // this would not fit if the kernel still counted the garbage
	p.do("check-neighbour")
	t.Logf("resident: %d MiB before, and %d after", before/mib, s.Resident/mib)
}
