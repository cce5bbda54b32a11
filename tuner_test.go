package fitprocs

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

const (
	leafQuota   = "cg/pod/app/cpu.max"
	parentQuota = "cg/pod/cpu.max"
	podMemory   = "cg/pod/memory.max"
	gigabyte    = "1000000000"
)

func TestFollowsLimits(t *testing.T) {
	m := newMachine(t)
	var notified []int
	tuner := m.start(Config{OnChange: func(s Status) { notified = append(notified, s.Procs.Value) }})
	m.expect(tuner, 8, ByRuntime)

	m.write(parentQuota, "250000 100000")
	m.expect(tuner, 3, ByFitprocs)
	m.write(leafQuota, "100000 100000")
	m.expect(tuner, 1, ByFitprocs)
	m.write(leafQuota, "max 100000")
	m.usable = 2
	m.expect(tuner, 2, ByFitprocs)
	m.write(parentQuota, "max 100000")
	m.usable = 8
	m.expect(tuner, 8, ByRuntime)

	if !slices.Equal(notified, []int{3, 1, 2, 8}) || tuner.Status().Procs.Changes != 4 {
		t.Errorf("OnChange got %v, status %+v", notified, tuner.Status().Procs)
	}
	m.expectLog("fitprocs:", 5)
}

func TestLimitsAreReadOnceAnInterval(t *testing.T) {
	const interval = 250 * time.Millisecond
	m := newMachine(t)
	m.write(parentQuota, "junk") // so that ReadErrors counts the reads
	tuner := m.start(Config{Interval: interval})
	m.advance(tuner, 40*interval, 0)
	if reads := tuner.Status().ReadErrors; reads != 1+40 || m.firstDelay != interval {
		t.Errorf("%d reads at the start and in 40 intervals, and the timer was started with %v", reads, m.firstDelay)
	}
}

func TestFollowsMemory(t *testing.T) {
	m := newMachine(t)
	m.write(podMemory, gigabyte)
	tuner := m.start(Config{MemoryReserve: 200e6})
	for _, c := range []struct {
		limit string
		want  int64
	}{{gigabyte, 720e6}, {"junk", 720e6}, {"100000000", 90e6}, {"0", goruntime.NoMemoryLimit}, {"2200000000", 1800e6}, {"max", goruntime.NoMemoryLimit}} {
		m.write(podMemory, c.limit)
		if m.advance(tuner, time.Second, 0); m.memory != c.want {
			t.Errorf("under %s: %d, want %d", c.limit, m.memory, c.want)
		}
	}
	m.expectLog("want less than the memory limit of 95.4MiB", 1)
}

func TestAMoveSetsTheUsableCPUs(t *testing.T) {
	m := newMachine(t)
	m.write(leafQuota, "300000 100000")
	m.goQuota, m.procs = 3, 3
	tuner := m.start(Config{})
	m.write("proc/self/cgroup", "0::/other")
	m.expect(tuner, 8, ByFitprocs)
	m.write("cg/other/cpu.max", "100000 100000")
	m.expect(tuner, 1, ByFitprocs)
	if tuner.Stop(); m.procs != 8 {
		t.Errorf("Stop left %d; Go would read the old cgroup", m.procs)
	}
}

func TestACpusetIsFollowedWhereGoDoesNot(t *testing.T) {
	m := newMachine(t)
	m.goRules.Runtime = goruntime.Runtime{}
	tuner := m.start(Config{})
	m.usable = 3
	m.expect(tuner, 3, ByRuntime)
}

