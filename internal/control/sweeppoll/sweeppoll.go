// Package sweeppoll is the controller that keeps a server with one P answering while its
// heap is swept. It decides after which collections package netpoll runs.
package sweeppoll

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
)

// Controller holds the state that is kept between samples. The zero value is ready.
type Controller struct {
	cycles uint64
}

// Step implements [control.Controller].
func (c *Controller) Step(s *control.Sample, w *control.Wants) time.Duration {
	hasCollected := s.Heap.Cycles != c.cycles
	c.cycles = s.Heap.Cycles
	switch {
	case !s.MayPollNetwork():
	case s.Sockets.AreOpen:
		w.TickAfterGC, w.PollNetwork = true, hasCollected && s.Procs.Value == 1
	case s.Now < s.Sockets.StaleAt:
		return s.Sockets.StaleAt - s.Now
	default:
		w.TickAfterGC = true // the next collection will look for sockets again
	}
	return control.Never
}
