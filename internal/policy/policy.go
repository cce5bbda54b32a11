// Package policy turns a reading and the settings into wanted values, with
// reasons and warnings. It does no I/O and reads no clock.
package policy

import (
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Wanted is the value that the limits call for, or 0 if they call for none.
type Wanted struct {
	Value  int64
	Reason string
}

// InForce is a setting's value and owner.
type InForce struct {
	Value int64
	State owner.State
}

// AtLaunch returns what a program that has yet to start would get: the wanted
// value, its variable's or Go's default. A value that an earlier exec has set
// does not count, since it may be for other limits.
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

// Decision is what follows from one reading.
type Decision struct {
	Procs, Memory Wanted
	// CPUReserve is the setting, or 0 if it cannot be meant.
	CPUReserve float64
	settings.Problems
}

// Decide works out both values, whoever owns them.
func Decide(s settings.Settings, r *limits.Reading, p *limits.Platform) Decision {
	var d Decision
	d.warnOfMillicores(&s, r)
	d.CPUReserve = s.CPUReserve
	if r.CPU.State == limits.Unknown {
		d.Procs.Reason = "the CPU quota is unknown"
	} else {
		procs, reason := Procs(s, CPU{Quota: r.CPU.Cores, Request: r.Request, Usable: r.CPUs})
		d.Procs = Wanted{int64(procs), reason}
	}
	if s.OnECS && r.CPU.State != limits.Limited && p.CPU.State == "" {
		d.Procs.Reason += " (ECS hides the task's limits: import github.com/fitprocs/fitprocs/ecs/auto to fetch them)"
	}
	if r.CPU.State == limits.Limited && s.CPUReserve >= r.CPU.Cores {
		d.Warnf("%s of %s leaves nothing of the quota of %s, so GOMAXPROCS is at its minimum",
			settings.CPUReserveVariable, quantity.FormatCPU(s.CPUReserve), quantity.FormatCPU(r.CPU.Cores))
	}

	switch r.Memory.State {
	case limits.Limited:
		d.Memory = Memory(s, r.Memory.Bytes, &d.Problems)
	case limits.Unknown:
		d.Memory.Reason = "the memory limit is unknown"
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
		what, known := "CPU quota", r.CPU.State == limits.Limited
		switch limits.Source(source) {
		case limits.MemoryCgroup, limits.MemoryJob, limits.MemoryLimitFile:
			what, known = "memory limit", r.Memory.State == limits.Limited
		case limits.RequestFile:
			what, known = "CPU request", false
		}
		if known {
			d.Warnf("cannot read the %s: %v; the one in use is an upper bound, and a tighter one may apply", what, err)
		} else {
			d.Warnf("cannot read the %s: %v", what, err)
		}
	}
}

// warnOfMillicores finds amounts of CPU that have probably lost their m. Such a
// reserve would leave one thread under any quota, so it is dropped from s.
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

	guessed := func(variable string, file settings.File, n float64) {
		if n > 0 {
			d.Warnf("%s holds %s, more than this machine has CPUs, so it is read as millicores. State the file's divisor to be sure: %s=%s:1m",
				file.Path, quantity.FormatNumber(n), variable, file.Path)
		}
	}
	guessed(settings.CPULimitVariable, s.CPULimit.File, r.Guessed[limits.CPULimitFile])
	guessed(settings.CPURequestVariable, s.CPURequest.File, r.Guessed[limits.RequestFile])
}
