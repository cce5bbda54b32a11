package policy

import (
	"fmt"

	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

const (
	// leastMemory is the smallest GOMEMLIMIT that is ever set. The runtime counts
	// about 5 MiB of its own towards the limit, so below this it collects without pause.
	leastMemory = 8 << 20
	// crumbs is too little for nearly any service. Settings that cut a larger limit
	// down to it are taken for a mistake.
	crumbs = 16 << 20
	// A GOMEMLIMIT under this share of the limit is set, with a warning.
	doubtfulShare = 0.1
)

// Memory returns GOMEMLIMIT under a limit. A reserve or a ratio that would
// cripple the program is ignored, as any bad setting is.
func Memory(s settings.Settings, limit int64, p *settings.Problems) Wanted {
	if s.MemoryRatio <= 0 {
		return Wanted{Reason: "the memory ratio is off"}
	}
	share := func() int64 { return int64(float64(min(limit, 1<<62)-s.MemoryReserve) * s.MemoryRatio) }
	least := min(crumbs, limit/4)
	withDefaultRatio := int64(float64(min(limit, 1<<62)-s.MemoryReserve) * settings.Defaults().MemoryRatio)
	if s.MemoryReserve > 0 && share() < least && withDefaultRatio < least {
		p.Add(settings.MemoryReserveVariable, s.MemoryReserveText,
			fmt.Errorf("want less than the memory limit of %s, by enough to leave Go %s", quantity.FormatBytes(limit), quantity.FormatBytes(least)))
		s.MemoryReserve = 0
	}
	if share() < least {
		p.Add(settings.MemoryRatioVariable, s.MemoryRatioText,
			fmt.Errorf("want a share that leaves Go at least %s of the memory limit of %s", quantity.FormatBytes(least), quantity.FormatBytes(limit)))
		s.MemoryRatio = settings.Defaults().MemoryRatio
	}

	reason := fmt.Sprintf("%s%% of the limit of %s", quantity.FormatNumber(s.MemoryRatio*100), quantity.FormatBytes(limit))
	if s.MemoryReserve > 0 {
		reason += " less a reserve of " + quantity.FormatBytes(s.MemoryReserve)
	}
	switch bytes := share(); {
	case bytes < leastMemory:
		p.Warnf("GOMEMLIMIT is not set: %s is under %s, which would have the garbage collector run without pause", reason, quantity.FormatBytes(leastMemory))
		return Wanted{Reason: "the memory limit leaves too little to set"}
	case float64(bytes) < doubtfulShare*float64(limit):
		p.Warnf("GOMEMLIMIT is only %s, as %s; check %s and %s, and their units",
			quantity.FormatBytes(bytes), reason, settings.MemoryReserveVariable, settings.MemoryRatioVariable)
	}
	return Wanted{share(), reason}
}
