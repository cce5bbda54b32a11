package main

import (
	"fmt"
	"slices"
)

// A suite is a group of measurements that are averaged together.
type suite struct {
	name, title string
	scenarios   []scenario
	candidates  []candidate
}

func (s suite) String() string { return s.name }

// A scenario is one server under one CPU limit. A run starts the server for one candidate,
// and applies each of the loads in turn.
type scenario struct {
	server   server
	cpuLimit float64 // 0 for none
	loads    []load
}

func (c scenario) String() string { return fmt.Sprintf("%s-%v", c.server, c.cpuLimit) }

func (c scenario) title() string {
	if c.cpuLimit == 0 || c.cpuLimit == 1 { // the suite's title has those
		return c.server.name
	}
	return fmt.Sprintf("%s under %v", c.server, c.cpuLimit)
}

// The suites' names.
const (
	mainSuite       = "main"
	addedSuite      = "more-servers"
	unlimitedSuite  = "no-cpu-limit"
	fractionalSuite = "fractional"
	computeSuite    = "compute"
)

var (
	mainServers     = []server{caddy, etcd, opa}
	usualLoads      = []load{fullLoad, poisson75, poisson60, bursts}
	usualCandidates = slices.Concat(peers, imports)

	suites = []suite{
		{mainSuite, "Three servers under a CPU limit of 1", scenarios(mainServers, 1, usualLoads...), candidates},
		{addedSuite, "Three other kinds of server, under a CPU limit of 1", scenarios([]server{proxy, grpc, largeHeap}, 1, usualLoads...), usualCandidates},
		{unlimitedSuite, "A memory limit and no CPU limit", scenarios(mainServers, 0, fullLoad, poisson75), usualCandidates},
		{fractionalSuite, "A CPU limit of 1.5", scenarios(mainServers, 1.5, fullLoad), usualCandidates},
		{computeSuite, "A server that only computes", []scenario{
			{hash, 1, loads},
			{hash, 0.5, []load{fullLoad}},
			{hash, 1.5, []load{fullLoad}},
			{unevenHash, 1, []load{poisson60}},
			{crowdedHash, 1.5, []load{fullLoad}},
		}, []candidate{goDefault, automaxprocs, adaptive}},
	}
)

func scenarios(servers []server, cpuLimit float64, loads ...load) []scenario {
	var all []scenario
	for _, s := range servers {
		all = append(all, scenario{s, cpuLimit, loads})
	}
	return all
}
