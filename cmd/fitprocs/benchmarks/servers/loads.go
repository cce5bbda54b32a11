package main

import (
	"math"

	generator "github.com/fitprocs/fitprocs/cmd/fitprocs/internal/load"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweep"
)

const connections = 8 // of a closed loop

// A load is open if it has a share, and otherwise a closed loop.
type load struct {
	name, title string
	// share is of the capacity: what GOMAXPROCS=1 serves flat out under a quota
	// of 1, times the quota.
	share float64
	burst int
	// alternates means that the open load takes turns with a closed loop.
	alternates bool
}

func (l load) String() string { return l.name }

var (
	saturated = load{name: "saturated", title: "saturated"}

	loads = []load{
		{name: "bursts", title: "bursts of 8 at 25%", share: 0.25, burst: 8},
		{name: "poisson-60", title: "Poisson at 60%", share: 0.6, burst: 1},
		{name: "poisson-75", title: "Poisson at 75%", share: 0.75, burst: 1},
		saturated,
		{name: "alternating", title: "alternating", share: 0.25, burst: 8, alternates: true},
	}
)

// specs returns the load as a sweep takes it.
func (l load) specs(capacity float64) (all []results.LoadSpec) {
	if l.share > 0 {
		all = append(all, sweep.OpenLoad(math.Floor(l.share*capacity), generator.Poisson, l.burst))
	}
	if l.share == 0 || l.alternates {
		all = append(all, sweep.ClosedLoad(connections))
	}
	return all
}

// phases is how many rows one start of a server gives.
func (l load) phases() int {
	if l.alternates {
		return 2
	}
	return 1
}
