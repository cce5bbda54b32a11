package policy

import (
	"github.com/fitprocs/fitprocs/internal/gorules"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// MemoryDefaults describes the GOMEMLIMIT that Go chooses by itself.
var MemoryDefaults = owner.FixedDefault(gorules.NoMemoryLimit)

// ProcsDefaults describes the GOMAXPROCS that Go may have chosen by itself.
func ProcsDefaults(g gorules.Go, r *limits.Reading) owner.Defaults {
	if !g.Toolchain.Recounts() {
		return owner.FixedDefault(int64(g.NumCPU))
	}
	return owner.Defaults{
		Now: int64(g.Procs(r.Cgroup.Leaf, r.CPUs)), AtStart: int64(g.NumCPU),
		Min: int64(min(2, r.CPUs)), Max: int64(max(g.NumCPU, r.CPUs)),
		Updates: g.Updates, Hidden: g.ReadsQuota && (r.Moved || r.Cgroup.Unread.Has(0)),
	}
}

// Ceiling is the highest GOMAXPROCS that may be set, and why. The zero value is none.
type Ceiling Wanted

// ProcsCeiling returns the ceiling, given the highest value that was ever seen
// in force, and the one that FITPROCS_GROW=off keeps to, or 0.
func ProcsCeiling(g gorules.Go, s *settings.Settings, highest, noGrow int64) Ceiling {
	var c Ceiling
	if !g.Toolchain.GrowsSafely() {
		// Nobody saw the value that the process started with, but it can be told.
		atStart := int64(g.NumCPU)
		if s.GOMAXPROCS.Set {
			atStart = min(atStart, s.GOMAXPROCS.Value)
		}
		c = Ceiling{max(highest, atStart), "not raised above its highest value so far, which is unsafe before Go 1.23.12 and 1.24.6"}
	}
	if noGrow > 0 && (c.Value == 0 || noGrow < c.Value) {
		c = Ceiling{noGrow, "not raised, since FITPROCS_GROW is off"}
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

// ProcsRequest returns what to ask of the owner of GOMAXPROCS, for a wanted value or 0.
func ProcsRequest(g gorules.Go, s *settings.Settings, r *limits.Reading, c Ceiling, wanted int64) owner.Request {
	request := owner.Request{Value: wanted, Override: s.Override, Ceiling: c.Value}
	// Go goes on reading the cgroup that the process started in, and before 1.25
	// it misses a changed cpuset.
	misjudges := r.Moved && g.ReadsQuota || !g.Toolchain.Recounts() && r.CPUs != g.NumCPU
	most := max(r.CPUs, g.NumCPU)
	if wanted == 0 && (misjudges || c.Limit(most) < most) {
		request.Pin = int64(Bound(s, r.CPUs))
	}
	return request
}
