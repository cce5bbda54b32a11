//go:build linux

package library

import (
	"testing"

	"github.com/fitprocs/fitprocs/e2e/library/probe"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// Each scenario also runs with the import auto, to show that there is enough memory
// without a heap budget. If a probe is killed, it fails to answer its next command.
func TestTheHeapBudgetCausesNoOOMKill(t *testing.T) {
	needTwoCPUs(t)
	testenv.Docker(t)
	image := testenv.Image(t, program(t, "auto"), program(t, "adaptive"))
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
		for _, name := range []string{"auto", "adaptive"} {
			parallel(t, scenario.name+"/"+name, func(t *testing.T) {
				c := runContainer(t, image, "--cpus=1 --memory=512m --memory-swap=512m --env=FITPROCS_INTERVAL=1s", "/"+name)
				c.do(scenario.live)
				c.do("pointers 4") // makes garbage collection costly
				c.do("load 2")
				if name == "adaptive" {
					c.eventually("the heap may grow to most of its budget", func(s probe.State) bool { return s.HeapGoal > 90<<20 })
				}
				c.do("cycles 3")
				scenario.happens(c)
				c.do("cycles 3")
				c.do("check-neighbour")
				c.eventually("the heap goal has come down", func(s probe.State) bool { return s.HeapGoal <= scenario.mostMiB<<20 })
			})
		}
	}
}
