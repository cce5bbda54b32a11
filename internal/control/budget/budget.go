// Package budget is the controller of the heap budget: it raises GOGC where spare memory
// saves CPU.
//
// A garbage collection costs about the same however much garbage it finds, so a heap
// that may grow twice as far between them halves their CPU cost. The controller raises
// GOGC until the heap has reached its budget, or that cost is next to nothing (cost.go). It gives
// way where collections free more than Go's heap (finalizers.go).
//
// A budget is an amount and GOGC is a factor, so a jump in the live heap multiplies the
// garbage. The controller therefore runs after each collection, which is when Go learns of
// such a jump too.
package budget

import (
	"math"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/policy"
)

const (
	// GOGC is set to use this share of what is allowed, and rises again when it uses less
	// than raiseBelow of that. The band is narrow because GOGC multiplies any change in the
	// live heap. Once the goal swings by a tenth, Go gives memory back to the kernel on the
	// way down, and requests wait for the page faults on the way up.
	useShare, raiseBelow = 0.98, 0.95
	// A stated budget stays under this share of GOMEMLIMIT and of the memory limit. The
	// default one stops there when mapped files are counted in.
	fullShare = 0.9

	// Go counts what is allocated during a collection as live. This floating garbage varies,
	// so the lowest live heap of the last one or two of liveSpan stands for the usual one.
	liveSpan = time.Second
	// Go starts a collection no sooner than with this share of the heap's room left, so no
	// more of the room than that can float.
	maxFloatingShare = 0.3

	// A program that sets GOGC often puts ours back within putBackWait. Starting afresh
	// each time would cost a release.
	putBackWait = 2 * time.Second

	// Memory is released once one part in releaseParts of the limit is no longer allowed. While
	// some garbage still is, that must also be releaseShare of the budget.
	releaseParts, releaseShare = 100, 0.3

	// A release also gives up the room that Go's own heap needs, and a busy program pays to
	// touch that again. It is worth that if the room is at most refillFactor times the surplus.
	refillFactor = 2

	// The heap starts from Go's own size, and gains one part in growthParts of what is
	// allocated. Memory is slow when first touched, which a short burst would not earn back.
	// And room that is given all at once during a collection, such as a release's, all floats.
	growthParts = 2
)

const unknownUseNote = "not in use, because the memory in use cannot be read"

// Controller holds the state that is kept between samples. The zero value is ready.
type Controller struct {
	cost       cost
	finalizers finalizers
	live       control.Recent
	gogc       int64         // 0 for Go's default
	grownTo    int64         // how large a raised GOGC may have let the heap grow since the last release
	growsFrom  uint64        // the bytes allocated when the heap last started from Go's own size
	oursAt     time.Duration // when GOGC was last ours to set
}

// Step implements [control.Controller].
func (c *Controller) Step(s *control.Sample, w *control.Wants) time.Duration {
	if s.GOGC.IsOurs {
		c.oursAt = s.Now
	} else if left := c.oursAt + putBackWait - s.Now; c.gogc > 0 && left > 0 {
		w.GOGC.Value, w.TickAfterGC = c.gogc, true
		return left
	}
	budget, _ := s.Plan.HeapBudget(s.Values())
	if budget == 0 && c.gogc == 0 {
		*c = Controller{}
		return control.Never
	}
	h := s.Heap
	if c.gogc > 0 {
		// If the live heap has just grown, the goal has grown with it, perhaps past the budget.
		c.grownTo = max(c.grownTo, min(h.GoalAt(c.gogc), h.Mapped-h.Overhead))
	}

	c.cost.update(s)
	useful := c.cost.usefulGarbage(h, c.gogc > 0)
	var allowed int64
	if budget > 0 {
		allowed, w.GOGC.Note = c.allowedGoal(s, w, budget)
	}
	if useful == 0 {
		allowed = 0
	}
	// A GOMEMLIMIT that follows the use makes a program that allocates give back what others need.
	givesBack := useful > 0 && s.Plan.FollowsMemoryUse && s.Memory.IsOurs && s.Plan.Settings.HeapBudget.Default
	if c.mustRelease(s, allowed, budget, givesBack) {
		w.Release, allowed = true, 0
	}
	if allowed == 0 {
		c.growsFrom = h.Allocated
	}
	earned := h.GoalAt(goruntime.DefaultGOGC) + int64(h.Allocated-c.growsFrom)/growthParts
	c.choose(h.GOGCFor(min(allowed, earned, h.Live+useful)))
	w.GOGC.Value, w.TickAfterGC = c.gogc, true

	if c.gogc == 0 {
		return control.Never // the collections that would make it useful bring their own ticks
	}
	return s.Use.StaleAt - s.Now
}

