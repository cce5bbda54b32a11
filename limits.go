package fitprocs

import (
	"errors"
	"os"
	"time"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// State says what is known of a limit.
type State string

// The states.
const (
	Limited State = "limited"
	None    State = "none"    // none is visible
	Unknown State = "unknown" // it could not be read
)

// Limits are what binds a process. CPU and memory fail separately.
type Limits struct {
	CPU    CPULimit
	Memory MemoryLimit
	// CPUs counts the CPUs that the process may run on now.
	CPUs int
	// CPURequest is the configured request in CPUs, or 0.
	CPURequest float64
}

// CPULimit is the tightest CPU quota. The other fields are zero unless State
// is Limited.
type CPULimit struct {
	State  State
	Cores  float64       // the quota divided by the period
	Period time.Duration // 0 if the source does not say
	Source string        // the file, variable or service that gave the quota
}

// MemoryLimit is the tightest memory limit. The other fields are zero unless
// State is Limited.
type MemoryLimit struct {
	State  State
	Bytes  int64
	Source string
}

// Detect reads the limits that bind this process, those given in FITPROCS_
// variables included, and changes nothing. The error says what could not be
// read. A limit is then Unknown or, if another source gave one, an upper bound.
func Detect() (Limits, error) {
	s, _ := settings.Resolve(settings.Defaults(), settings.Code{}, settings.Env{Get: os.Getenv}) // bad settings are for Start to report
	r := limits.Self().Read(&s, &limits.Platform{})
	return newLimits(&r), errors.Join(r.Errs[:]...)
}

func newLimits(r *limits.Reading) Limits {
	return Limits{
		CPU:    CPULimit{State(r.CPU.State), r.CPU.Cores, r.CPU.Period, r.CPU.Source},
		Memory: MemoryLimit{State(r.Memory.State), r.Memory.Bytes, r.Memory.Source},
		CPUs:   r.CPUs, CPURequest: r.Request,
	}
}
