// Package inspect takes snapshots of processes: their limits, environment,
// executable, live settings, and the settings that fitprocs would give them.
//
// It only reads, and it contacts no address that another process has named.
package inspect

import (
	"fmt"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Snapshot is all that is known of one process. It is plain data that can be sent as
// JSON. What could not be learnt is nil or zero, and a note says why.
type Snapshot struct {
	PID     int
	Missing bool // there is no such PID
	Program string
	Owner   Owner
	// InPod is true in a Kubernetes pod, even where the cgroup's path does not say which.
	InPod bool

	Threads int
	RSS     int64
	// Anonymous is the part of RSS that no file backs: the heap and the stacks.
	Anonymous int64

	// Env holds the variables that configure the runtime or fitprocs. Unlike the other
	// strings, they are not safe to print.
	Env     map[string]string
	Limits  Limits
	Binary  *gobinary.Build // nil unless it is known to be a Go program
	Live    *gobinary.Live
	Plan    Plan
	Sample  *Sample
	History History
	Notes   []string
}

func newSnapshot(pid int, program string) *Snapshot {
	return &Snapshot{PID: pid, Program: program, Limits: Limits{CPU: limits.CPU{State: limits.Unknown}, Memory: limits.Memory{State: limits.Unknown}}}
}

func (s *Snapshot) notef(format string, args ...any) {
	s.Notes = append(s.Notes, Printable(fmt.Sprintf(format, args...)))
}

// Owner is the container, pod or service that a process belongs to, as far as its
// cgroup shows.
type Owner struct {
	ContainerID string `json:"container_id,omitempty"`
	PodUID      string `json:"pod_uid,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Pod         string `json:"pod,omitempty"`
	Container   string `json:"container,omitempty"`
	Unit        string `json:"unit,omitempty"` // a systemd service
}

// Limits are the limits that apply to a process, and the cgroups that they come from.
type Limits struct {
	// CPU and Memory are the tightest limits from any source, as the library sees them.
	CPU     limits.CPU
	Memory  limits.Memory
	CPUs    int     // usable ones
	Request float64 // in CPUs, from the settings
	// LeafQuota is the quota on the process's own cgroup, the only one that Go reads.
	LeafQuota float64

	// The chains start with the process's own cgroup, and end with the highest that is visible.
	CPUChain    []CPULevel
	MemoryChain []MemoryLevel
	// HiddenMemory is a limit on a cgroup above the chain, which only v1 reveals.
	HiddenMemory  MemoryLevel
	MachineMemory int64
}

// Cgroup is one level of a chain.
type Cgroup struct {
	Path       string // as in /proc/PID/cgroup
	Dir        string
	File       string // the one that holds the limit
	ReadOnly   bool   // File cannot be written from here; set only where there is a limit
	AbovePod   bool   // it holds other pods too, so its limits are the node's
	Unreadable bool
}

// CPULevel is a cgroup's CPU settings, and its counters since it was made.
type CPULevel struct {
	Cgroup
	Cores         float64 // 0 for no quota
	Period, Burst time.Duration
	Weight        int64
	Throttling    cgroup.Throttling
	Usage         time.Duration // read only where there is a quota; 0 if unknown
}

// MemoryLevel is a cgroup's memory settings.
type MemoryLevel struct {
	Cgroup
	// The kernel kills at Max, and only slows down at High. They are negative for none.
	Max, High int64
	Swap      int64 // allowed on top of Max; negative for any amount
	// Used is the memory that the cgroup holds and the kernel cannot take back. It is
	// read only where there is a Max.
	Used int64
}

// Plan is what fitprocs would set in a process, given its limits and its own FITPROCS_
// variables.
type Plan struct {
	Settings         settings.Settings
	Procs, Memory    Value
	GOGC             Value
	HeapBudget       int64
	HeapBudgetReason string
	BadSettings      []BadSetting
	Warnings         []string // some repeat an entry of BadSettings
}

// Value is the plan for one of the runtime's settings.
type Value struct {
	Wanted int64 // what the limits call for, or 0 for nothing
	Reason string
	// AtLaunch is what a program would start with under fitprocs, and Owner who would have chosen it.
	AtLaunch int64
	Owner    owner.State
}

// BadSetting is a FITPROCS_ variable that has no effect.
type BadSetting struct {
	Name, Message string
	// Invalid means that the value is wrong, and not the name or a file that it names.
	Invalid bool
}

// Sample is what happened while a scan watched.
type Sample struct {
	Seconds float64
	Cores   float64 // that the process used
	// Waiting is the seconds a second that its threads were ready to run and did not, or nil
	// if the kernel does not count that.
	Waiting *float64
	// Throttling counts that by any CPU limit. On kernels that report it, ThrottledTime
	// includes the time lost to limits that cannot be seen from here.
	Throttling *cgroup.Throttling
	// Levels has an entry for each level of CPUChain. Only the cgroups with a CPU
	// limit are watched.
	Levels []LevelSample
	// Collector is nil where that cannot be read.
	Collector *CollectorSample
}

// CollectorSample is a garbage collector's figures at the start and the end of a sample.
type CollectorSample struct{ Before, After gobinary.Collector }

// LevelSample is what happened in one cgroup.
type LevelSample struct {
	Cores      *float64 // that all its processes used
	Throttling cgroup.Throttling
}
