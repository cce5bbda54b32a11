// Package owner tracks who controls a runtime setting such as GOMAXPROCS: the Go
// runtime, an environment variable, the program, or fitprocs. This is how fitprocs
// avoids overwriting a value that the user chose. The runtime does not record who set a
// value, so the owner is inferred from the values that are seen.
//
// [Machine] is a state machine, and table.go lists the states and all transitions. It
// does no I/O and reads no clock: observations come in as arguments, and what to do comes
// out as an [Action]. [Setting] joins one to the runtime.
//
// "Go's updater" is the part of the runtime, since Go 1.25, that changes GOMAXPROCS when
// the CPU limit changes. Setting the value in any way turns it off.
package owner

import (
	"slices"
	"time"
)

// Variable is the setting's environment variable, as Go read it.
type Variable struct {
	Value    int64
	Set      bool
	FromExec bool // "fitprocs exec" set it, according to FITPROCS_EXEC
}

// Defaults describes the values that Go may have chosen by itself.
type Defaults struct {
	Now      int64 // Go's choice under the current limits
	AtStart  int64 // Go's choice if it saw no limit when the process started
	Min, Max int64 // the range of Go's choices under any limits
	Fixed    bool  // the default is always Now, so writing that value restores it
	Updates  bool  // Go's updater is on
	Hidden   bool  // Go may read a limit that fitprocs cannot, so Now is only a guess
}

// FixedDefault describes a setting whose default is a constant.
func FixedDefault(value int64) Defaults {
	return Defaults{Now: value, AtStart: value, Min: value, Max: value, Fixed: true}
}

// Override says whose values the tuner may replace.
type Override struct{ Environment, Program bool }

// Request is what the tuner wants of a setting.
type Request struct {
	// Value is the value that fits the limits, or 0 to leave the choice to Go.
	Value    int64
	Override Override
	// Pin, if not 0, is set when Value is 0, because Go's own choice would be wrong.
	Pin int64
	// Ceiling, if not 0, is the highest value that may be written.
	Ceiling int64
	// Distinctive means that a program would hardly set Value unless it had saved it. If
	// it does so later, even after the tuner has moved on, the setting stays the tuner's.
	Distinctive bool
	// WithLoad means that the request is one of adaptive mode's steps, which are timed
	// rather than counted.
	WithLoad bool
	// Stop says that the tuner is ending, and its value should be undone.
	Stop bool
}

// Action is what to do to the runtime. The zero value is nothing.
type Action struct {
	Write bool // set Value, then call [Machine.Wrote]
	Reset bool // hand the choice to Go, then call [Machine.WasReset]
	Value int64
}

// Machine is the state of one setting. It holds no pointers, so a copy can be used to
// try out a request.
type Machine struct {
	state    State
	variable Variable
	defaults Defaults

	value            int64         // as last seen or written
	before           int64         // the value that the last write expects to replace
	beforeWasDefault bool          // before was the runtime's own choice
	original         int64         // the value that the tuner's replaced, to put back later
	deadline         time.Duration // when an unclear value starts to count as the program's
	takenBack        int           // times that the program has replaced an overriding value

	saved savedValues
}

// Remembered is how many of the tuner's distinctive values are recognised later.
const Remembered = 192

// savedValues are the values that the program may have saved, to put them back later.
type savedValues struct {
	// displaced is the value that the program's first call replaced, in the state
	// displacedFrom.
	displaced     int64
	displacedFrom State
	// distinctive holds the tuner's distinctive values, the latest first.
	distinctive [Remembered]int64
}

func (s *savedValues) addDistinctive(value int64) {
	end := slices.Index(s.distinctive[:], value)
	if end < 0 {
		end = len(s.distinctive) - 1
	}
	copy(s.distinctive[1:], s.distinctive[:end])
	s.distinctive[0] = value
}

// State returns who controls the setting.
func (m *Machine) State() State { return max(m.state, New) }

// Value returns the value as last seen or written.
func (m *Machine) Value() int64 { return m.value }

// Start is like [Machine.Observe], but for the first look by a new tuner.
func (m *Machine) Start(v Variable, value int64, d Defaults, now time.Duration) {
	m.variable, m.takenBack = v, 0
	if value != m.value || m.state == UnclearChange {
		m.step(restarted)
		m.saved.displacedFrom = 0
	}
	m.Observe(value, d, now)
}

// Observe tells the machine the setting's current value.
func (m *Machine) Observe(value int64, d Defaults, now time.Duration) {
	m.defaults = d
	m.see(value, m.State() == New, now)
}

// WasReset tells the machine the value that Go chose after an Action with Reset.
func (m *Machine) WasReset(value int64, now time.Duration) { m.see(value, true, now) }

