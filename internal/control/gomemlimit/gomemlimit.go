// Package gomemlimit is the controller that moves GOMEMLIMIT with the memory that is
// really in use, so that all that is held stops near the plan's share of the limit.
//
// Go counts only its own memory, touched or not. So the value goes down by what is held
// outside Go's heap, and up by the heap that was never touched. It goes down at once and
// comes back slowly, and it moves only by a margin. That is why two processes under one
// limit settle, where each would otherwise take whatever the other had just given up.
package gomemlimit

import (
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

const (
	// Outside memory counts at its highest for one to two of outsideSpan.
	// If the collector needs the room, it is had at once when one part in freedParts of the
	// limit has been freed.
	outsideSpan, freedParts = 5 * time.Second, 20
	// Untouched heap is usually about to be filled. Unless the collector needs the room at
	// once, it counts only when it has lasted for one to two of untouchedSpan.
	untouchedSpan = time.Second

	// The two counts differ a little in every program. The value leaves the plan's only for
	// a difference of one part in noiseParts of the limit, and at least minNoise. It
	// returns at half of that.
	noiseParts, minNoise = 25, 4 << 20
	// Once it has left, it falls by one part in stepParts of itself, or not at all: setting
	// it again and again can stall allocation. To rise it needs one part in riseParts,
	// unless the collector is short of room.
	stepParts, riseParts = 32, 12

	// However much is held outside, the heap may grow by one part in garbageParts of its
	// live size, plus minGarbage. With less, the collector would thrash.
	garbageParts, minGarbage = 5, 4 << 20

	// The rate of allocation is measured over at least rateSpan. Below idleRate bytes a
	// second, the next collection may be far off.
	rateSpan, idleRate = 50 * time.Millisecond, 1 << 20
)

const (
	loweredNote = "lowered by the memory that is held outside Go's heap"
	raisedNote  = "raised by the part of Go's heap that was never touched, and so takes no memory"
)

// Controller holds the state that is kept between samples. The zero value is ready.
type Controller struct {
	planned, value int64
	use            control.MemoryUse
	useUntil       time.Duration

	outside, untouched, usualLive control.Recent
	lives                         [3]int64 // the latest first
	cycles                        uint64

	rate      float64 // bytes allocated a second
	allocated uint64
	ratedAt   time.Duration
	busyAt    time.Duration // when the rate was last above idleRate
}

// Step implements [control.Controller].
func (c *Controller) Step(s *control.Sample, w *control.Wants) time.Duration {
	// A read can fail for a moment, as when descriptors run out. The last one then serves.
	if s.Use.IsKnown {
		c.use, c.useUntil = s.Use, s.Now+outsideSpan
	}
	if !s.Plan.FollowsMemoryUse || !s.Memory.IsOurs || s.Now >= c.useUntil {
		*c = Controller{}
		return control.Never
	}
	if planned := s.Plan.Memory.Value; planned != c.planned {
		live := s.Heap.Live
		c.planned, c.value, c.lives = planned, planned, [...]int64{live, live, live}
	}
	c.updateRate(s)

	before := c.value
	target, least := c.target(s)
	c.moveTo(target, least, s.Plan.Reading.Memory.Bytes)
	w.Memory.Value, w.TickAfterGC = c.value, true
	if c.value < c.planned {
		w.Memory.Note = loweredNote
	} else if c.value > c.planned {
		w.Memory.Note = raisedNote
	}
	// Go looks at GOMEMLIMIT only when it allocates.
	if c.value < before && c.rate < idleRate && s.Heap.Mapped > c.value+c.value/stepParts {
		w.Release = true
	}

	// Filling the untouched heap takes no allocation, and could overflow beside the garbage.
	if c.value > c.planned && c.use.Untouched > c.use.Free && s.Now < c.busyAt+outsideSpan {
		return s.Use.StaleAt - s.Now
	}
	// Look again before the program could have allocated half of what is free.
	untilHalfFull := min(float64(c.use.Free)/2/max(c.rate, 1), control.MaxUseWait.Seconds())
	return max(time.Duration(untilHalfFull*float64(time.Second)), s.Use.StaleAt-s.Now)
}

// target returns the GOMEMLIMIT that fits the present use, and the least that leaves
// the collector room.
func (c *Controller) target(s *control.Sample) (target, least int64) {
	h := s.Heap
	limit := s.Plan.Reading.Memory.Bytes
	_, outside := c.outside.Add(s.Now, outsideSpan, c.use.Outside)
	untouched, _ := c.untouched.Add(s.Now, untouchedSpan, c.use.Untouched)
	if wouldTake(s) > c.planned-outside+untouched { // waiting would cost collections
		untouched = c.use.Untouched
		if outside-c.use.Outside > limit/freedParts {
			c.outside, outside = control.Recent{}, c.use.Outside
		}
	}
	// Where the others alone come near the plan's share, half of the room that is really
	// left is still better than the bare minimum.
	usual, _ := c.usualLive.Add(s.Now, outsideSpan, h.Live)
	halfway := (usual + h.Overhead + limit - outside + untouched) / 2
	live := c.trueLive(h)
	least = live + h.Overhead + live/garbageParts + minGarbage
	return min(max(c.planned-outside+untouched, halfway, least), c.planned+untouched), least
}

// trueLive returns the least live heap of the last few collections. Each also counts what
// was allocated while it ran, and following that would never settle.
func (c *Controller) trueLive(h goruntime.Heap) int64 {
	if h.Cycles != c.cycles {
		copy(c.lives[1:], c.lives[:])
		c.cycles = h.Cycles
	}
	c.lives[0] = h.Live
	return slices.Min(c.lives[:])
}

// wouldTake returns the GOMEMLIMIT that Go needs to collect no sooner than without one.
func wouldTake(s *control.Sample) int64 {
	gogc := int64(goruntime.DefaultGOGC)
	if s.GOGC.State.IsSetByUser() {
		gogc = s.GOGC.Value
	}
	if gogc < 0 {
		return goruntime.NoMemoryLimit
	}
	goal := s.Heap.GoalAt(gogc)
	return goal + goal/stepParts + s.Heap.Overhead // the runtime aims about 3% below the limit
}

func (c *Controller) moveTo(target, least, limit int64) {
	noise, step := max(limit/noiseParts, minNoise), c.value/stepParts
	if target > c.value && least < c.value {
		step = c.value / riseParts
	}
	switch difference := control.Distance(target, c.planned); {
	case difference < noise/2:
		c.value = c.planned
	case c.value == c.planned && difference < noise:
	case control.Distance(target, c.value) > step:
		c.value = target
	}
}

func (c *Controller) updateRate(s *control.Sample) {
	if span := s.Now - c.ratedAt; span >= rateSpan {
		c.rate = float64(s.Heap.Allocated-c.allocated) / span.Seconds()
		c.allocated, c.ratedAt = s.Heap.Allocated, s.Now
	}
	if c.rate > idleRate {
		c.busyAt = s.Now
	}
}
