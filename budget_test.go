package fitprocs

import (
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
)

// newMachineWithHeap returns a machine with a memory limit of 1 GB and a live heap of 10
// MB.
func newMachineWithHeap(t *testing.T) *machine {
	m := newMachine(t)
	m.write(podMemory, gigabyte)
	m.write("cg/pod/memory.current", "30000000")
	m.write("cg/pod/memory.stat", "file 0")
	m.heap = goruntime.Heap{Live: 10e6, Goal: 20e6, Mapped: 30e6}
	return m
}

// collectGarbage advances the clock by some seconds, in which garbage collection costs a
// fifth of a CPU.
func (m *machine) collectGarbage(tuner *Tuner, seconds int) {
	for ; seconds > 0; seconds-- {
		m.heap.Allocated += 400e6
		m.heap.Cycles += 40
		m.heap.CollectorCPU += 200 * time.Millisecond
		m.advance(tuner, time.Second, 0)
	}
}

func TestTheHeapBudget(t *testing.T) {
	m := newMachineWithHeap(t)
	notified := 0
	tuner := m.start(Config{HeapBudgetRatio: 0.25, OnChange: func(Status) { notified++ }})
	m.expectLog("will raise GOGC whenever that saves CPU (a heap budget of 238.4MiB, 25% of 953.7MiB)", 1)
	m.collectGarbage(tuner, 2)
	s := tuner.Status()
	if m.gogc < 2000 || m.gogc > 2400 || s.GOGC.Value != int(m.gogc) || s.GOGC.Wanted != int(m.gogc) || s.GOGC.SetBy != ByFitprocs || s.HeapBudget != 250e6 || notified > 0 {
		t.Fatalf("GOGC is %d, OnChange was called %d times, status %+v", m.gogc, notified, s)
	}

	m.heap.Mapped = 250e6
	m.write("cg/pod/memory.current", "250000000")
	m.collectGarbage(tuner, 1)

	// Cached files count as free memory, but the rest of what other processes use does
	// not.
	m.write("cg/pod/memory.current", "930000000")
	m.write("cg/pod/memory.stat", "file 680000000")
	if m.collectGarbage(tuner, 1); m.gogc != int64(s.GOGC.Value) {
		t.Errorf("beside cached files, GOGC is %d", m.gogc)
	}
	m.write("cg/pod/memory.stat", "file 180000000")
	if m.collectGarbage(tuner, 2); m.gogc < 950 || m.gogc > 1150 || m.releases != 1 {
		t.Errorf("beside a neighbour with half, GOGC is %d after %d releases", m.gogc, m.releases)
	}

	if tuner.Stop(); m.gogc != 100 || m.releases != 2 {
		t.Errorf("Stop left GOGC=%d after %d releases", m.gogc, m.releases)
	}
}

func TestTheDefaultBudgetAddsATenth(t *testing.T) {
	m := newMachineWithHeap(t)
	m.env["FITPROCS_HEAP_BUDGET"] = "on"
	tuner := m.start(Config{MemoryReserve: 200e6})
	m.expectLog("(a heap budget of up to 76.3MiB more garbage, 10% of 762.9MiB)", 1)
	m.collectGarbage(tuner, 2)
	if added := m.heap.GoalAt(m.gogc) - m.heap.GoalAt(100); added < 65e6 || added > 80e6 || tuner.Status().HeapBudget != 80e6 {
		t.Fatalf("GOGC=%d adds %d", m.gogc, added)
	}

	// The tick after a collection does not wait for the clock.
	m.heap.Live = 200e6
	m.heap.Cycles++
	if m.afterGC(); m.gogc != 100 {
		t.Errorf("after a jump in the live heap, GOGC is %d", m.gogc)
	}
	if tuner.Stop(); m.afterGC != nil {
		t.Error("a stopped tuner still hears of collections")
	}
}

func TestALowLimitOnOpenFilesIsLogged(t *testing.T) {
	m := newMachineWithHeap(t)
	m.env["FITPROCS_HEAP_BUDGET"], m.maxOpenFiles = "on", 1024
	m.write("proc/self/status", "FDSize:\t64")
	if m.collectGarbage(m.start(Config{}), 2); m.gogc != 100 {
		t.Errorf("GOGC is %d", m.gogc)
	}
	m.expectLog("leaving GOGC=100 alone", 1)
	m.expectLog("raise the limit on open files", 1)
}

func TestTheIntervalDelaysNoController(t *testing.T) {
	m := newMachineWithHeap(t)
	tuner := m.start(Config{Interval: time.Hour, HeapBudgetRatio: 0.25})
	if m.collectGarbage(tuner, 2); m.gogc < 1000 {
		t.Errorf("GOGC is %d", m.gogc)
	}
	m.write("cg/pod/memory.current", "430000000")
	if m.advance(tuner, time.Second, 0); m.memory != 500e6 {
		t.Errorf("beside 400 MB of others', GOMEMLIMIT is %d", m.memory)
	}
	m.heap = goruntime.Heap{Live: 950e6, Goal: 950e6, Mapped: 960e6}
	if m.advance(tuner, 15*time.Second, 0); !tuner.Status().Thrashing {
		t.Error("thrashing went unnoticed")
	}
}

