//go:build linux

package library

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func roundUp(quota float64) int { return int(math.Ceil(quota)) }

func TestQuotaAtTheStart(t *testing.T) {
	needTwoCPUs(t)
	for _, name := range []string{"auto", autoGo121} {
		for _, c := range []struct{ parent, leaf float64 }{{0, 0.2}, {0, 1}, {0, 1.5}, {1, 0}, {1.5, 0.5}} {
			t.Run(fmt.Sprintf("%s/parent %v, leaf %v", name, c.parent, c.leaf), func(t *testing.T) {
				fx := newFixture(t, c.parent, c.leaf).launch(t, name)
				quota, binding := c.leaf, fx.leaf
				if quota == 0 {
					quota, binding = c.parent, fx.parent
				}
				wantProcs(t, fx.do("state"), roundUp(quota), fitprocs.ByFitprocs)
				fx.wantFitted(quota)
				for _, text := range []string{
					fmt.Sprint("gomaxprocs=", roundUp(quota)), "previous=", fmt.Sprint("quota=", quota), binding.Dir + "/cpu.",
					fmt.Sprint("num_cpu=", runtime.NumCPU()), runtime.Version(), "memory_limit=",
				} {
					if log := fx.log(); fx.logLines() != 1 || !strings.Contains(log, text) {
						t.Fatalf("want one line with %q", text)
					}
				}
			})
		}
	}
}

func TestFollowsChangesAndLogsEachOnce(t *testing.T) {
	needTwoCPUs(t)
	for _, name := range []string{"auto", autoGo121} {
		t.Run(name, func(t *testing.T) {
			fx := newFixture(t, 0, 1).launch(t, name)
			steps := []struct {
				do    func(*fixture)
				quota float64
			}{
				{leafQuota(1.5), 1.5}, {leafQuota(0.2), 0.2}, {leafQuota(0), 0}, {leafQuota(1), 1}, {leafQuota(0), 0},
				{parentQuota(0.5), 0.5}, {parentQuota(1.5), 1.5}, {parentQuota(1), 1},
				{func(fx *fixture) { fx.moveTo(0) }, 0}, {move(0.5), 0.5}, {move(1.5), 1.5},
			}
			for _, step := range steps {
				step.do(fx)
				fx.wantFitted(step.quota)
			}
			fx.afterTwoPolls()
			if got, want := fx.logLines(), len(steps)+1; got != want {
				t.Errorf("it logged %d lines, want %d", got, want)
			}
		})
	}
}

// On cgroup v1 a poll can fall between the two writes. That case needs a fake clock,
// and is in the root package's TestAHalfWrittenV1QuotaIsNotActedOn.
func TestFollowsAChangeOfPeriod(t *testing.T) {
	needTwoCPUs(t)
	fx := newFixture(t, 0, 1).launch(t, "auto")
	if fx.leaf.V2 {
		write(t, fx.leaf, "cpu.max", "200000 200000")
	} else {
		write(t, fx.leaf, "cpu.cfs_quota_us", "200000")
		write(t, fx.leaf, "cpu.cfs_period_us", "200000")
	}
	s := fx.afterTwoPolls()
	wantProcs(t, s, 1, fitprocs.ByFitprocs)
	if cpu := s.Status.Limits.CPU; cpu.Cores != 1 || cpu.Period != 200*time.Millisecond {
		t.Errorf("want a CPU limit of 1 with a period of 200ms, got %+v", cpu)
	}
}

// The kernel applies a cpuset one thread at a time, and a poll can fall between.
func TestAffinityThatArrivesInParts(t *testing.T) {
	needTwoCPUs(t)
	for _, name := range []string{"auto", autoGo121} {
		t.Run(name, func(t *testing.T) {
			fx := newFixture(t, 0, 0).launch(t, name)
			fx.afterTwoPolls()
			fx.pin(1, 2)
			if cpus := fx.afterTwoPolls().Status.Limits.CPUs; cpus != 1 {
				t.Errorf("it counts %d usable CPUs", cpus)
			}
			fx.pin(1, allThreads)
			wantProcs(t, fx.afterTwoPolls(), 1, anyOwner)
		})
	}
}

func TestModesThatDoNotFollow(t *testing.T) {
	needTwoCPUs(t)
	for _, c := range []struct {
		mode     string
		procs    int
		newQuota float64
	}{{"once", 1, 1.5}, {"observe", runtime.NumCPU(), 0.5}, {"off", runtime.NumCPU(), 0.5}} {
		t.Run(c.mode, func(t *testing.T) {
			fx := newFixture(t, 1, 0).launch(t, "auto", "FITPROCS_MODE="+c.mode)
			wantProcs(t, fx.do("state"), c.procs, anyOwner)
			fx.parent.SetQuota(t, c.newQuota)
			if s, changed := fx.waitFor(4*interval, func(s probe.State) bool { return s.Procs != c.procs }); changed {
				t.Errorf("GOMAXPROCS became %d", s.Procs)
			}
		})
	}
}

