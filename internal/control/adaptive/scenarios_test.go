package adaptive

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/policy"
)

const (
	handler   = 1300 * time.Microsecond
	simLength = 10 * time.Second
)

func fullLoad(cpus int, quota float64) scenario {
	return scenario{cpus: cpus, quota: quota, work: handler, connections: 8 * max(int(quota), 1)}
}

func bursts(cpus int, quota float64) scenario {
	return scenario{cpus: cpus, quota: quota, work: handler, load: 0.3, burst: 12 * int(quota)}
}

func poisson(cpus int, quota, load float64) scenario {
	return scenario{cpus: cpus, quota: quota, work: handler, load: load}
}

// realServer is modelled on measurements of etcd. load is a share of what one P serves
// at full load, where each request costs less than it does at a lighter load.
func realServer(load float64, burst int) scenario {
	const fullLoad, lighter = 600 * time.Microsecond, 770 * time.Microsecond
	if load == 0 {
		return scenario{cpus: 2, quota: 1, work: fullLoad, costRatio: 1.34}
	}
	return scenario{cpus: 2, quota: 1, work: lighter, costRatio: 1.22, load: load * rate(lighter, fullLoad), burst: burst}
}

// The simulator is useful only as long as it reproduces real measurements. These were
// taken on 2 cores, of etcd and of a handler that hashes for 1.3 ms.
func TestSimulatorMatchesRealRuns(t *testing.T) {
	etcd := realServer(0, 0)
	etcd.connections = 8
	for _, real := range []struct {
		scenario
		width    int
		rps, p99 float64
	}{
		{fullLoad(2, 1), 1, 748, 20.0}, {fullLoad(2, 1), 2, 741, 75.4},
		{fullLoad(2, 1.5), 1, 751, 19.9}, {fullLoad(2, 1.5), 2, 1110, 42.4},
		{fullLoad(2, 1.25), 2, 924, 54.5}, {fullLoad(2, 1.1), 2, 814, 67.3},
		{fullLoad(2, 0.5), 1, 373, 75.5}, {fullLoad(2, 0.5), 2, 368, 104.5},
		{etcd, 1, 1654, 8.4}, {etcd, 2, 1232, 49.5},
		{bursts(2, 1), 1, 247, 37.9}, {bursts(2, 1), 2, 248, 16.4},
	} {
		got := simulate(real.scenario, real.width, 2*simLength, 1)
		p99 := got.p99().Seconds() * 1000
		if math.Abs(got.rps/real.rps-1) > 0.1 || math.Abs(p99/real.p99-1) > 0.25 {
			t.Errorf("%+v at %d: simulated %.0f/s and %.0f ms, real %.0f/s and %.0f ms", real.scenario, real.width, got.rps, p99, real.rps, real.p99)
		}
	}
}

// typical returns the run with the median p99. Under random arrivals near the
// quota, one run's p99 depends on whether it met a rare overload.
func typical(sc scenario, width int) outcome {
	runs := make([]outcome, 1)
	if sc.load > 0 {
		runs = make([]outcome, 9)
	}
	for i := range runs {
		runs[i] = simulate(sc, width, simLength, int64(2+i))
	}
	slices.SortFunc(runs, func(a, b outcome) int { return cmp.Compare(a.p99(), b.p99()) })
	return runs[len(runs)/2]
}

func TestAsGoodAsTheBestFixedWidth(t *testing.T) {
	with := func(s scenario, change func(*scenario)) scenario { change(&s); return s }
	for name, sc := range map[string]scenario{
		"quota 1":                fullLoad(2, 1),
		"quota 1.1":              fullLoad(2, 1.1),
		"quota 1.5":              fullLoad(2, 1.5),
		"quota 1.9":              fullLoad(2, 1.9),
		"quota 0.5":              fullLoad(2, 0.5),
		"2 of 24":                fullLoad(24, 2),
		"7.5 of 64":              fullLoad(64, 7.5),
		"bursts":                 bursts(2, 1),
		"poisson":                poisson(2, 1, 0.7),
		"poisson at 85%":         poisson(2, 1, 0.85),
		"real server, bursts":    realServer(0.25, 8),
		"real server at 60%":     realServer(0.6, 1),
		"real server at 75%":     realServer(0.75, 1),
		"real server, full load": with(realServer(0, 0), func(s *scenario) { s.connections = 8 }),
		"real server, 1.5":       with(realServer(0, 0), func(s *scenario) { s.connections, s.quota = 8, 1.5 }),
		"no allocations":         with(realServer(0.75, 1), func(s *scenario) { s.costRatio, s.allocatesNothing = 1.1, true }),
		"poisson, 1.5":           poisson(2, 1.5, 0.8),
		"short requests":         with(fullLoad(2, 1), func(s *scenario) { s.work, s.connections = 200*time.Microsecond, 32 }),
		"long period":            with(fullLoad(2, 1), func(s *scenario) { s.period = 500 * ms }),
		"short period":           with(fullLoad(2, 1.5), func(s *scenario) { s.period = 20 * ms }),
		"slow collections":       with(fullLoad(2, 1.5), func(s *scenario) { s.gcEvery, s.gcLasts = 70*ms, 30*ms }),
		"busy sidecar":           with(fullLoad(2, 1.5), func(s *scenario) { s.sidecar = 1 }),
		"moderate sidecar":       with(fullLoad(2, 1), func(s *scenario) { s.sidecar = 0.3 }),
		"sidecar, 1.5 CPUs":      with(fullLoad(2, 1.5), func(s *scenario) { s.sidecar = 0.4 }),
	} {
		t.Run(name, func(t *testing.T) {
			var fixed []outcome
			bestRPS, bestP99 := 0.0, time.Duration(math.MaxInt64)
			for width := max(int(sc.quota), 1); width <= int(sc.quota)+1; width++ {
				fixed = append(fixed, typical(sc, width))
				bestRPS = max(bestRPS, fixed[len(fixed)-1].rps)
			}
			for _, f := range fixed {
				if f.rps >= 0.9*bestRPS {
					bestP99 = min(bestP99, f.p99())
				}
			}
			if got := typical(sc, 0); got.rps < 0.97*bestRPS || got.p99() > scale(bestP99, 1.15) {
				t.Errorf("%.0f/s and p99 %v; the best fixed have %.0f/s and %v", got.rps, got.p99(), bestRPS, bestP99)
			}
		})
	}
}

