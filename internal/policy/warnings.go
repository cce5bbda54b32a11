package policy

import (
	"fmt"
	"math"
	"slices"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// dangerousProcsFactor is how many times the CPU limit, rounded up, GOMAXPROCS must be to get
// a warning. At 3, a busy process is throttled for two thirds of every period.
const dangerousProcsFactor = 3

// Libraries names other libraries in the program that set GOMAXPROCS or GOMEMLIMIT, so
// that messages can point to them. A field is "" if there is none.
type Libraries struct{ Procs, Memory string }

// Warnings returns the plan's warnings, and those for harmful values in force.
func (p *Plan) Warnings(v Values, linked Libraries) []string {
	warnings := slices.Clone(p.Problems.Warnings)
	for _, danger := range []string{
		procsDanger(&p.Settings, &p.Reading, v.Procs, linked.Procs),
		memoryDanger(&p.Settings, &p.Reading, v.Memory, linked.Memory),
	} {
		if danger != "" {
			warnings = append(warnings, danger)
		}
	}
	return warnings
}

// procsDanger returns a warning if the environment or the program has set a harmful
// GOMAXPROCS, and otherwise "". library names a library in the program that may have set
// it.
func procsDanger(s *settings.Settings, r *limits.Reading, f owner.InForce, library string) string {
	if f.State == owner.OverrideAbandoned {
		return overrideAbandonedWarning("GOMAXPROCS")
	}
	if !f.State.IsSetByUser() || r.CPU.State != limits.Limited || float64(f.Value) < dangerousProcsFactor*math.Ceil(r.CPU.Cores) {
		return ""
	}
	return fmt.Sprintf("GOMAXPROCS=%d is several times the CPU limit of %s, so the process will be throttled under load; %s",
		f.Value, quantity.FormatNumber(r.CPU.Cores), Remedy(s.GOMAXPROCS, f.State, library))
}

// memoryDanger is procsDanger for GOMEMLIMIT.
func memoryDanger(s *settings.Settings, r *limits.Reading, f owner.InForce, library string) string {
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
