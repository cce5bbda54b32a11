package policy

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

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
