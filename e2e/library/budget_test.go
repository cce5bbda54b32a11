//go:build linux

package library

import (
	"testing"

	"github.com/fitprocs/fitprocs/e2e/library/probe"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// Each story runs under auto first, to show that the memory suffices without a
// budget. A probe that is killed does not answer its next command.
func TestTheHeapBudgetCausesNoOOMKill(t *testing.T) {
	needTwoCPUs(t)
	testenv.Docker(t)
	image := testenv.Image(t, program(t, "fitted"), program(t, "budgeted"))
	halve := func(c container) { docker(c.t, "update", "--memory=256m", "--memory-swap=256m", c.name) }
	neighbour := func(c container) { c.do("neighbour 256") }
	for _, story := range []struct {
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
		for _, name := range []string{"fitted", "budgeted"} {
			parallel(t, story.name+"/"+name, func(t *testing.T) {
				c := runContainer(t, image, "--cpus=1 --memory=512m --memory-swap=512m --env=FITPROCS_INTERVAL=1s", "/"+name)
				c.do(story.live)
				c.do("pointers 4") // so that collections are dear
				c.do("load 2")
				if name == "budgeted" {
					c.eventually("the heap may grow to most of its budget", func(s probe.State) bool { return s.HeapGoal > 90<<20 })
				}
				c.do("cycles 3")
				story.happens(c)
				c.do("cycles 3")
				c.do("neighbour-lives")
				c.eventually("the heap has given way", func(s probe.State) bool { return s.HeapGoal <= story.mostMiB<<20 })
			})
		}
	}
}
