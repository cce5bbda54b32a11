// Package limits combines every source of CPU and memory limits into one [Reading]:
// cgroups, Windows job objects, services such as ECS, and the settings. The lowest limit
// applies.
package limits

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// State says what is known of a limit.
type State string

// The states. The zero value is for a source that was not asked.
const (
	Limited State = "limited"
	None    State = "none"
	Unknown State = "unknown"
)

// CPU is a CPU limit. The other fields are zero unless State is Limited.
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

// FilledFrom returns p, with anything that p does not know filled in from earlier.
func (p Platform) FilledFrom(earlier Platform) Platform {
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

// Reading is the result of reading all the sources once. Readings can be compared with
// ==, and are equal if nothing has changed, even while the same error persists.
//
// A limit that was read counts even if another source failed. It is then an upper bound
// on the real limit.
type Reading struct {
	CPU     CPU
	Memory  Memory
	CPUs    int     // usable CPUs
	Request float64 // in CPUs, or 0

	Cgroup cgroup.CPU // the limit from the cgroups alone
	Path   string     // of the CPU cgroup
	// Moved means that the process has left the cgroup that it started in, which is the
	// one that Go keeps reading.
	Moved bool
	// MemoryIsShared means that the memory limit is on a cgroup that the process cannot
	// see, so there is no telling how much of it other processes use.
	MemoryIsShared bool
	// Stale means that the cgroup's CPU limit could not be read, so Cgroup holds an
	// earlier value.
	Stale bool

	// Errs says why a source could not be read.
	Errs [numSources]error
	// AssumedMillicores is, for each file that holds an amount of CPU, the number in it if
	// that was assumed to be millicores, and otherwise 0.
	AssumedMillicores [numSources]float64
}

// Source is a place that limits are read from, and that can fail.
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

// CPULimitIsFromCgroup reports whether the CPU limit that applies is that of a visible
// cgroup.
func (r *Reading) CPULimitIsFromCgroup() bool {
	return r.Cgroup.Source != "" && r.Cgroup.Source == r.CPU.Source
}

// NotRead returns the Reading for mode off, in which both limits are unknown.
func NotRead(cpus int) Reading {
	return Reading{CPU: CPU{State: Unknown}, Memory: Memory{State: Unknown}, CPUs: cpus, Cgroup: cgroup.CPU{Unread: cgroup.AllLevels}}
}

// add combines l with another source. The lowest limit wins, and any limit wins over
// Unknown.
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

// next is like stateOf, for a source whose previous state was s. "No limit" is a good
// value like any other, so it is kept through a failed read.
func (s State) next(limited bool, err error) State {
	if s == None && !limited {
		return None
	}
	return stateOf(limited, err)
}
