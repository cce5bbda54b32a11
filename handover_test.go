package fitprocs

import (
	"errors"
	"slices"
	"testing"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
)

func TestASecondStartLeavesWhatTheProgramSet(t *testing.T) {
	t.Run("though it looks like the default", func(t *testing.T) {
		m := newMachine(t)
		m.write(parentQuota, "200000 100000")
		m.write(podMemory, gigabyte)
		m.start(Config{})
		m.maxProcs(8)
		m.memory = goruntime.NoMemoryLimit
		m.expect(m.start(Config{}), 8, ByProgram)
		if m.memory != goruntime.NoMemoryLimit {
			t.Errorf("GOMEMLIMIT is %d", m.memory)
		}
	})
	for _, mode := range []Mode{ModeOff, ModeObserve, ModeOnce, ModeFollow} {
		t.Run("just now, under "+string(mode), func(t *testing.T) {
			m := newMachine(t)
			m.start(Config{Mode: mode})
			m.maxProcs(5)
			m.expect(m.start(Config{CPULimit: 2}), 5, ByProgram)
		})
	}
}

func TestASecondStartKeepsTheCeiling(t *testing.T) {
	m := newMachine(t)
	m.env["FITPROCS_GROW"] = "off"
	m.write(parentQuota, "200000 100000")
	m.start(Config{})
	m.write(parentQuota, "400000 100000")
	m.expect(m.start(Config{}), 2, ByFitprocs)
}

var task = Limits{CPU: CPULimit{State: Limited, Cores: 3, Source: "task"}, Memory: MemoryLimit{State: Limited, Bytes: 1e9, Source: "task"}}

func TestASecondStartKeepsThePlatformsLimits(t *testing.T) {
	failed := Limits{CPU: CPULimit{State: Unknown}, Memory: MemoryLimit{State: Unknown}}
	m := newMachine(t)
	m.start(Config{Platform: task})
	for _, next := range []Config{{}, {Platform: failed, PlatformErr: errors.New("no answer")}, {}} {
		if m.expect(m.start(next), 3, ByFitprocs); m.memory != 900e6 {
			t.Errorf("after %+v, GOMEMLIMIT is %d", next, m.memory)
		}
	}
	m.sys.current.Load().Stop()
	m.expect(m.start(Config{}), 8, ByRuntime)
}

func TestAnImportThatComesAfterStartJoinsItsTuner(t *testing.T) {
	m := newMachine(t)
	var notified []int
	tuner := m.start(Config{Mode: ModeOnce, Max: 2, OnChange: func(s Status) { notified = append(notified, s.Procs.Value) }})
	m.sys.AddPlatform(limits.Platform{CPU: limits.CPU{State: limits.Limited, Cores: 3, Source: "task"}})
	if s := tuner.Status(); s.Stopped || m.procs != 2 || !slices.Equal(notified, []int{2}) {
		t.Errorf("OnChange got %v, status %+v", notified, s)
	}
	tuner.Stop()
	m.expect(m.start(Config{}), 3, ByFitprocs) // limits that an import has fetched outlast Stop
}

func TestTheFirstTunerTakesOverTheValueSetDuringInit(t *testing.T) {
	for mode, want := range map[Mode]int{ModeFollow: 1, ModeObserve: 8, ModeOff: 8} {
		m := newMachine(t)
		m.write(parentQuota, "100000 100000")
		m.system().Lock()
		m.sys.FitProcs(m.goRules)
		m.sys.Unlock()
		if m.procs != 1 {
			t.Fatalf("during initialisation, GOMAXPROCS was set to %d", m.procs)
		}
		s := m.start(Config{Mode: mode}).Status().Procs
		if m.procs != want || m.updaterOff != (want == 1) || s.Previous != 8 || (s.Changes == 1) != (want == 1) {
			t.Errorf("%s: Go's updater off: %v, %+v", mode, m.updaterOff, s)
		}
	}
}

func TestTheValuesOfExecAreTakenOver(t *testing.T) {
	m := newMachine(t)
	m.env = map[string]string{"GOMAXPROCS": "2", "GOMEMLIMIT": "450000000", "FITPROCS_EXEC": "GOMAXPROCS=2,GOMEMLIMIT=450000000"}
	m.procs, m.updaterOff, m.memory = 2, true, 450e6
	tuner := m.start(Config{})
	if m.expect(tuner, 2, ByFitprocs); m.memory != 450e6 {
		t.Errorf("with no limit in sight, exec's GOMEMLIMIT became %d", m.memory)
	}
	m.write(parentQuota, "300000 100000")
	m.write(podMemory, gigabyte)
	if m.expect(tuner, 3, ByFitprocs); m.memory != 900e6 {
		t.Errorf("GOMEMLIMIT is %d", m.memory)
	}
	m.write(parentQuota, "max 100000")
	m.write(podMemory, "max")
	if m.expect(tuner, 8, ByRuntime); m.memory != goruntime.NoMemoryLimit {
		t.Errorf("GOMEMLIMIT is %d", m.memory)
	}
}

func TestAVariableChangedSinceExecIsTheUsers(t *testing.T) {
	m := newMachine(t)
	m.env, m.procs, m.updaterOff = map[string]string{"GOMAXPROCS": "5", "FITPROCS_EXEC": "GOMAXPROCS=2"}, 5, true
	m.write(parentQuota, "300000 100000")
	m.expect(m.start(Config{}), 5, ByEnvironment)
}

func TestASecondStartKnowsThatTheValueWasTheProgramsAlready(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "200000 100000")
	m.maxProcs(1)
	m.start(Config{})
	m.maxProcs(8)
	m.expect(m.start(Config{}), 8, ByProgram)
}

func TestAStuckCallbackDoesNotHoldUpAnImport(t *testing.T) {
	m := newMachine(t)
	notified := make(chan Status)
	m.start(Config{OnChange: func(s Status) { notified <- s }})
	m.sys.AddPlatform(limits.Platform{CPU: limits.CPU{State: limits.Limited, Cores: 3, Source: "task"}})
	if s := <-notified; s.Procs.Value != 3 {
		t.Errorf("%+v", s)
	}
}
