package fitprocs

import (
	"errors"
	"runtime"
	"time"

	"github.com/fitprocs/fitprocs/internal/guard"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// State says whether a process has a limit.
type State string

// The values of [CPULimit.State] and [MemoryLimit.State].
const (
	Limited State = "limited" // there is a limit
	None    State = "none"    // the process can see no limit
	Unknown State = "unknown" // there may be a limit, but it could not be read
)

// Limits describes the CPU and memory that a process may use. The two limits are read
// separately, so one can be known while the other is Unknown.
type Limits struct {
	CPU    CPULimit
	Memory MemoryLimit
	// CPUs is the number of usable CPUs: those that the process may run on now.
	CPUs int
	// CPURequest is the CPU request from the settings, in CPUs, or 0 if none was given.
	CPURequest float64
}

// CPULimit is the CPU limit that applies to a process: the lowest of those on its
// cgroup, on that cgroup's visible parents, and in the settings. The other fields are
// zero unless State is Limited.
type CPULimit struct {
	State  State
	Cores  float64       // how many CPUs' worth of time the process may use, such as 1.5
	Period time.Duration // how often the kernel hands out that time; 0 if the source does not say
	Source string        // the file, environment variable or service that gave the limit
}

// MemoryLimit is the memory limit that applies to a process, chosen in the same way as
// [CPULimit]. The other fields are zero unless State is Limited.
type MemoryLimit struct {
	State  State
	Bytes  int64
	Source string // the file, environment variable or service that gave the limit
}

// Detect returns the limits that apply to this process, including any that are given in
// FITPROCS_ environment variables. It changes nothing.
//
// An error says what could not be read, and the result is still usable. The limit
// concerned is then Unknown or, if another source gave a value, an upper bound on the
// real limit.
func Detect() (Limits, error) {
	r := limits.NotRead(runtime.NumCPU())
	bug := guard.Run(func() {
		s, _ := settings.Resolve(settings.Defaults(), settings.Code{}, settings.OwnEnv()) // Start reports bad settings
		r = limits.Self().Read(&s, &limits.Platform{})
	})
	return newLimits(&r), errors.Join(append(r.Errs[:], bug)...)
}

func newLimits(r *limits.Reading) Limits {
	return Limits{
		CPU:    CPULimit{State(r.CPU.State), r.CPU.Cores, r.CPU.Period, r.CPU.Source},
		Memory: MemoryLimit{State(r.Memory.State), r.Memory.Bytes, r.Memory.Source},
		CPUs:   r.CPUs, CPURequest: r.Request,
	}
}
