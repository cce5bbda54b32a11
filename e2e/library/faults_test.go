//go:build linux

package library

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestFaults(t *testing.T) {
	needTwoCPUs(t)
	testenv.Root(t)
	testFaults(t)
}

// fault is something that goes wrong. begin starts it, and returns a function that ends
// it.
type fault struct {
	name        string
	hidesLimits bool // the limits cannot be read meanwhile
	begin       func(*fixture) (end func())
}

var faults = []fault{
	{"cgroups unmounted", true, func(fx *fixture) func() {
		mount := filepath.Dir(fx.parent.Dir)
		fx.do("unmount " + mount)
		return func() { fx.do("remount " + mount) }
	}},
	{"permissions revoked", true, func(fx *fixture) func() {
		fx.do("user 65534")
		must(fx.t, os.Chmod(fx.leaf.Dir, 0))
		return func() { must(fx.t, os.Chmod(fx.leaf.Dir, 0o755)) }
	}},
	{"descriptors exhausted", true, func(fx *fixture) func() {
		fx.do("exhaust")
		return func() { fx.do("release") }
	}},
	{"stopped", false, func(fx *fixture) func() {
		must(fx.t, fx.cmd.Process.Signal(syscall.SIGSTOP))
		return func() {
			time.Sleep(10 * interval) // the fault itself: it misses that many polls
			must(fx.t, fx.cmd.Process.Signal(syscall.SIGCONT))
		}
	}},
}

func testFaults(t *testing.T) {
	for _, mode := range []fitprocs.Mode{fitprocs.ModeFollow, fitprocs.ModeAdaptive} {
		for _, f := range faults {
			parallel(t, string(mode)+"/"+f.name, func(t *testing.T) { f.test(t, mode) })
		}
		parallel(t, string(mode)+"/cgroup removed", func(t *testing.T) { testRemovedCgroup(t, mode) })
	}
	for _, hook := range []string{"logger", "onchange"} {
		for _, behaviour := range []string{"panics", "blocks", "exits"} {
			parallel(t, hook+" "+behaviour, func(t *testing.T) { testBadHook(t, hook, behaviour) })
		}
	}
}

// startTuner starts a tuner with hooks under a quota of 1, in a mount namespace
// of its own.
func startTuner(t *testing.T, mode fitprocs.Mode, env ...string) *fixture {
	fx := newFixture(t, 0, 1)
	cmd := command(fx.leaf, program(t, "bare"), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS} // Go makes its mounts private
	fx.process = attach(t, cmd)
	fx.do(fmt.Sprintf(`start {"Mode": %q}`, mode))
	fx.wantFitted(1)
	return fx
}

// wantFitted checks that within two intervals the tuner is in working order
// under a quota of at most 2, or none for 0.
func (fx *fixture) wantFitted(quota float64) {
	fx.t.Helper()
	s := fx.afterTwoPolls()
	status, ok := s.Status, false
	switch {
	case quota == 0:
		ok = s.Procs == runtime.NumCPU() && !status.Adaptive.Active
	case status.Mode == fitprocs.ModeAdaptive && quota < 2:
		ok = status.Adaptive.Active && s.Procs <= status.Adaptive.Wide && status.Procs.SetBy == fitprocs.ByFitprocs
	default:
		ok = s.Procs == roundUp(quota) && status.Procs.SetBy == fitprocs.ByFitprocs
	}
	if !ok || status.Limits.CPU.Cores != quota || status.Stopped || len(status.Warnings) > 0 {
		fx.t.Fatalf("not fitted to a quota of %v: %+v", quota, s)
	}
}

func (f fault) test(t *testing.T, mode fitprocs.Mode) {
	fx := startTuner(t, mode)
	before := fx.do("state")
	end := f.begin(fx)
	fx.leaf.SetQuota(t, 1.5)
	if f.hidesLimits {
		s := fx.eventually("it warns", func(s probe.State) bool {
			return strings.Contains(strings.Join(s.Status.Warnings, ""), "cannot read the CPU limit")
		})
		s = fx.eventually("it keeps trying", func(now probe.State) bool { return now.Status.ReadErrors > s.Status.ReadErrors+15 })
		// Adaptive mode falls back to follow's value.
		wantProcs(t, s, 1, fitprocs.ByFitprocs)
		if s.Status.Limits.CPU.Cores != 1 {
			t.Errorf("the last good quota was not kept: %+v", s.Status)
		}
	}
	end()
	fx.wantFitted(1.5)
	fx.wantLog("quota=1.5")
	// The start, the change, and each warning once.
	if n := fx.logLines(); n > 7 {
		t.Errorf("it logged %d lines", n)
	}
	fx.eventually("it holds no more descriptors than before", func(s probe.State) bool { return s.Descriptors <= before.Descriptors })
}

