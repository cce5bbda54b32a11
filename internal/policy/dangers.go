package policy

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/internal/gorules"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/platform"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// dangerousProcs times the quota, rounded up, gets a busy process frozen for
// two thirds of every period.
const dangerousProcs = 3

// ProcsDanger returns a warning about a GOMAXPROCS that someone else has set, or "".
// library names a linked library that sets it, if there is one.
func ProcsDanger(s *settings.Settings, r *limits.Reading, f InForce, library string) string {
	if f.State == owner.Conceded {
		return conceded("GOMAXPROCS")
	}
	if !f.State.IsUsers() || r.CPU.State != limits.Limited || float64(f.Value) < dangerousProcs*math.Ceil(r.CPU.Cores) {
		return ""
	}
	return fmt.Sprintf("GOMAXPROCS=%d is several times the quota of %s, so the process will be throttled under load; %s",
		f.Value, quantity.FormatCPU(r.CPU.Cores), Remedy(s.GOMAXPROCS, f.State, library))
}

// MemoryDanger is [ProcsDanger] for GOMEMLIMIT.
func MemoryDanger(s *settings.Settings, r *limits.Reading, f InForce, library string) string {
	if f.State == owner.Conceded {
		return conceded("GOMEMLIMIT")
	}
	// Turning it off is Go's own default, and a choice that somebody made.
	if !f.State.IsUsers() || r.Memory.State != limits.Limited || f.Value <= r.Memory.Bytes || f.Value == gorules.NoMemoryLimit {
		return ""
	}
	return fmt.Sprintf("GOMEMLIMIT=%s is above the memory limit of %s, so it cannot prevent an out-of-memory kill; %s",
		quantity.FormatBytes(f.Value), quantity.FormatBytes(r.Memory.Bytes), Remedy(s.GOMEMLIMIT, f.State, library))
}

func conceded(name string) string {
	return fmt.Sprintf("the program keeps setting %s, so fitprocs has given up overriding it; remove that call, or unset %s", name, settings.OverrideVariable)
}

// Remedy names the setting that would let fitprocs replace a value of the user's.
func Remedy(v owner.Variable, state owner.State, library string) string {
	switch state {
	case owner.Conceded:
		return "it keeps setting it, so fitprocs has given up"
	case owner.Environment:
		return settings.OverrideVariable + "=env would let fitprocs set it"
	}
	remedy := settings.OverrideVariable + "=program would let fitprocs set it"
	if v.Set && !v.FromExec {
		remedy = settings.OverrideVariable + "=env,program would let fitprocs set it"
	}
	if library != "" {
		remedy = library + " is linked and may have set it; " + remedy
	}
	return remedy
}

// IsThrashing reports whether GOMEMLIMIT leaves the heap under a tenth of its
// size to grow into. Each collection then frees next to nothing, and the next one
// follows at once.
func IsThrashing(h platform.Heap, limit int64) bool {
	return h.Goal <= h.Live+h.Live/10 && h.Mapped >= limit-limit/5
}

// Thrashing returns the warning for a GOMEMLIMIT that the program has outgrown.
func Thrashing(limit int64) string {
	return fmt.Sprintf("the memory that the program keeps in use has reached GOMEMLIMIT=%s, so the garbage collector runs almost without pause and can take half of the CPU; "+
		"raise the memory limit, or run without GOMEMLIMIT (%s=off)", quantity.FormatBytes(limit), settings.MemoryRatioVariable)
}