func TestTheUserWins(t *testing.T) {
	t.Run("variables", func(t *testing.T) {
		m := newMachine(t)
		m.write(parentQuota, "100000 100000")
		m.write(podMemory, gigabyte)
		m.env["GOMAXPROCS"], m.env["GOMEMLIMIT"], m.procs, m.updaterOff = "5", "off", 5, true
		tuner := m.start(Config{})
		m.expect(tuner, 5, ByEnvironment)
		if s := tuner.Status(); s.Procs.Wanted != 1 || m.memory != goruntime.NoMemoryLimit || s.Memory.SetBy != ByEnvironment {
			t.Errorf("%+v", s)
		}
	})
	t.Run("unless Go ignores the variable", func(t *testing.T) {
		m := newMachine(t)
		m.write(parentQuota, "100000 100000")
		m.env["GOMAXPROCS"] = "500m"
		m.expect(m.start(Config{}), 1, ByFitprocs)
		m.expectLog("counts as unset", 1)
	})
	t.Run("calls after Start", func(t *testing.T) {
		m := newMachine(t)
		m.write(parentQuota, "200000 100000")
		m.write(podMemory, gigabyte)
		tuner := m.start(Config{})
		m.maxProcs(5)
		m.memory = 77
		m.expect(tuner, 5, ByProgram)
		m.expectLog("leaving GOMAXPROCS=5 alone because the program set it", 1)
		m.write(parentQuota, "100000 100000")
		m.write(podMemory, "2000000000")
		m.expect(tuner, 5, ByProgram)
		if tuner.Stop(); m.procs != 5 || m.memory != 77 {
			t.Errorf("Stop left %d and %d", m.procs, m.memory)
		}
	})
	t.Run("a call before Start", func(t *testing.T) {
		m := newMachine(t)
		m.write(parentQuota, "150000 100000")
		m.maxProcs(1)
		m.expect(m.start(Config{}), 1, ByProgram)
	})
	t.Run("a call while the value is the runtime's", func(t *testing.T) {
		m := newMachine(t)
		tuner := m.start(Config{})
		m.maxProcs(5)
		m.write(parentQuota, "100000 100000")
		m.advance(tuner, 3*time.Second, 0)
		m.expect(tuner, 5, ByProgram)
	})
}

func TestGosUpdaterIsNotTheProgram(t *testing.T) {
	m := newMachine(t)
	tuner := m.start(Config{})
	m.write(leafQuota, "100000 100000")
	m.goQuota = 1
	m.runGoUpdater()
	m.expect(tuner, 1, ByFitprocs)

	// It may even have seen a quota that came and went between two polls.
	m.write(leafQuota, "max 100000")
	m.goQuota = 0
	m.expect(tuner, 8, ByRuntime)
	m.procs = 5
	m.advance(tuner, time.Second, 0)
	m.runGoUpdater()
	m.write(parentQuota, "300000 100000")
	m.expect(tuner, 3, ByFitprocs)
}

func TestGrowthCanBeForbidden(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "300000 100000")
	tuner := m.start(Config{NoGrow: true})
	for i, quota := range []string{"600000", "100000", "600000", "max"} {
		m.write(parentQuota, quota+" 100000")
		m.expect(tuner, []int{3, 1, 3, 3}[i], ByFitprocs)
	}
	if s := tuner.Status(); s.LowerOnly || !strings.Contains(s.Procs.Reason, "FITPROCS_GROW is off") {
		t.Errorf("%+v", s)
	}
	if tuner.Stop(); m.procs != 3 {
		t.Errorf("Stop raised GOMAXPROCS to %d", m.procs)
	}
}

