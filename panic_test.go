package fitprocs

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/settings"
)

func bug[T any]() T { panic("a bug") }

func wantFailed(t *testing.T, m *machine, tuner *Tuner) {
	t.Helper()
	if s := tuner.Status(); !s.Stopped || !strings.Contains(strings.Join(s.Warnings, ""), "please report this bug: a bug") {
		t.Errorf("%+v", s)
	}
	m.expectLog("please report this bug: a bug", 1)
}

func TestAPanicInStartIsAnError(t *testing.T) {
	for name, plant := range map[string]func(*system){
		"settings": func(sys *system) { sys.Env = bug[settings.Env] },
		"sample":   func(sys *system) { sys.readHeap = bug[goruntime.Heap] },
		"wait":     func(sys *system) { sys.Procs.Access.Wait = func() { bug[int]() } },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.write(parentQuota, "100000 100000")
			plant(m.system())
			tuner, err := start(Config{Logger: m.logger()}, m.sys)
			if err == nil {
				t.Error("no error")
			}
			wantFailed(t, m, tuner)
			tuner.Stop()
		})
	}
}

type stepFunc func(*control.Sample, *control.Wants) time.Duration

func (f stepFunc) Step(s *control.Sample, w *control.Wants) time.Duration { return f(s, w) }

func TestAPanicInAControllerLeavesThePlansValues(t *testing.T) {
	for name, tick := range map[string]func(*machine, *Tuner){
		"clock":    func(m *machine, tuner *Tuner) { m.advance(tuner, time.Second, 0) },
		"after GC": func(m *machine, _ *Tuner) { m.afterGC() },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachineWithHeap(t)
			m.write(parentQuota, "200000 100000")
			m.write("cg/pod/memory.current", "230000000")
			tuner := m.start(Config{Mode: ModeAdaptive, HeapBudgetRatio: 0.25})
			if m.collectGarbage(tuner, 3); m.procs != 4 || m.memory != 700e6 || m.gogc == 100 {
				t.Fatalf("before: %+v", tuner.Status())
			}
			for i := 0; i < maxWarnings; i++ { // the last line must not be crowded out
				tuner.notifier.warn(strconv.Itoa(i))
			}
			tuner.state.controllers[0] = stepFunc(func(*control.Sample, *control.Wants) time.Duration { panic("a bug") })
			if tick(m, tuner); m.procs != 2 || m.memory != 900e6 || m.gogc != 100 || m.afterGC != nil {
				t.Errorf("after: %+v", tuner.Status())
			}
			wantFailed(t, m, tuner)
		})
	}
}

func TestAPanicInStopIsLogged(t *testing.T) {
	m := newMachine(t)
	m.write(parentQuota, "100000 100000")
	tuner := m.start(Config{})
	m.sys.Procs.Access.Reset = func() { bug[int]() }
	tuner.Stop()
	wantFailed(t, m, tuner)
}

func TestAPanicInStatusOrPlanIsReported(t *testing.T) {
	m := newMachine(t)
	tuner := m.start(Config{})
	m.sys.readGOGC = bug[int64]
	if s := tuner.Status(); len(s.Warnings) != 1 || s.Mode != ModeFollow {
		t.Errorf("%+v", s)
	}
	if _, err := Plan(Target{Getenv: func(string) string { return bug[string]() }}); err == nil {
		t.Error("Plan gave no error")
	}
}
