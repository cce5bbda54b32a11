package control

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
)

// Sample is the state of the process at one tick. Controllers must not change it.
type Sample struct {
	Now time.Duration // on a monotonic clock
	// Plan has the settings, the container's limits (in Reading), and the values that fit
	// them. It is a new pointer whenever one of those has changed.
	Plan *policy.Plan
	// These are GOMAXPROCS, GOMEMLIMIT and GOGC.
	Procs, Memory, GOGC Setting
	Heap                goruntime.Heap
	CPU                 CPU
	Use                 MemoryUse
	Sockets             Sockets
}

// Setting is the state of GOMAXPROCS, GOMEMLIMIT or GOGC.
type Setting struct {
	owner.Report
	// IsOurs means that a wanted value will be set, or would be outside the observe modes.
	IsOurs bool
}

// Values returns the settings' values and owners.
func (s *Sample) Values() policy.Values {
	return policy.Values{Procs: s.Procs.InForce, Memory: s.Memory.InForce, GOGC: s.GOGC.InForce}
}

// Adapts reports whether adaptive mode has a choice to make. An observer makes it even
// where the user's GOMAXPROCS would win.
func (s *Sample) Adapts() bool {
	return s.Plan.Adaptive != (policy.Adaptive{}) && (s.Procs.IsOurs || !s.Plan.Settings.Mode.Acts())
}

// MayPollNetwork reports whether a sweep of the heap may keep the network waiting, and
// fitprocs is allowed to step in. That does not depend on who set GOMAXPROCS.
func (s *Sample) MayPollNetwork() bool {
	p := s.Plan
	canBeOneP := s.Procs.Value == 1 || s.Procs.IsOurs && p.Procs.Value == 1
	return canBeOneP && p.Settings.Mode.Acts() && !p.Settings.NoNetworkPolling && p.Go.Toolchain.NeedsNetworkPolling()
}

// Sockets says whether the process uses the network. It is read only after a garbage
// collection, and only while [Sample.MayPollNetwork].
type Sockets struct {
	AreOpen bool
	StaleAt time.Duration // when it may be read again
}

// CPU holds running totals of CPU time.
type CPU struct {
	Own time.Duration // of this process; 0 if it cannot be read

	// The rest is read only while [Sample.Adapts], and only on the clock's ticks.
	At        time.Duration
	Group     time.Duration // of all processes under the same limit; equal to Own if unknown
	Throttled time.Duration // summed over CPUs; 0 if unknown
	Burst     time.Duration // the unused quota that the cgroup may save up
	Err       error
}

// MemoryUse sets the kernel's count of memory against Go's. Sizes are in bytes. Reading it
// is costly, so it is kept for a while: the less is free, the shorter.
type MemoryUse struct {
	// IsKnown is false if there is no memory limit, or its use cannot be read.
	IsKnown bool
	// StaleAt is when the next tick will read it again.
	StaleAt time.Duration

	// Free is what is left of the memory limit beside all that is held.
	Free int64
	// Outside is what is held outside Go's heap: by C code, tmpfs and other processes.
	// Native is this process's part of that.
	Outside, Native int64
	// Untouched is what Go counts and the kernel does not, since it was never written to.
	// It and Native hide each other, so at most one of them is above 0.
	Untouched   int64
	MappedFiles int64

	// Descriptors is at least the number of open files, and at most twice the highest
	// number so far. MaxDescriptors is the limit. Both are 0 if unknown.
	Descriptors, MaxDescriptors int64
}
