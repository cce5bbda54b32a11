package fitprocs

import (
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/platform"
)

// newMachineWithHeap returns a machine with a memory limit of 1 GB and a live heap of 10
// MB.
func newMachineWithHeap(t *testing.T) *machine {
	m := newMachine(t)
	m.write(podMemory, gigabyte)
	m.write("cg/pod/memory.current", "30000000")
	m.write("cg/pod/memory.stat", "active_file 0\ninactive_file 0")
	m.heap = platform.Heap{Live: 10e6, Goal: 20e6, Mapped: 30e6}
	return m
}

// collectGarbage advances the clock by some seconds, in which garbage collection costs a
// fifth of a CPU.
func (m *machine) collectGarbage(tuner *Tuner, seconds int) {
	for ; seconds > 0; seconds-- {
		m.heap.Allocated += 400e6
		m.heap.Cycles += 40
		m.heap.CPU += 200 * time.Millisecond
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
	m.write("cg/pod/memory.stat", "active_file 400000000\ninactive_file 280000000")
	if m.collectGarbage(tuner, 1); m.gogc != int64(s.GOGC.Value) {
		t.Errorf("beside cached files, GOGC is %d", m.gogc)
	}
	m.write("cg/pod/memory.stat", "active_file 0\ninactive_file 180000000")
	if m.collectGarbage(tuner, 1); m.gogc < 900 || m.gogc > 1150 || m.releases != 1 {
		t.Errorf("beside a neighbour with half, GOGC is %d after %d releases", m.gogc, m.releases)
	}

	if tuner.Stop(); m.gogc != 100 || m.releases != 2 {
		t.Errorf("Stop left GOGC=%d after %d releases", m.gogc, m.releases)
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
		"GOGC is set by the environment": func(m *machine) { m.env["GOGC"], m.env["FITPROCS_OVERRIDE"] = "100", "both" },
	} {
		m := newMachineWithHeap(t)
		prepare(m)
		before, tuner := m.gogc, m.start(Config{HeapBudget: 200e6})
		if tuner.timer != nil {
			m.collectGarbage(tuner, 3)
		}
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
	if m.collectGarbage(tuner, 2); m.gogc != -1 || tuner.Status().GOGC.SetBy != ByProgram || m.releases > 0 {
		t.Fatalf("GOGC is %d", m.gogc)
	}
	m.gogc, m.heap.Live = saved, 150e6
	if m.collectGarbage(tuner, 1); m.gogc != 100 {
		t.Errorf("after the program put back %d, and the live heap grew, GOGC is %d", saved, m.gogc)
	}
}
