package policy

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

func (p *Plan) decideProcs() {
	s, r := &p.Settings, &p.Reading
	wanted := Wanted{Reason: "the CPU limit could not be read"}
	if r.CPU.State != limits.Unknown {
		procs, reason := Procs(*s, CPU{Quota: r.CPU.Cores, Request: r.Request, Usable: r.CPUs})
		wanted = Wanted{int64(procs), reason}
	}
	if s.OnECS && r.CPU.State != limits.Limited && p.Platform.CPU.State == "" {
		wanted.Reason += " (on ECS the task's limits are hidden from the container; import github.com/fitprocs/fitprocs/ecs/auto to fetch them)"
	}
	if r.CPU.State == limits.Limited && s.CPUReserve >= r.CPU.Cores {
		p.Problems.Warnf("%s is %s, which leaves nothing of the CPU limit of %s, so GOMAXPROCS is at its minimum; lower the reserve or raise the limit",
			settings.CPUReserveVariable, quantity.FormatNumber(s.CPUReserve), quantity.FormatNumber(r.CPU.Cores))
	}
	p.Procs = Setting{
		Wanted: wanted, Variable: s.GOMAXPROCS, Defaults: procsDefaults(p.Go, r), Override: s.Override,
		pin: p.procsPin(), ceiling: p.Ceiling.Value, lowerIsUsual: true,
	}
	p.Adaptive = p.adaptive()
}

// WhyProcsDiffers returns what to add to the reason for GOMAXPROCS when fitprocs holds
// another value than the wanted one, or "".
func (p *Plan) WhyProcsDiffers() string {
	uncapped := int(p.Procs.Value)
	if uncapped == 0 {
		uncapped = p.Reading.CPUs
	}
	switch {
	case p.Ceiling.Limit(uncapped) < uncapped:
		return "; " + p.Ceiling.Reason
	case p.Procs.Value == 0:
		return ", so this is the number of usable CPUs, which the Go runtime would get wrong"
	}
	return ""
}

// MostProcs returns the highest GOMAXPROCS that the usable CPUs and the settings allow.
func (p *Plan) MostProcs() int { return p.Ceiling.Limit(Bound(&p.Settings, p.Reading.CPUs)) }

// CPU is what is known about a process's CPU. In each field, 0 means none or unknown.
type CPU struct {
	Quota   float64 // the CPU limit, in CPUs
	Request float64 // the CPU request, in CPUs
	Usable  int     // CPUs that the process may run on
}

// Procs returns the GOMAXPROCS that fits, and the reason. With neither a CPU limit nor a
// CPU request it returns 0, which leaves the choice to the Go runtime.
func Procs(s settings.Settings, cpu CPU) (int, string) {
	cores, reason := cpu.Quota, "CPU limit of "+quantity.FormatNumber(cpu.Quota)
	if cores <= 0 {
		if cpu.Request <= 0 {
			return 0, "no CPU limit is visible"
		}
		cores = cpu.Request * s.RequestFactor
		reason = fmt.Sprintf("no CPU limit, so %s times the CPU request of %s", quantity.FormatNumber(s.RequestFactor), quantity.FormatNumber(cpu.Request))
	}
	if s.CPUReserve > 0 {
		cores -= s.CPUReserve
		reason += " minus a reserve of " + quantity.FormatNumber(s.CPUReserve)
	}
	// Remove floating-point error, so that 2.3 - 0.3 is 2 in every rounding mode.
	cores = math.Round(min(max(cores, 0), quantity.MaxCPUs)*1e6) / 1e6
	procs, how := round(s.Round, cores)
	if float64(procs) != cores {
		reason += ", rounded " + how
	}
	if cpu.Usable > 0 && procs > cpu.Usable {
		procs = cpu.Usable
		reason += fmt.Sprintf(", lowered to %d, the number of usable CPUs", procs)
	}
	bounded := Bound(&s, procs)
	if bounded > procs {
		reason += fmt.Sprintf(", raised to the minimum of %d", bounded)
	} else if bounded < procs {
		reason += fmt.Sprintf(", lowered to the maximum of %d", bounded)
	}
	return bounded, reason
}

// Bound brings procs within the minimum and the maximum.
func Bound(s *settings.Settings, procs int) int {
	if s.Max > 0 {
		procs = min(procs, s.Max)
	}
	return max(procs, s.Min, 1)
}

func round(r settings.Rounding, cores float64) (procs int, how string) {
	switch r {
	case settings.Down:
		return int(math.Floor(cores)), "down"
	case settings.Nearest:
		return int(math.Round(cores)), "to the nearest whole number"
	default:
		return int(math.Ceil(cores)), "up"
	}
}
