package outrun

import (
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/control/controltest"
)

const mib = controltest.MiB

// collect simulates collections 40 ms apart, and returns the GOMAXPROCS wanted after them.
func collect(c *Controller, s *control.Sample, length time.Duration, collectorShare float64) int64 {
	const cycle = 40 * time.Millisecond
	var w control.Wants
	for collector := time.Duration(collectorShare * float64(cycle)); length > 0; length -= cycle {
		s.Heap.Cycles++
		s.Heap.Allocated += 10 * mib
		s.Heap.CollectorCPU += collector
		s.Heap.ProgramCPU += cycle - collector
		w, _ = controltest.Step(c, s, cycle)
	}
	return w.Procs.Value
}

func TestTheSecondPComesBeforeGoStopsTheHelpAndGoesAfterwards(t *testing.T) {
	c, s := new(Controller), controltest.NewSample(256*mib)
	for i, step := range []struct {
		length time.Duration
		share  float64
		want   int64
	}{
		{time.Minute, 0.45, 1},
		{time.Second, 0.75, 2}, // Go's limiter would take two seconds
		{time.Minute, 0.75, 2},
		{5 * time.Second, 0.1, 2},
		{10 * time.Second, 0.1, 1},
	} {
		if got := collect(c, s, step.length, step.share); got != step.want {
			t.Errorf("step %d: GOMAXPROCS=%d", i, got)
		}
	}
}

func TestItStaysAtOne(t *testing.T) {
	for name, s := range map[string]*control.Sample{
		"with room to spare":   controltest.NewSample(4096 * mib),
		"under a maximum of 1": controltest.NewSample(256*mib, "FITPROCS_MAX=1"),
	} {
		if got := collect(new(Controller), s, time.Minute, 0.75); got != 1 {
			t.Errorf("%s: GOMAXPROCS=%d", name, got)
		}
	}
}

func TestFilesThatAreLeftToFinalizersGetTheSecondP(t *testing.T) {
	for _, c := range []struct{ finalizers, open, want int64 }{
		{1000, 512, 2}, {1000, 64, 1}, {1, 2048, 1},
		{-1, 4096, 2}, {-1, 512, 1}, // a Go release that does not count them
	} {
		controller, s := new(Controller), controltest.NewSample(256*mib)
		collect(controller, s, time.Second, 0.1)
		s.Heap.Finalizers, s.Use.Descriptors, s.Use.MaxDescriptors = c.finalizers, c.open, 4095
		if got := collect(controller, s, time.Second, 0.1); got != c.want {
			t.Errorf("%+v: GOMAXPROCS=%d", c, got)
		}
	}
}
