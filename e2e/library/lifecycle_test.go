//go:build linux

package library

import (
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
)

// lifecycle holds the guest's tests that run with either go line.
var lifecycle = []struct {
	name string
	test func(t *testing.T, program string)
}{
	{"memory limits", testMemoryLimits},
	{"program sets both values", testProgramSetsBoth},
	{"variables", testVariables},
	{"GROW=off", testNoGrow},
	{"second Start", testSecondStart},
	{"Start after Stop", testStartAfterStop},
	{"moves", testMoves},
	{"controllers enabled late", testLateControllers},
}

// goUpdatesWithin is how long to watch for an update by Go that must not come.
const goUpdatesWithin = 1500 * time.Millisecond

func testMemoryLimits(t *testing.T, name string) {
	fx := newFixture(t, 0, 0)
	write(t, fx.parent, "memory.max", "400M")
	wantMemory(t, fx.launch(t, name).do("state"), 400)
	write(t, fx.parent, "memory.max", "200M")
	wantMemory(t, fx.afterTwoPolls(), 200)
	write(t, fx.leaf, "memory.high", "100M")
	s := fx.afterTwoPolls()
	wantMemory(t, s, 100)
	if source := s.Status.Limits.Memory.Source; source != fx.leaf.Dir+"/memory.high" {
		t.Errorf("the limit's source is %s", source)
	}
	write(t, fx.leaf, "memory.high", "max")
	wantMemory(t, fx.afterTwoPolls(), 200)
	write(t, fx.parent, "memory.max", "max")
	wantMemory(t, fx.afterTwoPolls(), 0)
	write(t, fx.parent, "memory.high", "300M")
	wantMemory(t, fx.afterTwoPolls(), 300)
	write(t, fx.moveTo(0), "memory.max", "150M")
	wantMemory(t, fx.afterTwoPolls(), 150)
	wantMemory(t, fx.do("stop"), 0)
}

func testProgramSetsBoth(t *testing.T, name string) {
	fx := newFixture(t, 0, 3)
	write(t, fx.leaf, "memory.max", "400M")
	fx.launch(t, name).do("procs 5")
	write(t, fx.leaf, "memory.max", "200M")
	s := fx.afterTwoPolls()
	wantProcs(t, s, 5, fitprocs.ByProgram)
	wantMemory(t, s, 200) // fitprocs still sets GOMEMLIMIT
	fx.wantLog("leaving GOMAXPROCS=5 alone because the program set it")

	fx.do("memlimit 50")
	fx.leaf.SetQuota(t, 2)
	write(t, fx.leaf, "memory.max", "300M")
	for _, s := range []probe.State{fx.afterTwoPolls(), fx.do("stop")} {
		if s.Procs != 5 || s.MemoryLimit != 50<<20 {
			t.Errorf("the program's values did not last: %+v", s)
		}
	}
	fx.wantLog("leaving GOMEMLIMIT=50MiB alone because the program set it")
}

func testVariables(t *testing.T, name string) {
	fx := newFixture(t, 0, 3)
	write(t, fx.leaf, "memory.max", "400M")
	fx.launch(t, name, "GOMAXPROCS=6", "GOMEMLIMIT=off").leaf.SetQuota(t, 2)
	s := fx.afterTwoPolls()
	wantProcs(t, s, 6, fitprocs.ByEnvironment)
	wantMemory(t, s, 0)
}

func testNoGrow(t *testing.T, name string) {
	fx := newFixture(t, 0, 4).launch(t, name, "FITPROCS_GROW=off")
	for _, step := range []struct {
		quota float64
		procs int
	}{{6, 4}, {2, 2}, {3, 3}, {0, 4}} {
		fx.leaf.SetQuota(t, step.quota)
		wantProcs(t, fx.afterTwoPolls(), step.procs, fitprocs.ByFitprocs)
	}
	if s, grew := fx.waitFor(goUpdatesWithin, func(s probe.State) bool { return s.Procs > 4 }); grew {
		t.Errorf("GOMAXPROCS grew to %d", s.Procs)
	}
}

func testSecondStart(t *testing.T, name string) {
	fx := newFixture(t, 3, 0)
	write(t, fx.leaf, "memory.max", "400M")
	wantProcs(t, fx.launch(t, name).do(`start {"Max": 2}`), 2, fitprocs.ByFitprocs)
	fx.parent.SetQuota(t, 5)
	write(t, fx.leaf, "memory.max", "200M")
	s := fx.afterTwoPolls()
	wantProcs(t, s, 2, fitprocs.ByFitprocs)
	wantMemory(t, s, 200)
	wantProcs(t, fx.do(`start {}`), 5, fitprocs.ByFitprocs)

	s = fx.do("stop")
	wantProcs(t, s, 8, anyOwner)
	wantMemory(t, s, 0)
	fx.parent.SetQuota(t, 3)
	if _, acted := fx.waitFor(5*interval, hasProcs(3)); acted {
		t.Error("a tuner that was replaced is still at work")
	}
}

