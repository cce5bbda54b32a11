package owner

import (
	"fmt"
	"math/rand"
	"strings"
	"sync"
	"testing"
	"time"
)

// model is a Go runtime on 64 CPUs in which the program, Go's updater and the garbage
// collector may act before any of the tuner's calls.
//
// It leaves out the calls that no code could detect: one that sets the current value or
// Go's own choice, and one that lands in the middle of the tuner's write. To rule out
// the first two, the program's values are odd, and Go's and the tuner's are even.
type model struct {
	rng     *rand.Rand
	history []string
	now     time.Duration
	setting Setting
	lock    sync.Mutex

	value, goChoice     int64
	updates, updaterOff bool
	updatedAt           time.Duration
	collecting          bool
	queued              []int64 // the program's calls that wait for the collection
	programs            int64   // the last value of the program's that took effect
	programActs         bool
}

func newModel(seed int64) *model {
	m := &model{rng: rand.New(rand.NewSource(seed)), value: 64, goChoice: 64}
	m.updates, m.programActs = m.rng.Intn(4) > 0, m.rng.Intn(4) > 0
	m.setting.Access = Access{
		Read: func() int64 { m.interfere(); return m.value },
		Write: func(n int64) int64 {
			if m.rng.Intn(4) == 0 {
				m.programCalls()
			}
			replaced := m.value
			if n != m.value {
				m.endCollection() // we queue behind the program
			}
			m.note("tuner writes %d", n)
			m.value, m.updaterOff = n, true
			return replaced
		},
		Reset: func() {
			m.endCollection()
			m.note("tuner resets")
			m.value, m.updaterOff = m.goChoice, false
		},
		Wait: m.endCollection,
		Now:  func() time.Duration { return m.now },
	}
	return m
}

func (m *model) note(format string, args ...any) {
	m.history = append(m.history, fmt.Sprintf(format, args...))
}

func (m *model) interfere() {
	if m.rng.Intn(4) == 0 {
		m.programCalls()
	}
	if m.rng.Intn(4) == 0 {
		m.update()
	}
}

func (m *model) programCalls() {
	n := 1 + 2*m.rng.Int63n(40)
	if !m.programActs || m.rng.Intn(8) > 0 || n == m.value {
		return
	}
	m.note("program calls with %d", n)
	m.updaterOff, m.queued = true, append(m.queued, n)
	if !m.collecting {
		m.endCollection()
	}
}

func (m *model) endCollection() {
	for _, n := range m.queued {
		m.value, m.programs, m.updaterOff = n, n, true
	}
	m.collecting, m.queued = false, nil
}

func (m *model) update() {
	if m.updatedAt = m.now; m.updates && !m.updaterOff && m.value != m.goChoice {
		m.note("updater sets %d", m.goChoice)
		m.value = m.goChoice
	}
}

func (m *model) defaults() Defaults {
	return Defaults{Now: m.goChoice, AtStart: 64, Min: 2, Max: 64, Updates: m.updates}
}

func (m *model) even() int64 { return 2 + 2*m.rng.Int63n(32) }

// step lets one actor do one thing.
func (m *model) step(wanted *int64) {
	if m.now += 50 * time.Millisecond; m.now-m.updatedAt >= time.Second {
		m.update()
	}
	switch m.rng.Intn(10) {
	case 0:
		m.collecting = true
		m.note("a collection starts")
	case 1:
		m.endCollection()
	case 2:
		m.goChoice, *wanted = m.even(), m.even()*m.rng.Int63n(2)
		m.note("limits change: Go would choose %d, the tuner %d", m.goChoice, *wanted)
	case 3:
		m.interfere()
	case 4:
		m.setting.Observe(m.defaults())
		m.apply(Request{Stop: true})
		m.setting.Start(Variable{}, m.defaults())
	default:
		m.tick(*wanted)
	}
}

func (m *model) apply(r Request) {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.setting.Apply(r)
	m.setting.Finish(&m.lock)
}

func (m *model) tick(wanted int64) {
	m.setting.Observe(m.defaults())
	m.apply(Request{Value: wanted})
}

// play returns what went wrong in one run, or "".
func (m *model) play() string {
	var wanted int64
	m.setting.Start(Variable{}, m.defaults())
	for i := 0; i < 60; i++ {
		if m.step(&wanted); m.programs != 0 && m.value != m.programs {
			return fmt.Sprintf("the program set %d, and %d is in force", m.programs, m.value)
		}
	}
	m.programActs = false
	m.endCollection()
	for i := 0; i < 4; i++ {
		m.now += time.Second
		m.update()
		m.tick(wanted)
	}
	switch state := m.setting.State(); {
	case m.programs != 0 && (m.value != m.programs || state != Program):
		return fmt.Sprintf("the program set %d; it ends as %d in state %b", m.programs, m.value, state)
	case m.programs == 0 && wanted > 0 && (m.value != wanted || state != Held):
		return fmt.Sprintf("nobody else set it, and it ends as %d in state %b, not %d", m.value, state, wanted)
	case m.programs == 0 && wanted == 0 && (m.value != m.goChoice || m.updaterOff):
		return fmt.Sprintf("it ends as %d, not as Go's %d", m.value, m.goChoice)
	}
	return ""
}

const seeds = 5000

func TestAnyOrderKeepsTheProgramsValueAndOtherwiseFits(t *testing.T) {
	for seed := int64(0); seed < seeds; seed++ {
		m := newModel(seed)
		if fault := m.play(); fault != "" {
			t.Fatalf("seed %d: %s\n%s", seed, fault, strings.Join(m.history, "\n"))
		}
	}
}

func TestTheModelCatchesAWriteThatQueuesBehindTheProgram(t *testing.T) {
	for seed := int64(0); seed < seeds; seed++ {
		m := newModel(seed)
		if m.setting.Access.Wait = func() {}; m.play() != "" {
			return
		}
	}
	t.Error("no order lost the program's value, although the tuner did not wait for collections")
}
