//go:build linux

package library

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/e2e/library/probe"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

var soakTime = flag.Duration("soak", 4*time.Second, "how long TestSoak runs")

// The runtime adds a thread whenever all of its threads are blocked, and keeps it, so
// some growth is normal. A leak in every poll or change would far exceed these margins.
const (
	threadMargin = 4
	heapMargin   = 128 << 10
)

func TestSoak(t *testing.T) {
	testenv.Slow(t)
	needTwoCPUs(t)
	fx := newFixture(t, 0, 1)
	other := testenv.NewCgroup(t, 0.75)
	testenv.Tool(t, "gcc") // for the race detector, which makes the probe fail at its exit
	raced := program(t, "bare", "-race", "CGO_ENABLED=1")
	fx.process = attach(t, command(fx.leaf, raced, "FITPROCS_INTERVAL=10ms", "FITPROCS_MAX=4"))
	fx.do(`start {"Mode": "adaptive", "HeapBudgetRatio": 0.25, "MemoryLimit": 268435456}`)

	random := rand.New(rand.NewPCG(3, 4))
	changes := 0
	churn := func(d time.Duration) probe.State {
		for end := time.Now().Add(d); time.Now().Before(end); changes++ {
			fx.do(fmt.Sprint("load ", random.IntN(4)))
			if random.IntN(5) == 0 {
				other.Add(t, fx.pid())
			} else {
				fx.leaf.SetQuota(t, []float64{0, 0.2, 0.5, 1, 1.5}[random.IntN(5)])
				fx.leaf.Add(t, fx.pid())
			}
			time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		}
		fx.do("load 0")
		fx.leaf.SetQuota(t, 1)
		fx.leaf.Add(t, fx.pid())
		fx.wantFitted(1)
		return fx.atRest()
	}
	first := churn(*soakTime / 4)
	last := churn(*soakTime * 3 / 4)

	t.Logf("%d changes of limit, %d adaptive steps and %d changes of GOGC; from the first quarter to the end: live heap %d to %d bytes, threads %d to %d, descriptors %d to %d, goroutines %d to %d",
		changes, last.Status.Adaptive.Changes, last.Status.GOGC.Changes, first.LiveHeap, last.LiveHeap, first.Threads, last.Threads,
		first.Descriptors, last.Descriptors, first.Goroutines, last.Goroutines)
	if last.LiveHeap > first.LiveHeap+heapMargin || last.Threads > first.Threads+threadMargin ||
		last.Descriptors > first.Descriptors || last.Goroutines > first.Goroutines {
		t.Error("the heap, threads, descriptors or goroutines grew, which suggests a leak")
	}
	if *soakTime >= time.Minute && (last.Status.Adaptive.Changes == 0 || last.Status.GOGC.Changes == 0) {
		t.Error("the load never made both controllers act")
	}
	if strings.Contains(fx.log(), "DATA RACE") {
		t.Error("the race detector found a race")
	}
}

// atRest returns the lowest counts of several readings, because a poll that is under way
// holds a goroutine and a descriptor.
func (p *process) atRest() probe.State {
	least := p.do("collect")
	for range 10 {
		time.Sleep(3 * time.Millisecond)
		s := p.do("state")
		least.Goroutines, least.Descriptors = min(least.Goroutines, s.Goroutines), min(least.Descriptors, s.Descriptors)
	}
	return least
}
