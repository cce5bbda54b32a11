package policy

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/platform"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// dangerousProcsFactor is how many times the CPU limit, rounded up, GOMAXPROCS must be to get
// a warning. At 3, a busy process is throttled for two thirds of every period.
const dangerousProcsFactor = 3

// ProcsDanger returns a warning if the environment or the program has set a harmful
// GOMAXPROCS, and otherwise "". library names a library in the program that may have set
// it.
func ProcsDanger(s *settings.Settings, r *limits.Reading, f InForce, library string) string {
	if f.State == owner.OverrideAbandoned {
		return overrideAbandonedWarning("GOMAXPROCS")
	}
	if !f.State.IsSetByUser() || r.CPU.State != limits.Limited || float64(f.Value) < dangerousProcsFactor*math.Ceil(r.CPU.Cores) {
		return ""
	}
	return fmt.Sprintf("GOMAXPROCS=%d is several times the CPU limit of %s, so the process will be throttled under load; %s",
		f.Value, quantity.FormatNumber(r.CPU.Cores), Remedy(s.GOMAXPROCS, f.State, library))
}

// MemoryDanger is [ProcsDanger] for GOMEMLIMIT.
func MemoryDanger(s *settings.Settings, r *limits.Reading, f InForce, library string) string {
	if f.State == owner.OverrideAbandoned {
		return overrideAbandonedWarning("GOMEMLIMIT")
	}
	// "off" gets no warning: it is Go's own default, and somebody chose it on purpose.
	if !f.State.IsSetByUser() || r.Memory.State != limits.Limited || f.Value <= r.Memory.Bytes || f.Value == goruntime.NoMemoryLimit {
		return ""
	}
	return fmt.Sprintf("GOMEMLIMIT=%s is above the memory limit of %s, so it cannot prevent an out-of-memory kill; %s",
		quantity.FormatBytes(f.Value), quantity.FormatBytes(r.Memory.Bytes), Remedy(s.GOMEMLIMIT, f.State, library))
}

func overrideAbandonedWarning(name string) string {
	return fmt.Sprintf("the program keeps setting %s, so fitprocs has given up overriding it; remove that call, or unset %s", name, settings.OverrideVariable)
}

// Remedy says how to let fitprocs replace a value that the environment or the program
// has set.
func Remedy(v owner.Variable, state owner.State, library string) string {
	switch state {
	case owner.OverrideAbandoned:
		return "the program keeps setting it again, so fitprocs has given up overriding it"
	case owner.Environment:
		return "to let fitprocs set it, remove the variable, or set " + settings.OverrideVariable + "=env"
	}
	remedy := "to let fitprocs set it, remove the call that sets it, or set " + settings.OverrideVariable + "=program"
	if v.Set && !v.FromExec {
		remedy = "to let fitprocs set it, remove the variable and the call that sets it, or set " + settings.OverrideVariable + "=env,program"
	}
	if library != "" {
		remedy = library + " is in this program and may have set it; " + remedy
	}
	return remedy
}

// IsThrashing reports whether GOMEMLIMIT leaves the heap less than a tenth of its size
// to grow into. Each garbage collection then frees next to nothing, and the next one
// follows at once.
func IsThrashing(h platform.Heap, limit int64) bool {
	return h.Goal <= h.Live+h.Live/10 && h.Mapped >= limit-limit/5
}

// Thrashing returns the warning for a GOMEMLIMIT that the program has outgrown.
func Thrashing(limit int64) string {
	return fmt.Sprintf("the memory that the program keeps in use has reached GOMEMLIMIT=%s, so the garbage collector runs almost nonstop and can take half of the CPU; "+
		"raise the memory limit, or run without GOMEMLIMIT (%s=off)", quantity.FormatBytes(limit), settings.MemoryRatioVariable)
}
