// Package policy answers "what would be set?": it works out which values fit the limits
// and the settings, and words the reasons and warnings that go with them. The tuner, the
// early part of each import, Plan and the commands all ask [Decide]. It does no I/O and
// reads no clock.
package policy

import (
	"slices"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Inputs are all that a plan follows from.
type Inputs struct {
	Settings settings.Settings
	Problems settings.Problems // of the settings
	Reading  limits.Reading
	Platform limits.Platform
	// Go and Ceiling describe a running program. They are zero for one that has yet to start.
	Go      goruntime.Go
	Ceiling Ceiling
}

// Plan holds the values that fit one reading of the limits, whether or not fitprocs may
// set them. Its Settings lack those that turned out to be bad for these limits, which its
// Problems add. A Plan is never changed.
type Plan struct {
	Inputs
	Procs, Memory, GOGC Setting
	// Adaptive is the zero value if adaptive mode is off, or has no choice to make.
	Adaptive Adaptive
	// FollowsMemoryUse means that Memory is only a start, from which GOMEMLIMIT moves with
	// the memory that is really in use.
	FollowsMemoryUse bool
}

// Wanted is the value that fits the limits, or 0 to leave the choice to the Go runtime.
type Wanted struct {
	Value  int64
	Reason string
}

// Setting is the plan for one of the runtime's settings.
type Setting struct {
	Wanted
	Variable owner.Variable
	Defaults owner.Defaults
	Override owner.Override
	// pin and ceiling are those of an [owner.Request].
	pin, ceiling int64
	// lowerIsUsual means that a program might well choose a value below the wanted one.
	lowerIsUsual bool
}

// Request returns the request for a value, which is 0 to leave the choice to Go.
func (s *Setting) Request(value int64) owner.Request {
	isMomentary := value > s.Value || value < s.Value && !s.lowerIsUsual
	return owner.Request{Value: value, Override: s.Override, Pin: s.pin, Ceiling: s.ceiling, Distinctive: isMomentary}
}

// Values are the runtime's settings, and who set them.
type Values struct{ Procs, Memory, GOGC owner.InForce }

// Decide works out the plan.
func Decide(in Inputs) *Plan {
	p := &Plan{Inputs: in}
	p.Problems = settings.Problems{Errors: slices.Clone(in.Problems.Errors), Warnings: slices.Clone(in.Problems.Warnings)}
	p.warnOfMillicores()
	p.decideProcs()
	p.decideMemory()
	// FITPROCS_OVERRIDE does not apply to GOGC.
	p.GOGC = Setting{Variable: p.Settings.GOGC, Defaults: owner.FixedDefault(goruntime.DefaultGOGC)}
	if p.Platform.Err != nil {
		p.Problems.Warnf("%v", p.Platform.Err)
	}
	p.warnOfFailedReads()
	return p
}

// FirstProcs returns the GOMAXPROCS to start with, or 0. Adaptive mode starts at its
// highest, so that arrays which are sized by the first value are large enough.
func (p *Plan) FirstProcs() int64 {
	if p.Adaptive != (Adaptive{}) {
		return int64(p.Adaptive.Widest())
	}
	return p.Procs.Value
}

// AtLaunch returns the values that a program would get if it started now: the wanted
// ones, those in its environment variables, or Go's defaults.
func (p *Plan) AtLaunch() Values {
	return Values{
		Procs:  p.Procs.atLaunch(int64(p.Reading.CPUs)),
		Memory: p.Memory.atLaunch(goruntime.NoMemoryLimit),
		GOGC:   p.GOGC.atLaunch(goruntime.DefaultGOGC),
	}
}

// atLaunch ignores a variable that an earlier "fitprocs exec" set, because it may have
// been chosen for other limits.
func (s *Setting) atLaunch(goDefault int64) owner.InForce {
	v, value := s.Variable, goDefault
	v.Set = v.Set && !v.FromExec
	if v.Set {
		value = v.Value
	}
	var m owner.Machine
	m.Start(v, value, owner.FixedDefault(goDefault), 0)
	m.Ask(owner.Request{Value: s.Value, Override: s.Override})
	return owner.InForce{Value: m.Value(), State: m.State()}
}

func (p *Plan) warnOfFailedReads() {
	r := &p.Reading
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
			p.Problems.Warnf("cannot read the %s: %v; the limit in use is only an upper bound, because a lower one may apply", what, err)
		} else {
			p.Problems.Warnf("cannot read the %s: %v", what, err)
		}
	}
}

// warnOfMillicores warns of amounts of CPU that look like millicores without their m,
// such as 500 for 500m. A reserve that large would bring GOMAXPROCS down to 1 under any
// limit, so it is removed from the settings.
func (p *Plan) warnOfMillicores() {
	s, r := &p.Settings, &p.Reading
	tooMany := func(variable string, cores float64) bool {
		if r.CPUs == 0 || cores < 10 || cores <= float64(2*r.CPUs) {
			return false
		}
		n := quantity.FormatNumber(cores)
		p.Problems.Warnf("%s is %s CPUs, far above the %d that this process can use. If it comes from a Kubernetes field with divisor: 1m, "+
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
			p.Problems.Warnf("%s holds %s, which is more CPUs than this machine has, so it is read as millicores. To confirm that, add the file's divisor: %s=%s:1m",
				file.Path, quantity.FormatNumber(n), variable, file.Path)
		}
	}
	assumedMillicores(settings.CPULimitVariable, s.CPULimit.File, r.AssumedMillicores[limits.CPULimitFile])
	assumedMillicores(settings.CPURequestVariable, s.CPURequest.File, r.AssumedMillicores[limits.RequestFile])
}
