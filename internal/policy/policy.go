// Package policy works out which values fit the limits and the settings, and words the
// reasons and warnings that go with them. It does no I/O and reads no clock.
package policy

import (
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Wanted is the value that fits the limits, or 0 to leave the choice to the Go runtime.
type Wanted struct {
	Value  int64
	Reason string
}

// InForce is a setting's value and owner.
type InForce struct {
	Value int64
	State owner.State
}

// AtLaunch returns the value that a program would get if it started now: the wanted
// value, the one in its environment variable, or Go's default. A variable that an
// earlier "fitprocs exec" set is ignored, because it may have been chosen for other
// limits.
func AtLaunch(v owner.Variable, o owner.Override, wanted, goDefault int64) InForce {
	value := goDefault
	if v.Set = v.Set && !v.FromExec; v.Set {
		value = v.Value
	}
	var m owner.Machine
	m.Start(v, value, owner.FixedDefault(goDefault), 0)
	m.Ask(owner.Request{Value: wanted, Override: o})
	return InForce{m.Value(), m.State()}
}

// Decision holds the values and warnings that follow from one reading of the limits.
type Decision struct {
	Procs, Memory Wanted
	// CPUReserve is that setting, or 0 if it was ignored as millicores without their m.
	CPUReserve float64
	settings.Problems
}

// Decide works out GOMAXPROCS and GOMEMLIMIT, whether or not fitprocs is allowed to set
// them.
func Decide(s settings.Settings, r *limits.Reading, p *limits.Platform) Decision {
	var d Decision
	d.warnOfMillicores(&s, r)
	d.CPUReserve = s.CPUReserve
	if r.CPU.State == limits.Unknown {
		d.Procs.Reason = "the CPU limit could not be read"
	} else {
		procs, reason := Procs(s, CPU{Quota: r.CPU.Cores, Request: r.Request, Usable: r.CPUs})
		d.Procs = Wanted{int64(procs), reason}
	}
	if s.OnECS && r.CPU.State != limits.Limited && p.CPU.State == "" {
		d.Procs.Reason += " (on ECS the task's limits are hidden from the container; import github.com/fitprocs/fitprocs/ecs/auto to fetch them)"
	}
	if r.CPU.State == limits.Limited && s.CPUReserve >= r.CPU.Cores {
		d.Warnf("%s is %s, which leaves nothing of the CPU limit of %s, so GOMAXPROCS is at its minimum; lower the reserve or raise the limit",
			settings.CPUReserveVariable, quantity.FormatNumber(s.CPUReserve), quantity.FormatNumber(r.CPU.Cores))
	}

	switch r.Memory.State {
	case limits.Limited:
		d.Memory = Memory(s, r.Memory.Bytes, &d.Problems)
	case limits.Unknown:
		d.Memory.Reason = "the memory limit could not be read"
	default:
		d.Memory.Reason = "no memory limit is visible"
	}

	if p.Err != nil {
		d.Warnf("%v", p.Err)
	}
	d.warnOfFailedReads(r)
	return d
}

func (d *Decision) warnOfFailedReads(r *limits.Reading) {
	for source, err := range r.Errs {
		if err == nil {
			continue
		}
		what, known := "CPU limit", r.CPU.State == limits.Limited
		switch limits.Source(source) {
		case limits.MemoryCgroup, limits.MemoryJob, limits.MemoryLimitFile:
			what, known = "memory limit", r.Memory.State == limits.Limited
		case limits.RequestFile:
			what, known = "CPU request", false
		}
		if known {
			d.Warnf("cannot read the %s: %v; the limit in use is only an upper bound, because a lower one may apply", what, err)
		} else {
			d.Warnf("cannot read the %s: %v", what, err)
		}
	}
}

// warnOfMillicores warns of amounts of CPU that look like millicores without their m,
// such as 500 for 500m. A reserve that large would bring GOMAXPROCS down to 1 under any
// limit, so it is removed from s.
func (d *Decision) warnOfMillicores(s *settings.Settings, r *limits.Reading) {
	tooMany := func(variable string, cores float64) bool {
		if r.CPUs == 0 || cores < 10 || cores <= float64(2*r.CPUs) {
			return false
		}
		n := quantity.FormatNumber(cores)
		d.Warnf("%s is %s CPUs, far above the %d that this process can use. If it comes from a Kubernetes field with divisor: 1m, "+
			"it is in millicores: add an m, as in %sm", variable, n, r.CPUs, n)
		return true
	}
	tooMany(settings.CPULimitVariable, s.CPULimit.Value)
	tooMany(settings.CPURequestVariable, s.CPURequest.Value)
	if tooMany(settings.CPUReserveVariable, s.CPUReserve) {
		s.CPUReserve = 0
	}

	assumedMillicores := func(variable string, file settings.File, n float64) {
		if n > 0 {
			d.Warnf("%s holds %s, which is more CPUs than this machine has, so it is read as millicores. To confirm that, add the file's divisor: %s=%s:1m",
				file.Path, quantity.FormatNumber(n), variable, file.Path)
		}
	}
	assumedMillicores(settings.CPULimitVariable, s.CPULimit.File, r.AssumedMillicores[limits.CPULimitFile])
	assumedMillicores(settings.CPURequestVariable, s.CPURequest.File, r.AssumedMillicores[limits.RequestFile])
}
