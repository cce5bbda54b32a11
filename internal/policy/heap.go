package policy

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/internal/control/heap"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// GOGCDefaults describes the GOGC that Go chooses by itself.
var GOGCDefaults = owner.Defaults{
	Now: heap.Default, AtStart: heap.Default, Min: heap.Default, Max: heap.Default, Fixed: true, OursAreDistinctive: true,
}

// HeapBudget returns the size in bytes to which the heap may grow between garbage
// collections, given the current GOMEMLIMIT. It is 0 wherever a larger heap would not be
// safe.
func HeapBudget(s *settings.Settings, r *limits.Reading, gomemlimit int64) Wanted {
	// The budget shrinks in proportion when other processes take memory. Above half the
	// limit, that would not free enough for them.
	most := min(gomemlimit, r.Memory.Bytes/2)
	switch b := s.HeapBudget; {
	case b == settings.HeapBudget{}:
		return Wanted{Reason: "the heap budget is off; " + settings.HeapBudgetVariable + " turns it on"}
	case !s.Mode.Polls():
		return Wanted{Reason: "a heap budget needs a mode that follows the limits, such as follow or adaptive"}
	case r.Memory.State != limits.Limited:
		return Wanted{Reason: "a heap budget needs a memory limit"}
	case r.MemoryFailed():
		return Wanted{Reason: "a heap budget is not safe while a file that may hold a lower memory limit cannot be read"}
	case r.MemoryIsShared:
		return Wanted{Reason: "the memory limit is shared with processes that fitprocs cannot see; to use a heap budget, give this process's share in " + settings.MemoryLimitVariable}
	case gomemlimit > r.Memory.Bytes:
		return Wanted{Reason: "a heap budget needs a GOMEMLIMIT within the memory limit"}
	case b.Bytes > 0:
		return Wanted{min(b.Bytes, most), "a heap budget of " + quantity.FormatBytes(min(b.Bytes, most))}
	default:
		// The reserve is for other processes, so the ratio applies to the rest.
		limit := r.Memory.Bytes
		if s.MemoryReserve < limit {
			limit -= s.MemoryReserve
		}
		bytes := min(int64(b.Ratio*float64(limit)), most)
		return Wanted{bytes, fmt.Sprintf("a heap budget of %s, %s%% of %s", quantity.FormatBytes(bytes), quantity.FormatNumber(math.Round(1000*float64(bytes)/float64(max(limit, 1)))/10), quantity.FormatBytes(limit))}
	}
}
