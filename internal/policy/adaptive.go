package policy

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/limits"
)

const (
	// defaultWideFactor is how many times the CPU limit adaptive mode's GOMAXPROCS may be.
	// Programs size their pools by it, so more would multiply their memory.
	defaultWideFactor = 2
	// maxWideFactor is the same under a higher FITPROCS_MAX. It is low enough that a
	// period's quota cannot be used up between two of the controller's samples.
	maxWideFactor = 8
	// roundingError keeps a product that should be whole from being rounded down.
	roundingError = 1e-6
)

// Adaptive describes the CPU limit and the bounds within which adaptive mode moves
// GOMAXPROCS.
type Adaptive struct {
	Quota         float64 // the CPU limit, in CPUs
	Reserve       float64 // the part of Quota that is left to other processes
	Period, Burst time.Duration
	Min, Max      int
}

func (p *Plan) adaptive() Adaptive {
	s, r := &p.Settings, &p.Reading
	if !s.Mode.Adapts() || r.CPU.State != limits.Limited || r.Stale {
		return Adaptive{}
	}
	a := Adaptive{Quota: r.CPU.Cores, Reserve: s.CPUReserve, Period: r.CPU.Period, Max: p.MostProcs()}
	a.Min = min(s.Min, a.Max)
	if s.Max == 0 {
		a.Max = a.timesAvailable(defaultWideFactor)
	}
	if a.Narrowest() >= a.Widest() {
		return Adaptive{}
	}
	return a
}

// Widest returns the highest GOMAXPROCS.
func (a Adaptive) Widest() int { return a.timesAvailable(maxWideFactor) }

// Narrowest returns GOMAXPROCS under full load, when no other process shares the CPU
// limit.
func (a Adaptive) Narrowest() int { return a.Bound(int(a.Available() + roundingError)) }

// Available returns the CPU limit minus the reserve.
func (a Adaptive) Available() float64 { return max(a.Quota-a.Reserve, 0.01) }

// Bound brings a GOMAXPROCS within Min and Max.
func (a Adaptive) Bound(procs int) int { return max(min(procs, a.Max), a.Min, 1) }

func (a Adaptive) timesAvailable(factor float64) int {
	return a.Bound(max(int(factor*a.Available()+roundingError), 2))
}
