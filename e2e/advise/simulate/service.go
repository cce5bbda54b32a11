// Package simulate makes up the history of a cluster's Go services, whose true needs are
// therefore known. It models Go's collector, the CPU limit and the kernel's kills, and gives
// the series that the kubelet, kube-state-metrics and the programs would have exported.
package simulate

import (
	"math"
	"math/rand/v2"
	"time"
)

// MiB is the unit in which services are described.
const MiB = 1 << 20

// Client is the library that exports a program's metrics.
type Client int

// The clients.
const (
	Current       Client = iota // client_golang 1.20 or later
	Old                         // an earlier one, which does not export Go's settings
	OpenTelemetry               // whose series name the pod in its own way
	Fitprocs                    // Current, with the import heapbudget and fitprom
	NotGo
)

// Settings are what a service is given. Zero is none, and for GOGC the default.
type Settings struct {
	CPURequest, CPULimit, MemoryRequest, MemoryLimit float64
	GOMAXPROCS, GOMEMLIMIT, GOGC                     float64
}

// Service is a workload with one container. Its amounts are those of one pod at the busiest
// time of day, in bytes, CPUs and seconds.
type Service struct {
	Cluster, Namespace, Kind, Name string
	Pods                           int
	Client                         Client
	Settings

	CPU, Allocation float64 // without the collector's CPU
	// Live is at its peak, and Swing is the share of it that goes at night.
	Live, Swing float64
	Leak        float64 // a second
	// These two add to the live heap: for StartFor after each start, and for SpikeFor once a day.
	Start, Spike       float64
	StartFor, SpikeFor time.Duration
	Outside, Cache     float64 // C's memory, and files that are read again and again
	// Collecting is a collection's CPU time for each live MiB.
	Collecting time.Duration

	// IsBusy says when it has any load. Nil is always.
	IsBusy        func(time.Time) bool
	ReplacedEvery time.Duration
	// Holdout is how many of the pods have no heap budget.
	Holdout int
	// IsScraped says when Prometheus works. Nil is always.
	IsScraped func(time.Time) bool
	// ScrapedTwice adds a second job. Autoscaled names a resource that an autoscaler goes by.
	ScrapedTwice bool
	Autoscaled   string
	// HasNoContainerLabel is as with scraping by annotations.
	HasNoContainerLabel bool

	// HasAgent adds the metrics of fitprocs serve.
	HasAgent bool

	// Outcome is what has happened since the last call of [Service.Give].
	Outcome Outcome

	random     *rand.Rand
	pods       []*pod
	generation int
	replacedAt time.Time
}

// Outcome is what happened to all of a service's pods.
type Outcome struct {
	Kills int
	// Short is the CPU time that they wanted and did not get, and Collecting what the collector took.
	Wanted, Short, Collecting float64
	// These are as the scrapes saw them.
	PeakWorkingSet float64
	CPUs           []float64
}

// Give changes the settings, which replaces the pods.
func (s *Service) Give(settings Settings) {
	if s.Outcome = (Outcome{}); settings != s.Settings {
		s.Settings, s.pods = settings, nil
	}
}

const (
	nodeCPUs = 32
	overhead = 5 * MiB // of Go's runtime
	stacks   = 1 * MiB
)

// A process is a run of the program. Counters are totals since its start.
type process struct {
	started, collected                 time.Time
	marked, heap, held, reserved, gogc float64
	allocated, cycles, requests        float64
	cpu, periods, throttled            float64
	isSweeping                         bool
}

type pod struct {
	*Service
	process
	name, owner string
	created     time.Time
	speed       float64 // of its node
	isHeldOut   bool
	restarts    int
	backOff     time.Duration
	series      []*Series
}

func (p *pod) start(now time.Time) {
	p.process, p.series = process{started: now, collected: now, gogc: 100}, nil
}

func (p *pod) procs() float64 {
	switch {
	case p.GOMAXPROCS > 0:
		return p.GOMAXPROCS
	case p.CPULimit == 0:
		return nodeCPUs
	case p.Client == Fitprocs:
		return math.Ceil(p.CPULimit)
	}
	return max(2, math.Ceil(p.CPULimit))
}

func (p *pod) gomemlimit() float64 {
	switch {
	case p.GOMEMLIMIT > 0:
		return p.GOMEMLIMIT
	case p.Client == Fitprocs && p.MemoryLimit > 0:
		return 0.9*p.MemoryLimit - p.Outside
	}
	return math.MaxInt64
}

func (p *pod) budget() float64 {
	if p.Client != Fitprocs || p.isHeldOut {
		return 0
	}
	return p.MemoryLimit / 10
}

// load is 1 at noon and a quarter of that at midnight.
func load(now time.Time) float64 {
	return 0.625 - 0.375*math.Cos(2*math.Pi*float64(now.Unix()%86400)/86400)
}

