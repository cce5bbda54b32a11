package adaptive

import (
	"math/rand"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/internal/policy"
)

// This file simulates a Go server under a CPU limit. It models the kernel's periods and
// slices, counters that are updated only at ticks, Ps that poll the network when they
// have no work, and garbage collections that delay a change of GOMAXPROCS.
//
// The extra CPU that more Ps cost is one number, costRatio, which was measured with two
// Ps against one. Results for a very high GOMAXPROCS are therefore too good.

const (
	ms       = time.Millisecond
	simStep  = 50 * time.Microsecond
	simSlice = 5 * ms
	simTick  = 4 * ms
	// sysmon polls the network if the Ps have not for this long.
	simNetpoll = 10 * ms
	simObjects = 30 // allocated for each request
)

type scenario struct {
	cpus   int
	quota  float64
	period time.Duration // 100ms if zero
	work   time.Duration // a request's CPU time

	// costRatio multiplies work while GOMAXPROCS is above the CPU limit; 0 means 1.
	costRatio        float64
	allocatesNothing bool

	connections int     // for full load
	load        float64 // for a fixed rate, as a share of the CPU limit
	burst       int
	// If both kinds of load are set, they take turns of this length.
	alternate time.Duration

	sidecar float64       // CPUs that another process wants; 1 means that it is always busy
	gcEvery time.Duration // a collection starts this often
	gcLasts time.Duration
}

type outcome struct {
	rps                       float64
	fullLoadP99, fixedRateP99 time.Duration
	throttled                 float64 // share of periods
	changes                   float64 // a second
}

func (o outcome) p99() time.Duration { return max(o.fullLoadP99, o.fixedRateP99) }

type request struct {
	due, left  time.Duration
	atFullLoad bool
}

// thread is a P or the sidecar. drawn is the quota that its CPU has taken from the pool.
type thread struct {
	request   *request
	drawn     time.Duration
	uncharged time.Duration // not yet in the counters
}

type simulation struct {
	scenario
	rng        *rand.Rand
	controller *chooser
	now        time.Duration

	pool, nextRefill          time.Duration
	denied                    time.Duration // in this period
	throttledNow              bool
	periods, throttledPeriods int64

	width            int
	ps               []thread
	other            thread
	otherWork        time.Duration
	arrived, queue   []*request
	lastPoll         time.Duration
	nextArrival      time.Duration
	fullLoadInFlight int
	counters         Sample
	nextSample       time.Duration
	wanted, changes  int
	wantedSince      time.Duration

	fullLoadLatencies, fixedRateLatencies []time.Duration
}

// simulate runs a scenario with a fixed GOMAXPROCS, or with the controller if width is
// 0.
func simulate(sc scenario, width int, length time.Duration, seed int64) outcome {
	if sc.period == 0 {
		sc.period = 100 * ms
	}
	s := &simulation{scenario: sc, rng: rand.New(rand.NewSource(seed)), width: width}
	s.pool, s.nextRefill = scale(sc.period, sc.quota), scale(sc.period, s.rng.Float64())
	if width == 0 {
		s.controller = newChooser(policy.Adaptive{Quota: sc.quota, Period: sc.period, Max: sc.cpus})
		s.width = s.controller.Widest()
	}
	s.wanted, s.ps = s.width, make([]thread, min(s.width, sc.cpus))

	const warmUp = time.Second
	for s.now < warmUp {
		s.step()
	}
	s.fullLoadLatencies, s.fixedRateLatencies, s.periods, s.throttledPeriods, s.changes = nil, nil, 0, 0, 0
	for s.now < warmUp+length {
		s.step()
	}
	return outcome{
		rps:         float64(len(s.fullLoadLatencies)+len(s.fixedRateLatencies)) / length.Seconds(),
		fullLoadP99: p99(s.fullLoadLatencies), fixedRateP99: p99(s.fixedRateLatencies),
		throttled: float64(s.throttledPeriods) / float64(s.periods),
		changes:   float64(s.changes) / length.Seconds(),
	}
}

func p99(latencies []time.Duration) time.Duration {
	if len(latencies) == 0 {
		return 0
	}
	slices.Sort(latencies)
	return latencies[len(latencies)*99/100]
}

func (s *simulation) step() {
	s.now += simStep
	if s.now >= s.nextRefill {
		s.pool, s.nextRefill = scale(s.period, s.quota), s.nextRefill+s.period
		s.periods++
		if s.throttledNow {
			s.throttledPeriods++
		}
		s.throttledNow, s.counters.Throttled, s.denied = false, s.counters.Throttled+s.denied, 0
	}
	s.arrive()
	s.runSidecar()
	for i := 0; i < min(s.width, len(s.ps)); i++ {
		s.runP(&s.ps[i])
	}
}

