package policy

import (
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// procsDefaults describes the GOMAXPROCS that Go may have chosen by itself.
func procsDefaults(g goruntime.Go, r *limits.Reading) owner.Defaults {
	if !g.Toolchain.CanReadCPULimit() {
		return owner.FixedDefault(int64(g.NumCPU))
	}
	return owner.Defaults{
		Now: int64(g.Procs(r.Cgroup.Leaf, r.CPUs)), AtStart: int64(g.NumCPU),
		Min: int64(min(2, r.CPUs)), Max: int64(max(g.NumCPU, r.CPUs)),
		Updates: g.Updates, Hidden: g.ReadsQuota && (r.Moved || r.Cgroup.Unread.Has(0)),
	}
}

// Ceiling is the highest GOMAXPROCS that may be set, and why. The zero value means that
// there is no ceiling.
type Ceiling Wanted

// ProcsCeiling returns the ceiling. highest is the highest GOMAXPROCS seen so far, and
// noGrow is the most that FITPROCS_GROW=off allows, or 0.
func ProcsCeiling(g goruntime.Go, s *settings.Settings, highest, noGrow int64) Ceiling {
	var c Ceiling
	if !g.Toolchain.GrowsSafely() {
		// The value that the process started with counts too. It may have changed before
		// fitprocs first looked, but it can be worked out.
		atStart := int64(g.NumCPU)
		if s.GOMAXPROCS.Set {
			atStart = min(atStart, s.GOMAXPROCS.Value)
		}
		c = Ceiling{max(highest, atStart), "not raised above its highest value so far, because that can crash Go releases before 1.23.12 and 1.24.6; build with a newer Go"}
	}
	if noGrow > 0 && (c.Value == 0 || noGrow < c.Value) {
		c = Ceiling{noGrow, "not raised, because FITPROCS_GROW is off"}
	}
	return c
}

// Limit returns procs, or the ceiling if that is lower.
func (c Ceiling) Limit(procs int) int {
	if c.Value > 0 {
		return min(procs, int(c.Value))
	}
	return procs
}

// procsPin returns the GOMAXPROCS to hold when there is no limit, or 0. The choice would
// go back to Go, but Go can get it wrong: it keeps reading the cgroup that the process
// started in, and before 1.25 it misses a changed cpuset. It could also go above the
// ceiling.
func (p *Plan) procsPin() int64 {
	g, r := p.Go, &p.Reading
	goWouldBeWrong := r.Moved && g.ReadsQuota || !g.Toolchain.CanReadCPULimit() && r.CPUs != g.NumCPU
	most := max(r.CPUs, g.NumCPU)
	if goWouldBeWrong || p.Ceiling.Limit(most) < most {
		return int64(Bound(&p.Settings, r.CPUs))
	}
	return 0
}
