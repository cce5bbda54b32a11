package main

import (
	generator "github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
)

const connections = 8 // at full load

// A load has a fixed rate if it has a share, and is otherwise full load.
type load struct {
	name, title string
	// share is the rate as a share of the capacity: what the server answers at full load
	// with GOMAXPROCS=1 and a CPU limit of 1.
	share float64
	burst int
	// isSudden means that it is measured from the moment that it replaces the load before.
	isSudden bool
}

func (l load) String() string { return l.name }

var (
	fullLoad   = load{name: "full", title: "full load"}
	poisson75  = load{name: "poisson-75", title: "Poisson at 75%", share: 0.75, burst: 1}
	poisson60  = load{name: "poisson-60", title: "Poisson at 60%", share: 0.6, burst: 1}
	bursts     = load{name: "bursts", title: "bursts of 8 at 25%", share: 0.25, burst: 8}
	suddenLoad = load{name: "sudden", title: "full load, just after the bursts", isSudden: true}

	// A run takes its loads in this order. Full load is first, since it warms a server up fastest.
	loads = []load{fullLoad, poisson75, poisson60, bursts, suddenLoad}
)

func (l load) spec(capacity float64) results.LoadSpec {
	if l.share == 0 {
		return sweep.FullLoad(connections)
	}
	return sweep.FixedRate(l.share*capacity, generator.Poisson, l.burst)
}
