package fitprocs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestALimitThatWasReadCounts(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "junk")
	m.write(leafQuota, "300000 100000")
	m.write("cg/pod/app/memory.high", "junk")
	m.write("cg/pod/app/memory.max", gigabyte)
	m.goQuota, m.procs = 3, 3
	tuner := m.start(Config{})
	if m.expect(tuner, 3, ByFitprocs); m.memory != 900e6 {
		t.Errorf("GOMEMLIMIT is %d", m.memory)
	}
	m.expectLog("is only an upper bound", 2)

	// The limit that can be read is still followed when it is raised, and when it is
	// removed.
	m.write(leafQuota, "500000 100000")
	m.write("cg/pod/app/memory.max", "2000000000")
	if m.expect(tuner, 5, ByFitprocs); m.memory != 1800e6 {
		t.Errorf("GOMEMLIMIT is %d", m.memory)
	}
	m.write(leafQuota, "max 100000")
	m.goQuota = 0
	if m.expect(tuner, 8, ByRuntime); tuner.Status().Limits.CPU.State != Unknown {
		t.Errorf("%+v", tuner.Status().Limits)
	}
}

func TestALooserLimitDoesNotReplaceOneThatCanNoLongerBeRead(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "200000 100000")
	m.write(podMemory, gigabyte)
	tuner := m.start(Config{})
	m.write(parentQuota, "junk")
	m.write(podMemory, "junk")
	m.write(leafQuota, "600000 100000")
	m.write("cg/pod/app/memory.max", "2000000000")
	if m.expect(tuner, 2, ByFitprocs); m.memory != 900e6 {
		t.Errorf("GOMEMLIMIT is %d", m.memory)
	}
	m.write(leafQuota, "100000 100000")
	m.expect(tuner, 1, ByFitprocs)
}

func TestDownwardAPILimitsAreFollowed(t *testing.T) {
	m := newMachine(t)
	cpu, memory := filepath.Join(m.root, "cpu"), filepath.Join(m.root, "memory")
	m.env["FITPROCS_CPU_LIMIT"] = cpu + ":1m"
	tuner := m.start(Config{MemoryLimitFile: memory + ":1Mi"})
	if s := tuner.Status(); s.Limits.CPU.State != Unknown || s.Limits.Memory.State != Unknown || len(s.Warnings) != 2 {
		t.Errorf("before the files exist: %+v", s)
	}
	for _, step := range []struct {
		cpu, memory string
		procs       int
		mib         int64
	}{{"5", "100", 1, 90}, {"2300", "1000", 3, 900}, {"", "x", 3, 900}, {"4000\r", "200 ", 4, 180}} {
		m.write("cpu", step.cpu)
		m.write("memory", step.memory)
		if m.expect(tuner, step.procs, ByFitprocs); m.memory != step.mib<<20 {
			t.Errorf("%+v: GOMEMLIMIT is %d", step, m.memory)
		}
	}
	if s := tuner.Status(); s.Limits.CPU.Source != cpu || s.Limits.Memory.Source != memory || len(s.Warnings) > 0 {
		t.Errorf("%+v", s)
	}
	if err := os.Remove(cpu); err != nil {
		t.Fatal(err)
	}
	m.expect(tuner, 4, ByFitprocs)
}

func TestAFileWithoutItsDivisorIsWarnedOf(t *testing.T) {
	m := newMachine(t)
	m.write("cpu", "1500")
	m.write("memory", "512")
	tuner := m.start(Config{CPULimitFile: filepath.Join(m.root, "cpu"), MemoryLimitFile: filepath.Join(m.root, "memory")})
	m.expect(tuner, 2, ByFitprocs)
	s := tuner.Status()
	if warnings := strings.Join(s.Warnings, "\n"); s.Memory.SetBy != ByRuntime || !strings.Contains(warnings, "cpu:1m") || !strings.Contains(warnings, "add :1Mi") {
		t.Errorf("%+v", s)
	}
}

func TestAPodsThrottlingShowsThoughItsContainerHasTheSameQuota(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "100000 100000")
	m.write(leafQuota, "100000 100000")
	m.write("cg/pod/cpu.stat", "nr_periods 9\nnr_throttled 9\nthrottled_usec 2000")
	m.write("cg/pod/app/cpu.stat", "nr_periods 9\nnr_throttled 0\nthrottled_usec 0")
	tuner := m.start(Config{})
	if got := tuner.Status().Throttling; got != (Throttling{9, 9, 2 * time.Millisecond}) {
		t.Errorf("%+v", got)
	}
	// A resize must not look like a reset of the counters.
	m.write(parentQuota, "max 100000")
	m.advance(tuner, time.Second, 0)
	m.write("cg/pod/app/cpu.stat", "nr_periods 12\nnr_throttled 1\nthrottled_usec 1000")
	if got := tuner.Status().Throttling; got != (Throttling{12, 10, 3 * time.Millisecond}) {
		t.Errorf("%+v", got)
	}
}

func TestANodesCPUsAreNotMillicoresInANarrowerCpuset(t *testing.T) {
	m := newMachine(t)
	m.write("sys/devices/system/cpu/online", "0-15")
	m.write("cpu", "16")
	m.expect(m.start(Config{CPULimitFile: filepath.Join(m.root, "cpu")}), 8, ByFitprocs)
}

func TestTheProgramsValueSurvivesAnUnreadableQuota(t *testing.T) {
	m := newMachine(t)
	m.write(leafQuota, "junk")
	m.write(parentQuota, "200000 100000")
	m.maxProcs(5)
	m.expect(m.start(Config{}), 5, ByProgram)
}

func TestNoLimitIsKeptThroughAFailedRead(t *testing.T) {
	m := newMachine(t)
	tuner := m.start(Config{OnChange: func(s Status) { t.Errorf("OnChange got %+v", s.Limits) }})
	m.write(parentQuota, "junk")
	m.write(podMemory, "junk")
	if m.expect(tuner, 8, ByRuntime); len(tuner.Status().Warnings) != 2 {
		t.Errorf("%+v", tuner.Status())
	}
}

func TestPlanTakesTheVariablesOfTheOtherProcess(t *testing.T) {
	t.Setenv("FITPROCS_CPU_LIMIT", "1")
	m := newMachine(t)
	if err := os.Rename(filepath.Join(m.root, "proc/self"), filepath.Join(m.root, "proc/7")); err != nil {
		t.Fatal(err)
	}
	m.write("proc/7/status", "Cpus_allowed_list:\t0-7")
	s, _ := Plan(Target{PID: 7, Root: m.root})
	if s.Procs.Value != 8 || !strings.Contains(fmt.Sprint(s.Warnings), "cannot read the process's environment") {
		t.Errorf("without its environment: %+v", s)
	}
	m.write("proc/7/environ", "HOME=/\x00GOMAXPROCS=7\x00")
	if s, err := Plan(Target{PID: 7, Root: m.root}); err != nil || s.Procs.Value != 7 || s.Procs.SetBy != ByEnvironment || s.Procs.Wanted != 0 {
		t.Errorf("%v, %+v", err, s)
	}
}
