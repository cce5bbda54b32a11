package policy

import (
	"fmt"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

const (
	// minGOMEMLIMIT is the smallest GOMEMLIMIT that is ever set. The runtime counts about 5
	// MiB of its own towards the limit, so below this it collects garbage nonstop.
	minGOMEMLIMIT = 8 << 20
	// implausibleMemory is too little for nearly any service. A reserve or ratio that cuts
	// a much larger limit down to less than this is treated as a mistake.
	implausibleMemory = 16 << 20
	// A GOMEMLIMIT under this share of the limit is set, with a warning.
	warnBelowShare = 0.1
)

func (p *Plan) decideMemory() {
	s, limit := &p.Settings, p.Reading.Memory
	p.Memory = Setting{Variable: s.GOMEMLIMIT, Defaults: owner.FixedDefault(goruntime.NoMemoryLimit), Override: s.Override}
	switch limit.State {
	case limits.Limited:
		dropBadMemorySettings(s, limit.Bytes, &p.Problems)
		p.Memory.Wanted = gomemlimit(s, limit.Bytes, &p.Problems)
	case limits.Unknown:
		p.Memory.Reason = "the memory limit could not be read"
	default:
		p.Memory.Reason = "no memory limit is visible"
	}
	p.FollowsMemoryUse = p.Memory.Value > 0 && s.Mode.Polls() && !s.MemoryRatioIsStated && s.MemoryReserve == 0
}

// DefaultMemory returns the GOMEMLIMIT that fits a memory limit under the default
// settings, or 0.
func DefaultMemory(limit int64) int64 {
	s := settings.Defaults()
	return gomemlimit(&s, limit, &settings.Problems{}).Value
}

func share(limit, reserve int64, ratio float64) int64 {
	return int64(float64(min(limit, 1<<62)-reserve) * ratio)
}

// dropBadMemorySettings removes a reserve or ratio that would leave the program too
// little, and reports it like any bad setting.
func dropBadMemorySettings(s *settings.Settings, limit int64, p *settings.Problems) {
	if s.MemoryRatio <= 0 {
		return
	}
	least, defaultRatio := min(implausibleMemory, limit/4), settings.Defaults().MemoryRatio
	if s.MemoryReserve > 0 && share(limit, s.MemoryReserve, max(s.MemoryRatio, defaultRatio)) < least {
		p.Add(settings.MemoryReserveVariable, s.MemoryReserveText,
			fmt.Errorf("want less than the memory limit of %s, so that at least %s is left for Go", quantity.FormatBytes(limit), quantity.FormatBytes(least)))
		s.MemoryReserve = 0
	}
	if share(limit, s.MemoryReserve, s.MemoryRatio) < least {
		p.Add(settings.MemoryRatioVariable, s.MemoryRatioText,
			fmt.Errorf("want a share that leaves Go at least %s of the memory limit of %s", quantity.FormatBytes(least), quantity.FormatBytes(limit)))
		s.MemoryRatio, s.MemoryRatioIsStated = defaultRatio, false
	}
}

func gomemlimit(s *settings.Settings, limit int64, p *settings.Problems) Wanted {
	if s.MemoryRatio <= 0 {
		return Wanted{Reason: "turned off by " + settings.MemoryRatioVariable + " or Config.MemoryRatio"}
	}
	reason := fmt.Sprintf("%s%% of the memory limit of %s", quantity.FormatNumber(s.MemoryRatio*100), quantity.FormatBytes(limit))
	if s.MemoryReserve > 0 {
		reason += " after subtracting a reserve of " + quantity.FormatBytes(s.MemoryReserve)
	}
	bytes := share(limit, s.MemoryReserve, s.MemoryRatio)
	switch {
	case bytes < minGOMEMLIMIT:
		p.Warnf("GOMEMLIMIT is not set: %s is under %s, which would make the garbage collector run nonstop; raise the memory limit", reason, quantity.FormatBytes(minGOMEMLIMIT))
		return Wanted{Reason: "the memory limit is too small for a useful GOMEMLIMIT"}
	case float64(bytes) < warnBelowShare*float64(limit):
		p.Warnf("GOMEMLIMIT is only %s (%s), which may be a mistake; check the values and units of %s and %s",
			quantity.FormatBytes(bytes), reason, settings.MemoryReserveVariable, settings.MemoryRatioVariable)
	}
	return Wanted{bytes, reason}
}