func (m *Machine) see(value int64, justChosen bool, now time.Duration) {
	from, changed := m.State(), value != m.value
	// An unclear value is classified again each time, because a newer reading of the
	// limits may explain it.
	if changed || from == New || from == UnclearChange {
		m.step(m.classify(value, justChosen))
		m.noteDisplaced(from, m.value)
		m.value = value
	}
	if changed || m.state != from || m.defaults.Hidden {
		m.deadline = now + updaterGrace
	} else if now >= m.deadline {
		m.step(graceExpired)
	}
}

// noteDisplaced remembers a state and its value, if the program may just have ended it.
func (m *Machine) noteDisplaced(from State, value int64) {
	if from&(anySet|Runtime) != 0 && m.state&(Program|UnclearChange) != 0 {
		m.saved.displaced, m.saved.displacedFrom = value, from
	}
}

// classify returns the event for a value that the tuner did not write. justChosen means
// that Go has chosen a default since the last look, which it does at the start and on a
// reset even if its updater is off.
func (m *Machine) classify(value int64, justChosen bool) event {
	v, d, isNew := m.variable, m.defaults, m.State() == New
	switch {
	case m.state == Program && m.saved.displacedFrom != 0 && value == m.saved.displaced:
		return sawPutBack
	case m.state&(anyHeld|Runtime|Program) != 0 && value > 0 && slices.Contains(m.saved.distinctive[:], value):
		return sawOurOwn
	case isNew && v.Set && value == v.Value && v.FromExec:
		return sawExecVariable
	case isNew && v.Set && value == v.Value:
		return sawVariable
	case isNew && v.Set && !v.FromExec, !justChosen && !d.Updates && m.state != UnclearChange:
		return sawOther
	case value == d.Now, justChosen && value == d.AtStart:
		return sawDefault
	case value < d.Min || value > d.Max:
		return sawOther
	}
	return sawPlausible
}

// Ask returns what to do about a request.
func (m *Machine) Ask(r Request) Action {
	if r.Stop {
		m.saved = savedValues{} // the next tuner cannot know what was saved from this one
	}
	from := m.State()
	event, value := m.interpret(r)
	to, effect := next(from, event)
	if effect == restore {
		value = m.original
	}
	if r.Ceiling > 0 && value > r.Ceiling {
		value = r.Ceiling
		if effect == restore {
			return Action{} // the original value is above the ceiling, so the tuner's stays
		}
	}
	m.state = to
	switch {
	case effect == reset && !m.defaults.Fixed:
		return Action{Reset: true}
	case effect == reset:
		value = m.defaults.Now
	case effect == nothing, effect == write && from.IsSetByTuner() && value == m.value:
		return Action{}
	case !from.IsSetByTuner():
		// Write even if the value is the same, because that turns Go's updater off.
		m.original = m.value
	}
	if r.Distinctive && value == r.Value {
		m.saved.addDistinctive(value)
	}
	m.before, m.value, m.beforeWasDefault = m.value, value, from == Runtime
	return Action{Write: true, Value: value}
}

// interpret returns the event for a request, and the value to write if any is.
func (m *Machine) interpret(r Request) (event, int64) {
	switch {
	case r.Value == 0 && r.Pin > 0:
		return pin, r.Pin
	case r.Stop:
		return stop, 0
	case r.Value == 0 && m.value != m.defaults.Now && !m.defaults.Hidden:
		return wantFreshDefault, 0
	case r.Value == 0:
		return wantDefault, 0
	case !m.mayOverride(r.Override):
		return wantValue, r.Value
	case m.state == Program && m.takenBack >= maxTakenBack:
		return abandonOverride, 0
	}
	return wantOverride, r.Value
}

// mayOverride reports whether o allows replacing the current owner's value.
func (m *Machine) mayOverride(o Override) bool {
	switch m.state {
	case Environment, HeldOverEnvironment:
		return o.Environment
	case UnclearAtStart, Program, HeldOverProgram:
		// If the user's variable is set too, overriding the program's call would also
		// override that.
		return o.Program && (o.Environment || !m.variable.Set || m.variable.FromExec)
	}
	return false
}

// Wrote tells the machine which value a write replaced. The program can set a value
// between the tuner's check and its write, and no earlier check can prevent that. If it
// did, the Action puts the program's value back.
func (m *Machine) Wrote(replaced int64) Action {
	if replaced == m.before || m.beforeWasDefault && m.defaults.Updates && replaced == m.defaults.Now {
		return Action{}
	}
	from := m.state
	m.step(overwrote)
	m.noteDisplaced(from, m.before)
	m.before, m.value, m.beforeWasDefault = m.value, replaced, false
	return Action{Write: true, Value: replaced}
}

// Accepts reports whether a request for a value would be granted.
func (m Machine) Accepts(o Override) bool {
	m.Ask(Request{Value: 1, Override: o})
	return m.state.IsSetByTuner()
}

// step makes the transition for an event that was observed, rather than requested.
func (m *Machine) step(on event) {
	from := m.State()
	m.state, _ = next(from, on)
	if m.state == asDisplaced {
		m.state = m.saved.displacedFrom
	}
	if from == HeldOverProgram && m.state == Program {
		m.takenBack++
	}
}
