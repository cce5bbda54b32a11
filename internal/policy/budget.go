package policy

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// DefaultBudgetShare is the share of the memory limit that the default heap budget may
// add in garbage. It is what GOMEMLIMIT leaves, so a program whose own peak fits under
// GOMEMLIMIT is safe however fast it gets there.
const DefaultBudgetShare = 0.1

// HeapBudget returns the heap budget in bytes, or 0 and the reason why there is none. A
// stated budget is a size for the whole heap. The default one is the most garbage that
// may be added, before anything else that needs the memory has been subtracted.
func (p *Plan) HeapBudget(v Values) (bytes int64, whyNot string) {
	s, r, gomemlimit := &p.Settings, &p.Reading, v.Memory.Value
	if !v.Memory.State.IsSetByUser() && p.Memory.Value > 0 {
		gomemlimit = p.Memory.Value
	}
	// A stated budget shrinks in proportion when other processes take memory. Above half
	// the limit, that would not free enough for them.
	most := min(gomemlimit, r.Memory.Bytes/2)
	switch b := s.HeapBudget; {
	case b == settings.HeapBudget{}:
		return 0, "the heap budget is off; " + settings.HeapBudgetVariable + " turns it on"
	case !s.Mode.Polls():
		return 0, "a heap budget needs a mode that follows the limits, such as follow or adaptive"
	case r.Memory.State != limits.Limited:
		return 0, "a heap budget needs a memory limit"
	case r.MemoryFailed():
		return 0, "a heap budget is not safe while a file that may hold a lower memory limit cannot be read"
	case r.MemoryIsShared:
		return 0, "the memory limit is shared with processes that fitprocs cannot see; to use a heap budget, give this process's share in " + settings.MemoryLimitVariable
	case gomemlimit > r.Memory.Bytes:
		return 0, "a heap budget needs a GOMEMLIMIT within the memory limit"
	case v.GOGC.State == owner.Environment:
		return 0, "the heap budget is not used, because GOGC is set by the environment"
	case v.GOGC.State.IsSetByUser():
		return 0, "the heap budget is not used, because GOGC is set by the program"
	case b.Bytes > 0:
		return min(b.Bytes, most), ""
	case b.Ratio > 0:
		return min(int64(b.Ratio*float64(p.unreservedMemory())), most), ""
	}
	return int64(DefaultBudgetShare * float64(p.unreservedMemory())), ""
}

// DescribeHeapBudget returns [Plan.HeapBudget] with a reason in every case.
func (p *Plan) DescribeHeapBudget(v Values) Wanted {
	bytes, reason := p.HeapBudget(v)
	if reason != "" {
		return Wanted{Reason: reason}
	}
	size, limit := quantity.FormatBytes(bytes), p.unreservedMemory()
	percent := quantity.FormatNumber(math.Round(1000*float64(bytes)/float64(max(limit, 1))) / 10)
	switch b := p.Settings.HeapBudget; {
	case b.Bytes > 0:
		reason = "a heap budget of " + size
	case b.Ratio > 0:
		reason = fmt.Sprintf("a heap budget of %s, %s%% of %s", size, percent, quantity.FormatBytes(limit))
	default:
		reason = fmt.Sprintf("a heap budget of up to %s more garbage, %s%% of %s", size, percent, quantity.FormatBytes(limit))
	}
	return Wanted{bytes, reason}
}

// unreservedMemory returns the memory limit, less what is left to other processes.
func (p *Plan) unreservedMemory() int64 {
	limit := p.Reading.Memory.Bytes
	if p.Settings.MemoryReserve < limit {
		limit -= p.Settings.MemoryReserve
	}
	return limit
}
