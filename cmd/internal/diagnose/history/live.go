package history

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// GoalShowsLive reports whether GOGC alone set the heap's goal in a step, so that the live
// heap follows from it. That fails near GOMEMLIMIT, and while a heap budget moves GOGC.
func (r *Replica) GoalShowsLive(step int) bool {
	gogc := r.At(GOGC, step)
	return gogc >= 0 && !IsOff(gogc) && !r.IsAtGOMEMLIMIT(step) && math.IsNaN(r.At(HeapBudget, step))
}

// IsOff reports whether a GOGC stands for off, which client_golang exports as an unsigned -1.
func IsOff(gogc float64) bool { return gogc < 0 || gogc > math.MaxInt32 }

// IsAtGOMEMLIMIT reports whether GOMEMLIMIT may have set the heap's goal in a step.
func (r *Replica) IsAtGOMEMLIMIT(step int) bool {
	limit := r.At(GOMEMLIMIT, step)
	return r.At(HeapGoal, step) >= 0.8*limit || r.At(Held, step) >= 0.95*limit
}

func (r *Replica) needsInference() bool {
	goals := r.Series[HeapGoal]
	for step := goals.First; step < goals.End(); step++ {
		if r.At(HeapGoal, step) > 0 && r.At(HeapLow, step) > 0 && math.IsNaN(r.At(Live, step)) && !r.GoalShowsLive(step) {
			return true
		}
	}
	return false
}

// inferredLiveQuery takes what each collection freed from the size at which it ran. What was
// allocated and is no longer in the heap has been freed. Unlike the heap's low points, this
// shows a peak of the live heap that lasts only for minutes.
const inferredLiveQuery = `max by ($by) (max_over_time(go_memstats_next_gc_bytes{$match}[$span])
  - (increase(go_memstats_alloc_bytes_total{$match}[$span]) - delta(go_memstats_heap_alloc_bytes{$match}[$span]))
  / (increase(go_gc_duration_seconds_count{$match}[$span]) > 0)
  unless resets(go_gc_duration_seconds_count{$match}[$span]) > 0)`

// inferenceTasks asks at a fine grain, and keeps only a value for each step.
func (r *reader) inferenceTasks(pods map[string]bool) []task {
	if !r.canAsk(inferredLiveQuery) {
		return nil
	}
	// The spans overlap by half, so that each collection is in two.
	fine := Grid{End: r.End, Step: max(r.window/2, time.Second).Truncate(time.Second)}
	fine.Steps = int(r.End.Sub(r.grid.Start()) / fine.Step)
	query := strings.ReplaceAll(inferredLiveQuery, "$span", model.Duration(2*fine.Step+r.programScrape).String())
	return r.inBatches(&program, func(pod string) bool { return pods[pod] }, func(matchers []string, label string, batch []string) task {
		return func(ctx context.Context) error {
			found := map[*Replica]*Series{}
			err := r.ask(query, matchers, fine.whole().of(label, batch), func(s *model.SampleStream) {
				replica := r.replicaOf(s.Metric)
				if found[replica] == nil {
					found[replica] = &Series{}
				}
				found[replica].merge(fine, s.Values)
			})(ctx)
			r.mu.Lock()
			defer r.mu.Unlock()
			for replica, estimates := range found {
				replica.inferLive(r.grid, fine, estimates)
			}
			return err
		}
	})
}

// inferLive turns fine estimates into the highest live heap in each step.
func (r *Replica) inferLive(g, fine Grid, estimates *Series) {
	var highest, negatedLowest Series
	highest.cover(max(g.stepAt(fine.EndOf(estimates.First)), 0), g.stepAt(fine.EndOf(estimates.End()-1))+1)
	negatedLowest.cover(highest.First, highest.End())
	for i := estimates.First; i < estimates.End(); i++ {
		// A scrape just after a collection finds its garbage not yet freed, which makes one
		// estimate too high. The next one has the same collection, whole.
		live, step := min(estimates.At(i), estimates.At(i+1)), max(g.stepAt(fine.EndOf(i)), 0)
		highest.Raise(step, live)
		negatedLowest.Raise(step, -live)
	}
	r.Series[InferredLive].cover(highest.First, highest.End())
	for step := highest.First; step < highest.End(); step++ {
		// Collections that come before the goal make every estimate too high. The heap's
		// low point shows by how much, since the live heap was no larger then.
		live := highest.At(step)
		if excess := -negatedLowest.At(step) - r.At(HeapLow, step); excess > 0 {
			live -= excess
		}
		r.Series[InferredLive].Raise(step, max(live, 0))
	}
}
