// Package limits merges all sources of CPU and memory limits into one reading:
// cgroups, job objects, the platform, and what the settings state.
package limits

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/cgroup"
)

// State says what is known of a limit.
type State string

// The states. The zero value is for a source that was not asked.
const (
	Limited State = "limited"
	None    State = "none"
	Unknown State = "unknown"
)

// CPU is a quota. The other fields are zero unless State is Limited.
type CPU struct {
	State  State
	Cores  float64
	Period time.Duration
	Source string
}

// Memory is a memory limit. The other fields are zero unless State is Limited.
type Memory struct {
	State  State
	Bytes  int64
	Source string
}

// Platform holds limits that were fetched from a service, such as ECS.
type Platform struct {
	CPU    CPU
	Memory Memory
	Err    error // why they are unknown
}

// Over returns p, with what an earlier answer knew and p does not.
func (p Platform) Over(earlier Platform) Platform {
	if p.CPU.State == "" || p.CPU.State != Limited && earlier.CPU.State == Limited {
		p.CPU = earlier.CPU
	}
	if p.Memory.State == "" || p.Memory.State != Limited && earlier.Memory.State == Limited {
		p.Memory = earlier.Memory
	}
	if p.Err == nil && (p.CPU.State == Unknown || p.Memory.State == Unknown) {
		p.Err = earlier.Err
	}
	return p
}

// Reading is all that one look at the sources gives. Two are equal if nothing
// has changed, lasting errors included.
//
// A limit that was read counts even if another source failed. It is then an
// upper bound.
type Reading struct {
	CPU     CPU
	Memory  Memory
	CPUs    int     // that the process may run on
	Request float64 // in CPUs, or 0

	Cgroup cgroup.CPU // the cgroup's part in CPU
	Path   string     // of the CPU cgroup
	// Moved means that the process has left the cgroup that Go reads.
	Moved bool
	// MemoryIsShared means that the memory limit is on a group that cannot be seen,
	// so that nothing tells how much of it others use.
	MemoryIsShared bool
	// Stale means that Cgroup's quota is the last one that could be read.
	Stale bool

	// Errs says why a source could not be read.
	Errs [numSources]error
	// Guessed is the number in a file of CPUs that was taken for millicores, or 0.
	Guessed [numSources]float64
}

// Source is something that can fail to be read.
type Source int

// The sources.
const (
	CPUCgroup Source = iota
	MemoryCgroup
	CPUJob
	MemoryJob
	CPULimitFile
	MemoryLimitFile
	RequestFile
	numSources
)

// Failed reports whether any source could not be read.
func (r *Reading) Failed() bool { return r.Errs != [numSources]error{} }

// MemoryFailed reports whether a source of memory limits could not be read.
func (r *Reading) MemoryFailed() bool {
	return r.Errs[MemoryCgroup] != nil || r.Errs[MemoryJob] != nil || r.Errs[MemoryLimitFile] != nil
}

// CgroupBinds reports whether the quota that binds is a visible cgroup's.
func (r *Reading) CgroupBinds() bool { return r.Cgroup.Source != "" && r.Cgroup.Source == r.CPU.Source }

// NotRead is the reading of a tuner that reads nothing.
func NotRead(cpus int) Reading {
	return Reading{CPU: CPU{State: Unknown}, Memory: Memory{State: Unknown}, CPUs: cpus, Cgroup: cgroup.CPU{Unread: cgroup.AllLevels}}
}

// add takes in one more source. The tightest limit wins, and any limit beats not knowing.
func (l *CPU) add(other CPU) {
	switch {
	case other.State == Limited && other.Cores > 0 && (l.State != Limited || other.Cores < l.Cores):
		*l = other
	case other.State == Unknown && l.State == None:
		l.State = Unknown
	}
}

func (l *Memory) add(other Memory) {
	switch {
	case other.State == Limited && other.Bytes > 0 && (l.State != Limited || other.Bytes < l.Bytes):
		*l = other
	case other.State == Unknown && l.State == None:
		l.State = Unknown
	}
}

// stateOf describes what one source gave.
func stateOf(limited bool, err error) State {
	switch {
	case limited:
		return Limited
	case err != nil:
		return Unknown
	}
	return None
}

// then is stateOf for a source that gave s the time before. "No limit" is a good
// value too, and stands through a failed read.
func (s State) then(limited bool, err error) State {
	if s == None && !limited {
		return None
	}
	return stateOf(limited, err)
}
