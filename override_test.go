package fitprocs

import (
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/goruntime"
)

// newMachineWithVariables returns a pod with a CPU limit of 1 and a memory limit of 1
// GB, in which GOMAXPROCS and GOMEMLIMIT are set too high.
func newMachineWithVariables(t *testing.T) *machine {
	m := newMachine(t)
	m.write(parentQuota, "100000 100000")
	m.write(podMemory, gigabyte)
	m.env["GOMAXPROCS"], m.env["GOMEMLIMIT"] = "8", "2000000000"
	m.procs, m.updaterOff, m.memory = 8, true, 2e9
	return m
}

func TestAUsersValueIsLoggedWithTheRemedyAndAWarning(t *testing.T) {
	m := newMachineWithVariables(t)
	m.expect(m.start(Config{}), 8, ByEnvironment)
	m.expectLog("remove the variable, or set FITPROCS_OVERRIDE=env", 4)
	m.expectLog(`WARN msg="fitprocs: GOMAXPROCS=8 is several times the CPU limit of 1,`, 1)
	m.expectLog(`WARN msg="fitprocs: GOMEMLIMIT=1.9GiB is above the memory limit of 953.7MiB`, 1)

	m = newMachine(t)
	m.write(parentQuota, "150000 100000")
	m.system().libraries.Procs = "go.uber.org/automaxprocs"
	m.maxProcs(1)
	m.expect(m.start(Config{}), 1, ByProgram)
	m.expectLog("go.uber.org/automaxprocs is in this program and may have set it; to let fitprocs set it, remove the call that sets it, or set FITPROCS_OVERRIDE=program", 1)
	m.expectLog("WARN", 0)
}

func TestOverridingVariables(t *testing.T) {
	m := newMachineWithVariables(t)
	tuner := m.start(Config{Override: OverrideEnvironment})
	if m.expect(tuner, 1, ByFitprocs); m.memory != 900e6 || len(tuner.Status().Warnings) > 0 {
		t.Errorf("%+v", tuner.Status())
	}
	if tuner.Stop(); m.procs != 8 || m.memory != 2e9 {
		t.Errorf("Stop left %d and %d", m.procs, m.memory)
	}
}

func TestOverridingAProgramThatKeepsSettingIt(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "150000 100000")
	m.write(podMemory, gigabyte)
	m.env["FITPROCS_OVERRIDE"] = "program"
	tuner := m.start(Config{Mode: ModeAdaptive})
	for i := 0; i < 3; i++ {
		m.maxProcs(7)
		m.memory = 500e6
		if m.expect(tuner, tuner.Status().Adaptive.Wide, ByFitprocs); m.memory != 900e6 {
			t.Fatalf("GOMEMLIMIT is %d", m.memory)
		}
	}
	m.maxProcs(7)
	m.memory = 500e6
	if m.expect(tuner, 7, ByProgram); m.memory != 500e6 || tuner.Status().Adaptive.Active {
		t.Errorf("%+v", tuner.Status())
	}
	m.expectLog("the program keeps setting GOMAXPROCS", 1)
	m.expectLog("the program keeps setting GOMEMLIMIT", 1)
}

func TestThrashingIsReportedWhileItLasts(t *testing.T) {
	m := newMachine(t)
	m.write(podMemory, gigabyte)
	tuner := m.start(Config{})
	for _, live := range []int64{100e6, 950e6, 100e6, 950e6} {
		m.heap = goruntime.Heap{Live: live, Goal: max(live, 200e6), Mapped: live + 10e6}
		m.advance(tuner, time.Second, 0)
		s := tuner.Status()
		if want := live > 900e6; s.Thrashing != want || strings.Contains(strings.Join(s.Warnings, ""), "nonstop") != want {
			t.Errorf("with %d live: %+v", live, s)
		}
	}
	m.expectLog("has reached GOMEMLIMIT=858.3MiB", 1)
	if !m.start(Config{Mode: ModeOnce}).Status().Thrashing {
		t.Error("mode once does not show it")
	}
}