func TestGOMEMLIMITFollowsTheUseUnlessTheUserHasSpoken(t *testing.T) {
	for setting, want := range map[string]int64{
		"FITPROCS_MODE=follow":         500e6,
		"FITPROCS_MEMORY_RATIO=0.001":  500e6, // refused
		"FITPROCS_MODE=once":           900e6,
		"FITPROCS_MEMORY_RATIO=0.9":    900e6,
		"FITPROCS_MEMORY_RESERVE=100M": 810e6,
		"GOMEMLIMIT=700000000":         700e6,
	} {
		m := newMachineWithHeap(t)
		name, value, _ := strings.Cut(setting, "=")
		if m.env[name] = value; name == "GOMEMLIMIT" {
			m.memory = want
		}
		tuner := m.start(Config{OnChange: func(Status) { t.Errorf("%s: OnChange was called", setting) }})
		m.write("cg/pod/memory.current", "430000000")
		m.advance(tuner, 2*time.Second, 0)
		if s := tuner.Status().Memory; m.memory != want || strings.Contains(s.Reason, "lowered by") != (want == 500e6) {
			t.Errorf("%s: %+v", setting, s)
		}
	}
}

func TestWhereTheHeapBudgetIsNotUsed(t *testing.T) {
	for reason, prepare := range map[string]func(*machine){
		"needs a memory limit": func(m *machine) { m.write(podMemory, "max") },
		"limit cannot be read": func(m *machine) { m.write("cg/memory.max", "junk") },
		"shared with processes": func(m *machine) {
			m.system().Platform.Memory = limits.Memory{State: limits.Limited, Bytes: 5e8, Source: "task"}
		},
		"needs a GOMEMLIMIT within":      func(m *machine) { m.env["FITPROCS_MEMORY_RATIO"] = "off" },
		"needs a mode that follows":      func(m *machine) { m.env["FITPROCS_MODE"] = "once" },
		"the heap budget is off":         func(m *machine) { m.env["FITPROCS_HEAP_BUDGET"] = "false" },
		"GOGC is set by the program":     func(m *machine) { m.gogc = 75 },
		"GOGC is set by the environment": func(m *machine) { m.env["GOGC"], m.env["FITPROCS_OVERRIDE"] = "100", "env,program" },
	} {
		m := newMachineWithHeap(t)
		prepare(m)
		before, tuner := m.gogc, m.start(Config{HeapBudget: 200e6})
		m.collectGarbage(tuner, 3)
		if s := tuner.Status(); m.gogc != before || s.HeapBudget != 0 || !strings.Contains(s.GOGC.Reason, reason) {
			t.Errorf("%s: GOGC is %d, status %+v", reason, m.gogc, s.GOGC)
		}
	}
}

func TestMemoryOutsideGosHeapShrinksTheBudgetOfAStatedLimit(t *testing.T) {
	m := newMachineWithHeap(t)
	m.write(podMemory, "max")
	m.write("proc/self/status", "RssAnon:\t  810000 kB")
	if m.collectGarbage(m.start(Config{MemoryLimit: 1e9, HeapBudgetRatio: 0.25}), 2); m.gogc <= 100 || m.gogc > 400 {
		t.Errorf("GOGC is %d", m.gogc)
	}
}

func TestAnObserverOnlySaysWhatGOGCWouldBe(t *testing.T) {
	m := newMachineWithHeap(t)
	tuner := m.start(Config{Mode: ModeObserve, HeapBudget: 200e6})
	if m.collectGarbage(tuner, 2); m.gogc != 100 || tuner.Status().GOGC.Wanted < 1000 {
		t.Errorf("GOGC is %d, status %+v", m.gogc, tuner.Status().GOGC)
	}
}

func TestTheProgramsGOGCWinsUntilItRestoresOurs(t *testing.T) {
	m := newMachineWithHeap(t)
	tuner := m.start(Config{HeapBudget: 200e6})
	m.collectGarbage(tuner, 2)
	saved := m.gogc
	m.gogc = -1
	if m.collectGarbage(tuner, 4); m.gogc != -1 || tuner.Status().GOGC.SetBy != ByProgram || m.releases > 0 {
		t.Fatalf("GOGC is %d", m.gogc)
	}
	m.gogc, m.heap.Live = saved, 150e6
	if m.collectGarbage(tuner, 1); m.gogc != 100 {
		t.Errorf("after the program put back %d, and the live heap grew, GOGC is %d", saved, m.gogc)
	}
}

func TestAGOGCSavedBeforeASecondStartIsOursAgain(t *testing.T) {
	m := newMachineWithHeap(t)
	m.collectGarbage(m.start(Config{HeapBudget: 200e6}), 2)
	saved := m.gogc
	m.gogc = 50
	tuner := m.start(Config{})
	m.gogc = saved
	if m.advance(tuner, time.Second, 0); m.gogc != 100 || saved == 100 {
		t.Errorf("the program put back %d, and GOGC is %d", saved, m.gogc)
	}
}

func TestTheProgramMaySetThePlansGOMEMLIMIT(t *testing.T) {
	m := newMachineWithHeap(t)
	tuner := m.start(Config{})
	m.write("cg/pod/memory.current", "430000000")
	m.advance(tuner, time.Second, 0)
	m.memory = 900e6
	if m.advance(tuner, time.Second, 0); m.memory != 900e6 || tuner.Status().Memory.SetBy != ByProgram {
		t.Errorf("%+v", tuner.Status().Memory)
	}
}
