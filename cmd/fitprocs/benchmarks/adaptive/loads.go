package main

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	generator "github.com/fitprocs/fitprocs/cmd/fitprocs/internal/load"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweep"
)

// requestTime is the CPU time of a hashing request on any machine, so that the
// rates below are the same share of the CPU limit everywhere.
const requestTime = 1300 * time.Microsecond

type load struct {
	name, title string
	cpuLimit    float64
	specs       []results.LoadSpec
	server      []string
	turn        time.Duration // of loads that alternate
	minDuration time.Duration // of a run

	extraWarmUp time.Duration // further warm-up
}

func loads(blocks int) []load {
	words := func(format string, args ...any) []string { return strings.Fields(fmt.Sprintf(format, args...)) }
	poisson := func(share float64, burst int) []results.LoadSpec {
		return []results.LoadSpec{sweep.FixedRate(math.Floor(share/requestTime.Seconds()), generator.Poisson, burst)}
	}
	hash := words("hash --blocks %d", blocks)
	closed, bursts := []results.LoadSpec{sweep.FullLoad(0)}, poisson(0.3, 12)
	fullLoad := func(name string, cpuLimit float64) load {
		return load{name: name, title: fmt.Sprintf("CPU limit %v, full load on 8 connections", cpuLimit), cpuLimit: cpuLimit, specs: closed, server: hash}
	}
	return []load{
		fullLoad("full-1", 1), fullLoad("full-1.5", 1.5), fullLoad("full-1.25", 1.25), fullLoad("full-1.1", 1.1), fullLoad("full-0.5", 0.5),
		{name: "bursts", title: "CPU limit 1, bursts of 12 at 30% load", cpuLimit: 1, specs: bursts, server: hash},
		{name: "poisson", title: "CPU limit 1, Poisson at 70% load", cpuLimit: 1, specs: poisson(0.7, 1), server: hash},
		{name: "alloc", title: "CPU limit 1, allocation-heavy, full load", cpuLimit: 1, specs: closed, server: words("gc")},
		{
			name: "mixed", title: "CPU limit 1, 1 request in 20 is 20× longer, Poisson at 60% load", cpuLimit: 1, specs: poisson(0.6*4/1.95, 1),
			server: words("hash --blocks %d --long-every 20 --long-factor 20", blocks/4),
		},
		{
			name: "alternating", title: "CPU limit 1, alternating every 2 s", cpuLimit: 1, specs: slices.Concat(bursts, closed),
			server: hash, turn: 2 * time.Second, minDuration: 4 * time.Second,
		},
		{
			name: "neighbour", title: "CPU limit 1.5, full load, beside another busy process", cpuLimit: 1.5, specs: closed,
			server: slices.Concat(hash, words("--neighbour")), extraWarmUp: time.Second,
		},
	}
}

// blocksPerRequest times the hash workload's blocks of 4 KiB.
func blocksPerRequest() int {
	const batch = 256
	data := make([]byte, batch*4<<10)
	times := make([]time.Duration, 201)
	for i := range times {
		start := time.Now()
		sha256.Sum256(data)
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return max(int(requestTime*batch/times[len(times)/2]), 4)
}