func (s *simulation) arrive() {
	fullLoadTurn := s.connections > 0 && (s.alternate == 0 || s.now/s.alternate%2 == 0)
	for fullLoadTurn && s.fullLoadInFlight < s.connections {
		s.arrived = append(s.arrived, &request{s.now, s.work, true})
		s.fullLoadInFlight++
	}
	for s.load > 0 && s.now >= s.nextArrival {
		burst := max(s.burst, 1)
		for i := 0; i < burst && !fullLoadTurn; i++ {
			s.arrived = append(s.arrived, &request{s.now, s.work, false})
		}
		s.nextArrival += scale(s.work, s.rng.ExpFloat64()*float64(burst)/(s.load*s.quota))
	}
}

// draw reports whether t's CPU has quota for a step.
func (s *simulation) draw(t *thread) bool {
	if t.drawn <= 0 {
		take := min(s.pool, simSlice)
		s.pool, t.drawn = s.pool-take, t.drawn+take
	}
	if t.drawn <= 0 {
		s.throttledNow, s.denied = true, s.denied+simStep
	}
	return t.drawn > 0
}

// spend runs t for a step, and charges it at the next tick.
func (s *simulation) spend(t *thread, share float64) time.Duration {
	used := scale(simStep, share)
	t.drawn, t.uncharged = t.drawn-used, t.uncharged+used
	if t.uncharged >= simTick {
		s.charge(t)
	}
	return used
}

func (s *simulation) charge(t *thread) {
	s.counters.Group += t.uncharged
	if t != &s.other {
		s.counters.Own += t.uncharged
	}
	t.uncharged = 0
}

// goIdle returns all but a millisecond of an idle CPU's quota to the pool, as the kernel
// does.
func (s *simulation) goIdle(t *thread) {
	s.charge(t)
	if t.drawn > ms {
		s.pool, t.drawn = s.pool+t.drawn-ms, ms
	}
}

// share is the part of a CPU that each thread gets when they outnumber the CPUs.
func (s *simulation) share() float64 {
	if s.otherWork > 0 && s.width >= s.cpus && s.ps[len(s.ps)-1].request != nil {
		return float64(s.cpus) / float64(s.cpus+1)
	}
	return 1
}

func (s *simulation) runSidecar() {
	if s.now%(10*ms) == 0 {
		s.otherWork += scale(10*ms, s.sidecar)
	}
	if s.otherWork <= 0 {
		s.goIdle(&s.other)
	} else if s.draw(&s.other) {
		s.otherWork -= s.spend(&s.other, s.share())
	}
}

func (s *simulation) runP(p *thread) {
	if p.request == nil {
		timerDue := s.controller != nil && s.now >= s.nextSample
		if !timerDue && len(s.queue)+len(s.arrived) == 0 {
			s.goIdle(p)
			return
		}
		if !s.draw(p) {
			return
		}
		if timerDue {
			s.charge(p)
			s.control()
			return
		}
		if len(s.queue) == 0 || s.now-s.lastPoll > simNetpoll {
			// The poller hands over its goroutines newest first.
			slices.Reverse(s.arrived)
			s.queue, s.arrived, s.lastPoll = append(s.queue, s.arrived...), s.arrived[:0], s.now
		}
		p.request, s.queue = s.queue[0], s.queue[1:]
	}
	if !s.draw(p) {
		return
	}
	r := p.request
	progress := s.spend(p, s.share())
	if s.width > max(int(s.quota), 1) {
		progress = scale(progress, 1/max(s.costRatio, 1))
	}
	if r.left -= progress; r.left > 0 {
		return
	}
	if !s.allocatesNothing {
		s.counters.Work += simObjects
	}
	p.request = nil
	if r.atFullLoad {
		s.fullLoadInFlight--
		s.fullLoadLatencies = append(s.fullLoadLatencies, s.now-r.due)
	} else {
		s.fixedRateLatencies = append(s.fixedRateLatencies, s.now-r.due)
	}
}

func (s *simulation) control() {
	if s.wanted == s.width {
		s.counters.At = s.now
		step := s.controller.Next(s.counters)
		s.wanted, s.wantedSince, s.nextSample = step.Width, s.now, s.now+step.Wait
		if s.wanted == s.width {
			return
		}
	}
	if s.gcEvery > 0 && s.now%s.gcEvery < s.gcLasts {
		s.nextSample = s.now - s.now%s.gcEvery + s.gcLasts
		return
	}
	for i := s.wanted; i < s.width; i++ {
		if p := &s.ps[i]; p.request != nil {
			s.queue, p.request = append(s.queue, p.request), nil
		}
		s.goIdle(&s.ps[i])
	}
	s.width = s.wanted
	s.counters.Changing += s.now - s.wantedSince + 30*time.Microsecond
	s.changes++
}