// allowedGoal returns the highest heap goal that the budget allows now, or 0 and why.
func (c *Controller) allowedGoal(s *control.Sample, w *control.Wants, budget int64) (int64, string) {
	if !s.Use.IsKnown {
		return 0, unknownUseNote
	}
	h, use, limit := s.Heap, s.Use, s.Plan.Reading.Memory.Bytes
	nativeGarbage, note := c.finalizers.check(s, budget, c.gogc > 0)
	if note != "" {
		return 0, note
	}
	gomemlimit := s.Memory.Value
	if s.Memory.IsOurs && w.Memory.Value > 0 {
		gomemlimit = w.Memory.Value
	}
	if !s.Plan.Settings.HeapBudget.Default {
		// It shrinks in proportion to how much of the memory limit others have taken.
		left := float64(max(limit-use.Outside, 0)) / float64(limit)
		return int64(min(float64(budget)*left, fullShare*float64(min(gomemlimit, limit)))), ""
	}

	taken := use.Outside + use.MappedFiles
	added := budget - int64(policy.DefaultBudgetShare*float64(taken)) - nativeGarbage
	fits := min(gomemlimit, int64(fullShare*float64(limit))-taken+use.Untouched) - h.Overhead
	if h.Cycles > 0 {
		h.Live, _ = c.live.Add(s.Now, liveSpan, h.Live)
	}
	own := h.GoalAt(goruntime.DefaultGOGC)
	return max(min(own+c.lessFloating(s, added, own-h.Live), fits), 0), ""
}

// lessFloating returns how far the goal may rise if the heap is to grow by added. More room
// makes more garbage float, and Go's own goal then counts that twice.
func (c *Controller) lessFloating(s *control.Sample, added, ownRoom int64) int64 {
	procs := s.Procs.Value
	if s.Adapts() { // the goal must not swing with each change
		procs = int64(s.Plan.Adaptive.Narrowest())
	}
	share := min(c.cost.floatingGarbage(procs)/float64(max(ownRoom+added, 1)), maxFloatingShare)
	return int64(float64(added) * (1 - share) / (1 + share))
}

// choose keeps GOGC just under the most that it may be.
func (c *Controller) choose(most float64) {
	const base = goruntime.DefaultGOGC
	current, rise := float64(c.gogc), useShare*(most-base)
	if current > most || current-base < raiseBelow*rise {
		c.gogc = distinctive(rise)
	}
}

// mustRelease reports whether the heap holds memory that only a raised GOGC let it take,
// and that it may no longer have. What the program took for its own needs is left to Go.
func (c *Controller) mustRelease(s *control.Sample, allowed, budget int64, givesBack bool) bool {
	own := s.Heap.GoalAt(goruntime.DefaultGOGC)
	surplus := c.grownTo - max(own, allowed)
	must := surplus > s.Plan.Reading.Memory.Bytes/releaseParts &&
		(allowed <= own || float64(surplus) > releaseShare*float64(budget)) &&
		(!givesBack || own-s.Heap.Live <= refillFactor*surplus)
	if must || c.gogc == 0 && c.grownTo <= own {
		c.grownTo = 0
	}
	return must
}

// distinctive returns a GOGC that is at most rise above Go's default, or 0 if that is not
// worth having. People choose round numbers, so it is never a multiple of 5. It is one
// of a few steps, so that package owner can remember all that were set.
func distinctive(rise float64) int64 {
	const minRise, maxRise, stepsToDouble = 5, 1e6, 24
	if rise < minRise {
		return 0
	}
	steps := math.Floor(stepsToDouble * math.Log2(min(rise, maxRise)))
	gogc := goruntime.DefaultGOGC + int64(math.Exp2(steps/stepsToDouble))
	if gogc%5 == 0 {
		gogc--
	}
	return gogc
}