// A tuner must not mistake a value that an earlier tuner left for one that the program
// set.
func testStartAfterStop(t *testing.T, name string) {
	fx := newFixture(t, 0, 2).launch(t, name)
	write(t, fx.leaf, "cpuset.cpus", "0-4")
	fx.leaf.SetQuota(t, 0)
	wantProcs(t, fx.afterTwoPolls(), 5, anyOwner)
	fx.do("stop")
	fx.parent.SetQuota(t, 3)
	wantProcs(t, fx.do(`start {"NoGrow": true}`), 3, fitprocs.ByFitprocs)
	fx.do("stop")
	fx.parent.SetQuota(t, 4)
	wantProcs(t, fx.do(`start {}`), 4, fitprocs.ByFitprocs)

	fx.do("stop")
	fx.do("procs 7")
	wantProcs(t, fx.do(`start {}`), 7, fitprocs.ByProgram)
}

// Go goes on reading the cgroup that the process started in.
func testMoves(t *testing.T, name string) {
	fx := newFixture(t, 0, 2).launch(t, name)
	other := fx.moveTo(4)
	wantProcs(t, fx.afterTwoPolls(), 4, fitprocs.ByFitprocs)
	fx.leaf.Add(t, fx.pid())
	wantProcs(t, fx.afterTwoPolls(), 2, fitprocs.ByFitprocs)
	other.Add(t, fx.pid())
	other.SetQuota(t, 0)
	wantProcs(t, fx.afterTwoPolls(), 8, anyOwner)
	write(t, other, "cpuset.cpus", "0-5")
	wantProcs(t, fx.afterTwoPolls(), 6, anyOwner)
	wantProcs(t, fx.do("stop"), 6, anyOwner)
	if _, fell := fx.waitFor(goUpdatesWithin, hasProcs(2)); fell {
		t.Error("after Stop, Go applied the quota of the cgroup that the process had left")
	}
}

// systemd enables a controller only when a limit needs it, so its files come and go.
func testLateControllers(t *testing.T, name string) {
	fx := newFixture(t, 0, 0)
	write(t, fx.parent, "cgroup.subtree_control", "-cpu -memory")
	wantProcs(t, fx.launch(t, name).do("state"), 8, fitprocs.ByRuntime)
	write(t, fx.parent, "cgroup.subtree_control", "+cpu +memory")
	fx.leaf.SetQuota(t, 3)
	write(t, fx.leaf, "memory.max", "200M")
	s := fx.afterTwoPolls()
	wantProcs(t, s, 3, fitprocs.ByFitprocs)
	wantMemory(t, s, 200)
	write(t, fx.parent, "cgroup.subtree_control", "-cpu -memory")
	s = fx.afterTwoPolls()
	wantProcs(t, s, 8, fitprocs.ByRuntime)
	wantMemory(t, s, 0)
}

// Under a CPU limit of 1, Go chooses 2 and fitprocs 1, which shows who set the value.
// With a long interval Go acts first, and its value must not be mistaken for the
// program's.
func testHandBackAfterLimit(t *testing.T) {
	fx := newFixture(t, 0, 3).launch(t, "auto", "FITPROCS_INTERVAL=3s")
	for range 10 {
		fx.leaf.SetQuota(t, 0)
		fx.eventually("the runtime has GOMAXPROCS back", func(s probe.State) bool {
			return s.Procs == 8 && s.Status.Procs.SetBy == fitprocs.ByRuntime
		})
		fx.leaf.SetQuota(t, 1)
		first := fx.eventually("someone acts", func(s probe.State) bool { return s.Procs != 8 })
		fx.eventually("fitprocs acts", hasProcs(1))
		if strings.Contains(fx.log(), "because the program set it") {
			t.Fatal("Go's update was taken for the program's")
		}
		if first.Procs == 2 {
			return
		}
	}
	t.Error("Go's own updates never came back")
}

func testHandBackAfterStop(t *testing.T) {
	fx := newFixture(t, 0, 1).launch(t, "auto")
	wantProcs(t, fx.do("state"), 1, fitprocs.ByFitprocs)
	wantProcs(t, fx.do("stop"), 2, anyOwner)
	fx.leaf.SetQuota(t, 5)
	fx.eventually("Go follows the quota", hasProcs(5))
}

// While Go's updater is on, a value such as 3 could be its doing.
func testProgramSetsProcsFirst(t *testing.T) {
	fx := newFixture(t, 0, 0).launch(t, "auto")
	fx.do("procs 3")
	fx.leaf.SetQuota(t, 5)
	wantProcs(t, fx.afterTwoPolls(), 3, anyOwner)
	fx.wantLog("leaving GOMAXPROCS=3 alone because the program set it")
	wantProcs(t, fx.afterTwoPolls(), 3, fitprocs.ByProgram)
}

// Go's value can be up to a second behind the limit, and must not be mistaken for the
// program's because of that.
func testStartAfterResize(t *testing.T) {
	fx := newFixture(t, 0, 0).launch(t, "bare")
	for range 10 {
		fx.leaf.SetQuota(t, 5)
		fx.eventually("Go follows the quota", hasProcs(5))
		fx.parent.SetQuota(t, 3)
		fx.leaf.SetQuota(t, 4)
		lagged := fx.do("start {}").Status.Procs.Previous == 5
		fx.eventually("fitprocs acts", hasProcs(3))
		if lagged {
			return
		}
		fx.do("stop")
	}
	t.Error("Go never lagged")
}
