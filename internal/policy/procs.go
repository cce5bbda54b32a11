package policy

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// CPU is what is known about a process's CPU. Zero means none, or not known.
type CPU struct {
	Quota   float64
	Request float64
	Usable  int
}

// Procs returns GOMAXPROCS and the reason. With neither a quota nor a request
// it returns 0: the choice is the runtime's.
func Procs(s settings.Settings, cpu CPU) (int, string) {
	cores, reason := cpu.Quota, "quota of "+quantity.FormatCPU(cpu.Quota)
	if cores <= 0 {
		if cpu.Request <= 0 {
			return 0, "no CPU quota is visible"
		}
		cores = cpu.Request * s.RequestFactor
		reason = fmt.Sprintf("no quota, so %s times the request of %s", quantity.FormatNumber(s.RequestFactor), quantity.FormatCPU(cpu.Request))
	}
	if s.CPUReserve > 0 {
		cores -= s.CPUReserve
		reason += " less a reserve of " + quantity.FormatNumber(s.CPUReserve)
	}
	// 2.3 - 0.3 must be 2 whichever way it is rounded.
	cores = math.Round(min(max(cores, 0), quantity.MaxCPUs)*1e6) / 1e6
	procs, how := round(s.Round, cores)
	if float64(procs) != cores {
		reason += ", rounded " + how
	}
	if cpu.Usable > 0 && procs > cpu.Usable {
		procs = cpu.Usable
		reason += fmt.Sprintf(", held to the %d usable", procs)
	}
	bounded := Bound(&s, procs)
	if bounded > procs {
		reason += fmt.Sprintf(", raised to the minimum of %d", bounded)
	} else if bounded < procs {
		reason += fmt.Sprintf(", held to the maximum of %d", bounded)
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
		return int(math.Round(cores)), "to the nearest"
	default:
		return int(math.Ceil(cores)), "up"
	}
}