// A cgroup can be removed only once it is empty, so this is a move too.
func testRemovedCgroup(t *testing.T, mode fitprocs.Mode) {
	fx := startTuner(t, mode)
	other := fx.moveTo(1.5)
	fx.leaf.Remove(t)
	fx.parent.Remove(t)
	fx.wantFitted(1.5)
	other.SetQuota(t, 0)
	fx.wantFitted(0)
	other.SetQuota(t, 0.5)
	fx.wantFitted(0.5)
	if n := fx.logLines(); n > 7 {
		t.Errorf("it logged %d lines", n)
	}
}

func testBadHook(t *testing.T, hook, behaviour string) {
	fx := startTuner(t, fitprocs.ModeAdaptive)
	fx.do(hook + " " + behaviour)
	for _, quota := range []float64{1.5, 0, 0.5, 0.75} {
		fx.leaf.SetQuota(t, quota)
		fx.wantFitted(quota)
	}
	notifiedOf := func(quota float64) func(probe.State) bool {
		return func(s probe.State) bool { return s.Notified.Limits.CPU.Cores == quota }
	}
	if hook == "logger" {
		fx.eventually("OnChange is called regardless", notifiedOf(0.75))
	} else {
		fx.wantLog("quota=0.75")
	}

	fx.do(hook + " behaves")
	fx.leaf.SetQuota(t, 1.25)
	fx.wantFitted(1.25)
	fx.wantLog("quota=1.25")
	fx.eventually("OnChange is called", notifiedOf(1.25))
	// The start, five changes and one warning.
	if n := fx.logLines(); n > 7 {
		t.Errorf("it logged %d lines", n)
	}

	fx.do(hook + " " + behaviour)
	fx.leaf.SetQuota(t, 1)
	fx.wantFitted(1)
	fx.do("stop")
}

// The test waits for half of the changes to take effect, and makes the rest at random
// moments during a poll.
func TestManyLimitChanges(t *testing.T) {
	needTwoCPUs(t)
	testenv.Root(t)
	t.Run("a hundred", func(t *testing.T) { testLimitChanges(t, 100) })
	t.Run("a thousand", func(t *testing.T) {
		testenv.Slow(t)
		testLimitChanges(t, 1000)
	})
}

func testLimitChanges(t *testing.T, n int) {
	fx := startTuner(t, fitprocs.ModeAdaptive, "FITPROCS_INTERVAL=10ms")
	random := rand.New(rand.NewPCG(1, 2))
	quotas := []float64{0, 0.5, 1, 1.25, 1.5}
	for range n {
		quota := quotas[random.IntN(len(quotas))]
		fx.leaf.SetQuota(t, quota)
		if random.IntN(2) == 0 {
			fx.wantFitted(quota)
		} else {
			time.Sleep(time.Duration(random.IntN(15_000)) * time.Microsecond)
		}
	}
	if lines := fx.logLines(); lines > n+1 {
		t.Errorf("it logged %d lines for %d changes", lines, n)
	}
}

func TestPartialReadings(t *testing.T) {
	needTwoCPUs(t)
	testenv.Root(t)
	testPartialReadings(t)
}

func testPartialReadings(t *testing.T) {
	fx := startTuner(t, fitprocs.ModeFollow)
	name := "cpu.cfs_quota_us"
	if fx.parent.V2 {
		name = "cpu.max"
	}
	must(t, os.Chmod(filepath.Join(fx.parent.Dir, name), 0o600))
	fx.do("user 65534")
	fx.leaf.SetQuota(t, 1.5)
	wantProcs(t, fx.afterTwoPolls(), 2, fitprocs.ByFitprocs)
	fx.wantLog("is only an upper bound")

	// The process's own cgroup is denied from the start, and its parent has the quota.
	fx = newFixture(t, 1, 0).launch(t, "bare")
	must(t, os.Chmod(fx.leaf.Dir, 0o700))
	fx.do("user 65534")
	wantProcs(t, fx.do("start {}"), 1, fitprocs.ByFitprocs)
}
