package advise

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

// An experiment is a simulated holdout. Pods differ for life, by their nodes and their share of
// the requests, and all follow a load that swings widely and grows.
type experiment struct {
	name         string
	pods, deploy int // how many run at once, and for how many steps
	share        float64
	slowNodes    float64 // the share of pods that take half as much CPU again
}

func (e experiment) run(random *rand.Rand, ratio float64) *Comparison {
	g := history.Grid{End: week.End, Step: week.Step, Steps: 24}
	c := container("app")
	for first := 0; first < g.Steps; first += e.deploy {
		for range e.pods {
			r, arm, cost := &history.Replica{}, history.InTreated, ratio
			if random.Float64() < e.share {
				arm, cost = history.InHoldout, 1
			}
			if random.Float64() < e.slowNodes {
				cost *= 1.5
			}
			noise := func(spread float64) float64 { return math.Exp(spread * random.NormFloat64()) }
			cost, traffic, memory := cost*noise(0.08), noise(0.1), noise(0.1)
			for step := first; step < min(first+e.deploy, g.Steps); step++ {
				requests := traffic * (1.2 + math.Sin(float64(step)/4)) * float64(20+step) * noise(0.05)
				for f, value := range (figures{
					arm: 1, history.Exists: 1, history.Requests: requests, history.CPU: requests * cost * noise(0.03), history.WorkingSet: memory * noise(0.02),
					history.Latency: cost * noise(0.4), history.Throttled: max(0, requests*cost/100-0.8),
				}) {
					r.Series[f].Raise(step, value)
				}
			}
			c.Replicas = append(c.Replicas, r)
		}
	}
	return compareArms(pastOf(c, g))
}

var experiments = []experiment{
	{"8 pods, half held out", 8, 24, 0.5, 0},
	{"30 pods, a tenth held out", 30, 24, 0.1, 0},
	{"30 pods, a fifth of them on slow nodes", 30, 24, 0.2, 0.2},
	{"6 pods that are replaced twice", 6, 8, 0.3, 0},
}

var trials = flag.Int("trials", 300, "of each simulated holdout")

// With -v this prints the manual's table.
func TestHoldoutsAreRarelyWrong(t *testing.T) {
	const ratio = 0.8
	for i, e := range experiments {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(i), 0))
			var alike, falseGains, unlike, covered, found float64
			for range *trials {
				if c := e.run(random, 1); min(c.HoldoutPods, c.TreatedPods) >= leastReplicas {
					if alike++; slices.ContainsFunc(c.Measures, func(m Measure) bool { return m.Verdict == Lower }) {
						falseGains++
					}
				} else if slices.ContainsFunc(c.Measures, func(m Measure) bool { return m.Verdict != TooFew || m.Low != nil }) {
					t.Fatalf("a verdict from too few pods: %+v", c)
				}
				if c := e.run(random, ratio); min(c.HoldoutPods, c.TreatedPods) >= leastReplicas {
					perRequest := c.Measures[3]
					if unlike++; *perRequest.Low <= ratio-1 && ratio-1 <= *perRequest.High {
						covered++
					}
					if perRequest.Verdict == Lower {
						found++
					}
				}
			}
			t.Logf("| %s | %.0f | %.1f%% | %.1f%% | %.0f%% |", e.name, alike, 100*falseGains/alike, 100*covered/unlike, 100*found/unlike)
			if alike < float64(*trials)/2 || falseGains > alike/20 || covered < 0.95*unlike || found == 0 {
				t.Fail()
			}
		})
	}
}

func TestRestartsAreCountedByArm(t *testing.T) {
	failing := set(replica(figures{history.InTreated: 1}), 100, week.Steps, figures{history.Restarts: 4, history.InTreated: unknown})
	c := adviseOn(container("app", replica(figures{history.InHoldout: 1}), failing)).Workloads[0].Holdout
	if !strings.HasSuffix(c.Summary(), "0 restarts in the holdout and 4 among the treated") {
		t.Error(c.Summary())
	}
}