func TestAnOldGoGrowsOnlyToItsHighestValue(t *testing.T) {
	t.Run("which is the CPU count", func(t *testing.T) {
		m := newMachine(t)
		m.goRules = goVersion(24, 5)
		m.write(parentQuota, "100000 100000")
		tuner := m.start(Config{})
		m.expect(tuner, 1, ByFitprocs)
		m.write(parentQuota, "600000 100000")
		m.expect(tuner, 6, ByFitprocs)
		m.usable = 16
		m.write(parentQuota, "1200000 100000")
		m.expect(tuner, 8, ByFitprocs)
		if s := tuner.Status(); !s.LowerOnly || !strings.Contains(s.Procs.Reason, "can crash Go releases before") {
			t.Errorf("%+v", s)
		}
		if tuner.Stop(); slices.Max(m.history) > 8 {
			t.Errorf("set %v", m.history)
		}
	})
	t.Run("or the variable's", func(t *testing.T) {
		m := newMachine(t)
		m.goRules, m.procs, m.updaterOff = goVersion(23, 11), 3, true
		m.env["GOMAXPROCS"], m.env["FITPROCS_EXEC"] = "3", "GOMAXPROCS=3"
		m.write(parentQuota, "100000 100000")
		tuner := m.start(Config{Mode: ModeAdaptive})
		for _, quota := range []string{"600000", "max"} {
			m.write(parentQuota, quota+" 100000")
			m.expect(tuner, 3, ByFitprocs)
		}
		if tuner.Stop(); slices.Max(m.history) > 3 {
			t.Errorf("set %v", m.history)
		}
	})
}

func TestFailedReadsKeepTheLastGoodValue(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "200000 100000")
	tuner := m.start(Config{})
	m.write(parentQuota, "")
	m.expect(tuner, 2, ByFitprocs)
	if s := tuner.Status(); s.ReadErrors != 2 || len(s.Warnings) != 1 {
		t.Errorf("%+v", s)
	}
	// With the whole tree gone, missing files must not pass for "no limit".
	if err := os.RemoveAll(filepath.Join(m.root, "cg")); err != nil {
		t.Fatal(err)
	}
	m.expect(tuner, 2, ByFitprocs)
	m.expectLog(`cpu.max: it holds`, 1)
}

func TestAHalfWrittenV1QuotaIsNotActedOn(t *testing.T) {
	m := newMachine(t)
	m.write("proc/self/cgroup", "1:cpu:/pod/app")
	m.write("v1/pod/app/cpu.cfs_quota_us", "200000")
	m.write("v1/pod/app/cpu.cfs_period_us", "100000")
	m.goQuota, m.procs = 2, 2
	tuner := m.start(Config{})
	m.write("v1/pod/app/cpu.cfs_period_us", "25000")
	m.advance(tuner, time.Second, 0)
	m.write("v1/pod/app/cpu.cfs_quota_us", "75000")
	m.expect(tuner, 3, ByFitprocs)
	if !slices.Equal(m.history, []int{2, 3}) {
		t.Errorf("set %v", m.history)
	}
}

func TestLimitsOutsideTheCgroup(t *testing.T) {
	m := newMachine(t)
	m.env["FITPROCS_CPU_REQUEST"] = filepath.Join(m.root, "request")
	m.env["ECS_CONTAINER_METADATA_URI_V4"] = "set, and never called"
	m.write("request", "1")
	tuner := m.start(Config{})
	m.expect(tuner, 2, ByFitprocs)
	m.expectLog("fitprocs/ecs/auto", 1)
	for content, want := range map[string]int{"2500": 5, "3": 6, "250m": 1} {
		m.write("request", content)
		m.expect(tuner, want, ByFitprocs)
	}

	m.job.Cores = 4
	m.expect(tuner, 4, ByFitprocs)
	tuner = m.start(Config{CPULimit: 6, Platform: Limits{CPU: CPULimit{State: Limited, Cores: 3, Source: "task"}}})
	m.expect(tuner, 3, ByFitprocs)
	m.write(parentQuota, "200000 100000")
	m.expect(tuner, 2, ByFitprocs)
}

