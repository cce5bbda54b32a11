package main

import (
	"math"

	generator "github.com/fitprocs/fitprocs/cmd/fitprocs/internal/load"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweep"
)

const connections = 8 // at full load

// A load has a fixed rate if it has a share, and is otherwise full load. Runs are
// saved under its name, and tables show its title.
type load struct {
	name, title string
	// share is the rate as a share of the capacity. The capacity is what the server
	// answers at full load with GOMAXPROCS=1 and a CPU limit of 1, multiplied by the
	// CPU limit.
	share float64
	burst int
	// alternates means that the fixed rate takes turns with full load.
	alternates bool
}

func (l load) String() string { return l.name }

var (
	fullLoad = load{name: "saturated", title: "full load"}

	loads = []load{
		{name: "bursts", title: "bursts of 8 at 25%", share: 0.25, burst: 8},
		{name: "poisson-60", title: "Poisson at 60%", share: 0.6, burst: 1},
		{name: "poisson-75", title: "Poisson at 75%", share: 0.75, burst: 1},
		fullLoad,
		{name: "alternating", title: "alternating", share: 0.25, burst: 8, alternates: true},
	}
)

// specs returns the load as a sweep takes it.
func (l load) specs(capacity float64) (all []results.LoadSpec) {
	if l.share > 0 {
		all = append(all, sweep.FixedRate(math.Floor(l.share*capacity), generator.Poisson, l.burst))
	}
	if l.share == 0 || l.alternates {
		all = append(all, sweep.FullLoad(connections))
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