func (p *pod) live(now time.Time) float64 {
	age := now.Sub(p.started)
	live := p.Live*(1-p.Swing*(1-load(now))/0.75) + p.Leak*age.Seconds()
	if age <= p.StartFor {
		live += p.Start
	}
	if sinceSpike := now.Sub(now.Truncate(24 * time.Hour).Add(3 * time.Hour)); sinceSpike > 0 && sinceSpike <= p.SpikeFor {
		live += p.Spike
	}
	return live
}

// goal is the size at which the heap is next collected.
func (p *pod) goal() float64 {
	goal := max(p.marked*(1+p.gogc/100), 4*MiB*p.gogc/100)
	if p.gogc < 0 {
		goal = math.MaxInt64
	}
	return max(min(goal, (p.gomemlimit()-overhead-stacks)/1.05), 1.02*p.marked)
}

func (p *pod) collect(now time.Time, live float64) {
	p.marked, p.heap, p.collected, p.gogc = live, live, now, 100+100*p.budget()/max(live, 4*MiB)
	if p.GOGC != 0 {
		p.gogc = p.GOGC
	}
	p.cycles++
}

// advance runs the process for the time up to now.
func (p *pod) advance(now time.Time, length time.Duration) {
	if !now.After(p.started) {
		return
	}
	seconds, live := length.Seconds(), p.live(now)
	if p.cycles == 0 {
		p.series = nil // it has more now
		p.collect(now, live)
	}
	demand := load(now) * math.Exp(0.1*p.random.NormFloat64())
	if p.IsBusy != nil && !p.IsBusy(now) {
		demand = 0
	}
	perCycle := p.Collecting.Seconds() * live / MiB
	own := p.CPU * demand / p.speed
	collector := min(p.Allocation*demand/max(p.goal()-p.marked, 1)*perCycle, own) // Go caps it at half
	capacity := p.procs()
	if p.CPULimit > 0 {
		capacity = min(capacity, p.CPULimit)
	}
	served := min(1, capacity/(own+collector))
	p.useCPU(served*(own+collector), seconds)
	p.requests += 1000 * demand * served * seconds
	p.Outcome.Wanted += (own + collector) * seconds
	p.Outcome.Short += (1 - served) * (own + collector) * seconds
	p.Outcome.Collecting += served * collector * seconds

	// A collection starts a little before the goal, and one is forced every two minutes.
	allocated := p.Allocation*demand*served*seconds + max(0, live-p.live(now.Add(-length)))
	p.allocated, p.heap, p.isSweeping = p.allocated+allocated, max(p.heap+allocated, live), false
	peak := p.heap
	if trigger := p.marked + 0.97*(p.goal()-p.marked); p.heap >= trigger {
		left := p.heap - max(trigger, live)
		p.collect(now, live)
		gap := 0.97 * (p.goal() - live)
		more := math.Floor(left / gap)
		p.cycles, p.heap = p.cycles+more, live+left-more*gap
		if peak = max(trigger, p.heap); more > 0 {
			peak = max(peak, live+gap)
		}
		p.isSweeping = p.random.Float64() < (1+more)*gap/(4<<30)/seconds // at 4 GiB a second
	} else if p.gogc >= 0 && now.Sub(p.collected) >= 2*time.Minute {
		p.collect(now, live)
	}
	// Go gives back what is beyond its goal within minutes.
	base := overhead/p.speed + stacks
	p.held = max(1.04*peak+base, min(p.held, max(0.8*p.held, 1.04*p.goal()+base)))
	p.reserved = max(p.reserved, 1.02*p.held+4*MiB)
	if p.MemoryLimit > 0 && p.held+p.Outside > p.MemoryLimit {
		p.restarts++
		p.Outcome.Kills++
		// The kubelet waits twice as long each time, unless the last run lasted.
		if now.Sub(p.started) >= 10*time.Minute {
			p.backOff = 0
		}
		p.start(now.Add(p.backOff))
		p.backOff = min(max(2*p.backOff, 10*time.Second), 5*time.Minute)
	}
}

// useCPU throttles threads that can outrun the limit, the more the nearer their mean use is to it.
func (p *pod) useCPU(cpus, seconds float64) {
	p.cpu += cpus * seconds
	p.periods += 10 * seconds
	if p.CPULimit > 0 && p.procs() > p.CPULimit {
		p.throttled += 10 * seconds * math.Pow(cpus/p.CPULimit, 1+8*p.CPULimit/p.procs())
	}
}

func (p *pod) workingSet() float64 {
	all := p.held + p.Outside + p.Cache
	if p.MemoryLimit > 0 {
		return min(all, p.MemoryLimit)
	}
	return all
}