// Under a quota of 1.5, automaxprocs chooses 1 and fitprocs 2.
func TestDependencyOnAutomaxprocsWins(t *testing.T) {
	needTwoCPUs(t)
	for name, firstLine := range map[string]string{"automaxprocsfirst": "maxprocs: Updating", "automaxprocslast": "fitprocs: set GOMAXPROCS=2"} {
		for _, mode := range []string{"follow", "adaptive"} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				fx := newFixture(t, 0, 1.5).launch(t, name, "FITPROCS_MODE="+mode, "FITPROCS_MAX=2")
				if first, _, _ := strings.Cut(fx.log(), "\n"); !strings.Contains(first, firstLine) {
					t.Fatalf("the packages were initialised in the other order: %s", first)
				}
				wantProcs(t, fx.afterTwoPolls(), 1, fitprocs.ByProgram)
				fx.wantLog("leaving GOMAXPROCS=1 alone because the program set it")
				fx.leaf.SetQuota(t, 0)
				wantProcs(t, fx.afterTwoPolls(), 1, fitprocs.ByProgram)
				wantProcs(t, fx.do("stop"), 1, anyOwner)
			})
		}
	}
}

func TestECS(t *testing.T) {
	needTwoCPUs(t)
	g := testenv.NewCgroup(t, 0)
	var requests atomic.Int32
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch n := requests.Add(1); {
		case r.URL.Path != "/v4/id/task":
			<-r.Context().Done()
		case n == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			fmt.Fprint(w, `{"Limits": {"CPU": 0.5, "Memory": 100}, "Containers": [{"Limits": {"CPU": 2}}]}`)
		}
	}))
	t.Cleanup(agent.Close)
	variable := "ECS_CONTAINER_METADATA_URI_V4=" + agent.URL

	t.Run("auto only points to it", func(t *testing.T) {
		launch(t, g, "auto", variable+"/v4/id").wantLog("ecs/auto")
		if n := requests.Load(); n != 0 {
			t.Errorf("it made %d requests", n)
		}
	})
	t.Run("asks until answered and no more", func(t *testing.T) {
		s := launch(t, g, "ecstask", variable+"/v4/id").afterTwoPolls()
		wantProcs(t, s, 1, fitprocs.ByFitprocs)
		wantMemory(t, s, 100)
		if n := requests.Load(); n != 2 {
			t.Errorf("it made %d requests, want 2", n)
		}
	})
	t.Run("runs on without an answer", func(t *testing.T) {
		p := launch(t, g, "ecstask", variable+"/silent")
		p.wantLog("cannot read the ECS task's limits")
		wantProcs(t, p.afterTwoPolls(), runtime.NumCPU(), fitprocs.ByRuntime)
		g.SetQuota(t, 1)
		wantProcs(t, p.afterTwoPolls(), 1, fitprocs.ByFitprocs)
	})
}

func TestImporterPassesGoleak(t *testing.T) {
	g := testenv.NewCgroup(t, 1)
	for _, mode := range []string{"follow", "adaptive"} {
		if out, err := command(g, program(t, "leakcheck"), "FITPROCS_MODE="+mode).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", mode, err, out)
		}
	}
}

func TestStopLeavesNothing(t *testing.T) {
	needTwoCPUs(t)
	testenv.Root(t)
	for _, f := range append([]fault{{name: "all well"}}, faults[:2]...) {
		t.Run(f.name, func(t *testing.T) {
			fx := startTuner(t, fitprocs.ModeAdaptive)
			fx.do("stop")
			before := fx.do("state")
			fx.do(`start {"Mode": "adaptive"}`)
			end := func() {}
			if f.begin != nil {
				end = f.begin(fx)
			}
			fx.afterTwoPolls()
			fx.do("stop")
			end()
			fx.eventually("only main's goroutine and the probe's descriptors are left", func(s probe.State) bool {
				return s.Goroutines == 1 && s.Descriptors == before.Descriptors
			})
		})
	}
}

func TestThrottlingByAParentIsCounted(t *testing.T) {
	needTwoCPUs(t)
	testParentThrottling(t)
}

// Two processes together use up their parent's quota. Each has the same limit of its
// own, and never reaches that.
func testParentThrottling(t *testing.T) {
	fx := newFixture(t, 0.2, 0.2).launch(t, "auto")
	launch(t, fx.parent.Child(t, 0.2), "bare").do("load 1")
	before := fx.do("load 1").Status.Throttling
	fx.eventually("most periods count as throttled", func(s probe.State) bool {
		now := s.Status.Throttling
		periods, throttled := now.Periods-before.Periods, now.ThrottledPeriods-before.ThrottledPeriods
		return periods >= 10 && throttled > periods*3/4 && now.ThrottledTime > before.ThrottledTime
	})
}