func TestModesThatChangeNothing(t *testing.T) {
	for mode, wanted := range map[Mode]int{ModeOff: 0, ModeObserve: 1, ModeObserveAdaptive: 2} {
		m := newMachine(t)
		m.write(parentQuota, "100000 100000")
		m.write(podMemory, gigabyte)
		tuner := m.start(Config{Mode: mode})
		if mode != ModeOff {
			m.advance(tuner, time.Second, 1)
		}
		s := tuner.Status()
		if tuner.Stop(); m.history != nil || m.memory != goruntime.NoMemoryLimit || s.Procs.Wanted != wanted {
			t.Errorf("%s: set %v and %d, status %+v", mode, m.history, m.memory, s)
		}
		if mode == ModeObserveAdaptive && (s.Adaptive.Width != 1 || s.Adaptive.Changes != 1) {
			t.Errorf("%+v", s.Adaptive)
		}
	}
}

func TestObserveModeReportsAValueAsThePrograms(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "200000 100000")
	m.maxProcs(2)
	m.expect(m.start(Config{Mode: ModeObserve}), 2, ByProgram)
	m.expectLog("GOMAXPROCS=2 alone because the program set it", 1)
}

func TestASecondStartTakesOverWithoutAJump(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "150000 100000")
	m.write(podMemory, gigabyte)
	first := m.start(Config{Mode: ModeOnce})
	second := m.start(Config{Round: RoundDown, MemoryRatio: 0.5})
	first.Stop()
	if m.sys.current.Load() != second || !first.Status().Stopped || !slices.Equal(m.history, []int{2, 1}) || m.memory != 500e6 {
		t.Errorf("set %v and %d", m.history, m.memory)
	}
	second.Stop()
	if m.sys.current.Load() != nil || m.procs != 8 || m.updaterOff || m.memory != goruntime.NoMemoryLimit {
		t.Errorf("Stop left %d, Go's updater off: %v, and %d", m.procs, m.updaterOff, m.memory)
	}
}

func TestThrottlingComesFromTheCgroupWithTheLimit(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "100000 100000")
	m.write("cg/pod/cpu.stat", "nr_periods 9\nnr_throttled 4\nthrottled_usec 2000")
	m.write("cg/pod/app/cpu.stat", "nr_periods 0\nnr_throttled 0\nthrottled_usec 0")
	if got := m.start(Config{}).Status().Throttling; got != (Throttling{9, 4, 2 * time.Millisecond}) {
		t.Errorf("%+v", got)
	}
}

func TestOnChangeMayPanicOrCallBack(t *testing.T) {
	m := newMachine(t)
	tuner := m.start(Config{OnChange: func(s Status) {
		if current := m.sys.current.Load(); current.Status().Procs.Value == 3 && s.Procs.Value == 3 {
			current.Stop()
		}
		panic("oops")
	}})
	m.write(parentQuota, "100000 100000")
	m.expect(tuner, 1, ByFitprocs)
	m.write(parentQuota, "200000 100000")
	m.expect(tuner, 2, ByFitprocs)
	m.write(parentQuota, "300000 100000")
	m.expect(tuner, 8, ByRuntime)
	m.expectLog("OnChange panicked", 1)
}

func TestAdaptive(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "200000 100000")
	tuner := m.start(Config{Mode: ModeAdaptive, Max: 6})
	m.expect(tuner, 6, ByFitprocs)
	m.advance(tuner, 3*time.Second, 1)
	if s := tuner.Status().Adaptive; m.procs != 2 || s.Width != 2 || s.Changes != 1 || s.TimeNarrow < 1900*time.Millisecond || s.TimeWide < time.Second {
		t.Errorf("GOMAXPROCS %d, %+v", m.procs, s)
	}
	m.expect(tuner, 6, ByFitprocs)
	m.expectLog("fitprocs:", 1)
	if m.queuesServed != 1 {
		t.Errorf("the global queue was served %d times, for one fall with the load", m.queuesServed)
	}

	m.cpuTimeErr = errors.New("no clock")
	m.expect(tuner, 2, ByFitprocs)
	m.expectLog("no clock", 1)
	m.cpuTimeErr = nil
	m.expect(tuner, 6, ByFitprocs)

	m.write(parentQuota, "50000 100000")
	m.expect(tuner, 4, ByFitprocs)
	m.write(parentQuota, "max 100000")
	m.expect(tuner, 8, ByRuntime)
	m.write(parentQuota, "100000 100000")
	m.expect(tuner, 6, ByFitprocs)
	m.maxProcs(7)
	m.advance(tuner, time.Second, 1)
	if m.expect(tuner, 7, ByProgram); tuner.Status().Adaptive.Active {
		t.Error("still adapting")
	}
}