// steady is a process under a CPU limit of 1, whose work would take load CPUs on one P.
type steady struct {
	*chooser
	Sample
	load float64
}

func newSteady(load float64) *steady {
	return &steady{chooser: newChooser(policy.Adaptive{Quota: 1, Max: 2}), load: load}
}

// timeWide runs it for a while, and returns the share of that time for which it was wide.
func (p *steady) timeWide(length time.Duration, costRatio float64) (share float64) {
	for step, end := p.Next(p.Sample), p.At+length; p.At < end; step = p.Next(p.Sample) {
		spend(&p.Sample, step.Wait, [...]float64{1: p.load, 2: p.load * costRatio}[step.Width])
		p.Work += uint64(p.load * float64(step.Wait/(10*time.Microsecond)))
		share += float64(step.Width-1) * rate(step.Wait, length)
	}
	return share
}

func TestAnOutdatedCostRatioIsMeasuredAgain(t *testing.T) {
	p := newSteady(0.7)
	costly := p.timeWide(5*time.Minute, 1.5)
	p.timeWide(2*time.Minute, 1.05)
	if cheap := p.timeWide(time.Minute, 1.05); costly > 0.1 || cheap < 0.99 {
		t.Errorf("wide for %.2f of the time while that was costly, and %.2f once it was cheap", costly, cheap)
	}
}

func TestWhatRunningWideWastesCountsAgainstIt(t *testing.T) {
	for _, c := range []struct {
		load, costRatio float64
		isWide          bool
	}{{0.65, 1.25, false}, {0.3, 1.25, true}, {0.3, 2, true}, {0.65, 1, true}} { // all of them fit within the limit
		p := newSteady(0.95) // a busy spell, in which it learns the cost
		p.timeWide(time.Second, c.costRatio)
		p.load = c.load
		if wide := p.timeWide(time.Minute, c.costRatio); c.isWide && wide < 0.95 || !c.isWide && wide > 0.2 {
			t.Errorf("%+v: wide for %.2f of the time", c, wide)
		}
	}
}

func TestAColdStartIsNotTakenForTheCostOfRunningWide(t *testing.T) {
	p := newSteady(0.6)
	for step := p.Next(p.Sample); !step.Narrow; step = p.Next(p.Sample) {
		spend(&p.Sample, step.Wait, 2)
		p.Work, p.Mapped = p.Work+1000, p.Mapped+4<<20
	}
	if wide := p.timeWide(5*time.Second, 1); wide < 0.9 {
		t.Errorf("wide for %.2f of the time", wide)
	}
}

func TestAlternatingLoad(t *testing.T) {
	sc := bursts(2, 1)
	sc.connections, sc.alternate = 8, 2*time.Second
	one, two, got := simulate(sc, 1, 2*simLength, 3), simulate(sc, 2, 2*simLength, 3), simulate(sc, 0, 2*simLength, 3)
	if got.fullLoadP99 > scale(one.fullLoadP99, 1.15) || got.fixedRateP99 > scale(two.fixedRateP99, 1.15) {
		t.Errorf("adaptive %+v\n1: %+v\n2: %+v", got, one, two)
	}
}

func TestSettlesAtFullLoad(t *testing.T) {
	for seed := int64(0); seed < 5; seed++ {
		if got := simulate(fullLoad(2, 1), 0, simLength, seed); got.changes > 0 || got.throttled > 0.02 {
			t.Errorf("seed %d: %+v", seed, got)
		}
	}
}

// The simulated table of docs/evidence/benchmarks.md.
func Example_largeHosts() {
	for _, host := range []struct{ quota, cpus int }{{2, 24}, {8, 64}} {
		quota := float64(host.quota)
		for i, sc := range []scenario{fullLoad(host.cpus, quota), bursts(host.cpus, quota), poisson(host.cpus, quota, 0.7)} {
			fmt.Printf("| %d of %d, %s |", host.quota, host.cpus, [...]string{"full load", "bursts at 30%", "Poisson at 70%"}[i])
			for _, width := range []int{0, host.quota, 2 * host.quota, host.cpus} {
				fmt.Printf(" %.0f |", simulate(sc, width, simLength, 1).p99().Seconds()*1000)
			}
			fmt.Println()
		}
	}
	// Output:
	// | 2 of 24, full load | 19 | 19 | 59 | 91 |
	// | 2 of 24, bursts at 30% | 4 | 48 | 21 | 3 |
	// | 2 of 24, Poisson at 70% | 1 | 7 | 2 | 1 |
	// | 8 of 64, full load | 19 | 19 | 59 | 91 |
	// | 8 of 64, bursts at 30% | 4 | 48 | 21 | 4 |
	// | 8 of 64, Poisson at 70% | 1 | 2 | 1 | 1 |
}