func TestASavedGOMAXPROCSThatIsPutBackIsOursAgain(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "200000 100000")
	tuner := m.start(Config{Mode: ModeAdaptive})
	saved := m.maxProcs(1)
	m.expect(tuner, 1, ByProgram)
	m.maxProcs(saved)
	m.expect(tuner, 4, ByFitprocs)

	// This time it saves the wide value without changing it, and puts it back under load.
	saved = m.maxProcs(0)
	m.advance(tuner, 3*time.Second, 1)
	m.maxProcs(saved)
	if m.advance(tuner, time.Second, 1); m.procs != 2 || !tuner.Status().Adaptive.Active {
		t.Errorf("under load, GOMAXPROCS is %d", m.procs)
	}
}

func TestWaitingForACollectionHoldsUpNothingElse(t *testing.T) {
	m := newMachineWithHeap(t)
	m.write(parentQuota, "400000 100000")
	tuner := m.start(Config{})
	m.duringWait = func() {
		m.duringWait = func() { t.Error("a second change queued behind the first") }
		m.write(podMemory, "500000000")
		m.write(parentQuota, "200000 100000")
		m.advance(tuner, 3*time.Second, 0)
		if s := tuner.Status(); m.memory != 450e6 || s.Limits.Memory.Bytes != 500e6 || m.procs != 4 {
			t.Errorf("during the wait: %+v", s)
		}
	}
	m.write(parentQuota, "300000 100000")
	if m.expect(tuner, 2, ByFitprocs); !slices.Equal(m.history, []int{4, 2}) {
		t.Errorf("set %v", m.history)
	}
	m.expectLog("fitprocs:", 2)
	m.duringWait = func() {}
}

func TestGosUpdaterIsNotTheProgramBetweenPolls(t *testing.T) {
	m := newMachineWithHeap(t) // the memory limit brings a tick every second
	tuner := m.start(Config{Interval: time.Minute})
	m.write(leafQuota, "100000 100000")
	m.goQuota = 1
	m.runGoUpdater()
	m.advance(tuner, time.Minute, 0)
	m.expect(tuner, 1, ByFitprocs)
}

func TestAQuietPollAllocatesNothingAndLeavesMountinfo(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems read copied trees through package os")
	}
	m := newMachine(t)
	m.write(parentQuota, "200000 100000")
	m.write("request", "1")
	m.write(podMemory, gigabyte)
	m.write("cg/pod/memory.current", "430000000")
	m.write("cg/pod/memory.stat", "file 0")
	m.env["FITPROCS_HEAP_BUDGET"] = "on"
	tuner := m.start(Config{Mode: ModeAdaptive, CPURequestFile: filepath.Join(m.root, "request")})
	m.write("proc/self/mountinfo", "reading this again would make the quota unknown")
	if n := testing.AllocsPerRun(10, func() { m.advance(tuner, time.Second, 0) }); n != 0 || tuner.Status().ReadErrors != 0 {
		t.Errorf("%v allocations a poll, status %+v", n, tuner.Status())
	}
}

// BenchmarkPoll reads this machine's own cgroups.
func BenchmarkPoll(b *testing.B) {
	tuner, _ := Start(Config{Interval: time.Hour})
	defer tuner.Stop()
	b.ReportAllocs()
	b.ResetTimer()
	for i := 0; i < b.N; i++ {
		tuner.background(func() {
			tuner.state.poll()
			tuner.tick(control.Poll)
		})
	}
}
