// Package owner decides who controls a runtime setting: Go, the user's variable,
// the program or fitprocs. The runtime does not say who set a value, so that is
// worked out from the values seen. table.go has the states and all transitions.
//
// It does no I/O and reads no clock. What was seen comes in as arguments, and
// what to do comes out as an [Action].
package owner

import "time"

// Variable is the setting's environment variable, as Go read it.
type Variable struct {
	Value    int64
	Set      bool
	FromExec bool // FITPROCS_EXEC lists it
}

// Defaults describes the values that Go may have chosen by itself.
type Defaults struct {
	Now      int64 // its choice under the present limits
	AtStart  int64 // its choice if it saw no limit when the process started
	Min, Max int64 // the range of its choices under any limits
	Fixed    bool  // it is always Now, so writing that hands the setting back
	Updates  bool  // it chooses again while the program runs
	Hidden   bool  // it may read a limit that we cannot, so Now is only a guess
	// OursAreDistinctive means that the tuner writes values that no program would choose.
	OursAreDistinctive bool
}

// FixedDefault describes a setting whose default is a constant.
func FixedDefault(value int64) Defaults {
	return Defaults{Now: value, AtStart: value, Min: value, Max: value, Fixed: true}
}

// Override says whose values the tuner may replace.
type Override struct{ Environment, Program bool }

// Request is what the tuner wants of a setting.
type Request struct {
	// Value is what the limits call for, or 0 for nothing.
	Value    int64
	Override Override
	// Pin, if not 0, is held in place of a choice that Go would get wrong.
	Pin int64
	// Ceiling, if not 0, is the highest value that may be written.
	Ceiling int64
	// Stop ends the tuner's work.
	Stop bool
}

// Action is what to do to the runtime. The zero value is nothing.
type Action struct {
	Write bool // set Value, then call [Machine.Wrote]
	Reset bool // hand the choice to Go, then call [Machine.WasReset]
	Value int64
}

// Machine is one setting's state. It is a plain value: a copy can be asked what
// would happen.
type Machine struct {
	state    State
	variable Variable
	defaults Defaults

	value     int64         // as last seen or written
	before    int64         // the value that the last write expects to replace
	wasGos    bool          // that value was the runtime's
	written   int64         // the tuner's last value
	displaced int64         // what restore puts back
	deadline  time.Duration // for Doubted and Presumed
	takenBack int
}

// State returns who controls the setting.
func (m *Machine) State() State { return max(m.state, New) }

// Value returns the value as last seen or written.
func (m *Machine) Value() int64 { return m.value }

// Start is [Machine.Observe] for a tuner's first look.
func (m *Machine) Start(v Variable, value int64, d Defaults, now time.Duration) {
	m.variable, m.takenBack = v, 0
	if value != m.value || m.state == Doubted {
		m.step(restarted)
	}
	m.Observe(value, d, now)
}

// Observe takes the value in force.
func (m *Machine) Observe(value int64, d Defaults, now time.Duration) {
	m.defaults = d
	m.see(value, m.State() == New, now)
}

// WasReset takes the value in force after a reset.
func (m *Machine) WasReset(value int64, now time.Duration) { m.see(value, true, now) }

func (m *Machine) see(value int64, justChosen bool, now time.Duration) {
	from, changed := m.State(), value != m.value
	// A doubted value is judged again, since the limits may have caught up with it.
	if changed || from == New || from == Doubted {
		m.step(m.classify(value, justChosen))
		m.value = value
	}
	if changed || m.state != from || m.defaults.Hidden {
		m.deadline = now + grace
	} else if now >= m.deadline {
		m.step(expired)
	}
}

// classify names a value that we did not write. justChosen means that Go has
// chosen a default since the last look, even if it makes no updates.
func (m *Machine) classify(value int64, justChosen bool) event {
	v, d, isNew := m.variable, m.defaults, m.State() == New
	switch {
	case m.state == Program && d.OursAreDistinctive && m.written > 0 && value == m.written:
		return sawOurOwn
	case isNew && v.Set && value == v.Value && v.FromExec:
		return sawExecVariable
	case isNew && v.Set && value == v.Value:
		return sawVariable
	case isNew && v.Set && !v.FromExec, !justChosen && !d.Updates && m.state != Doubted:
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
	from := m.State()
	event, value := m.interpret(r)
	to, effect := next(from, event)
	if effect == restore {
		value = m.displaced
	}
	if r.Ceiling > 0 && value > r.Ceiling {
		if value = r.Ceiling; effect == restore {
			return Action{} // theirs cannot be given back, so ours stays
		}
	}
	m.state = to
	switch {
	case effect == reset && !m.defaults.Fixed:
		return Action{Reset: true}
	case effect == reset:
		value = m.defaults.Now
	case effect == nothing, effect == write && from.IsHeld() && value == m.value:
		return Action{}
	case !from.IsHeld():
		// Even an unchanged value is written, since that stops Go's updater.
		m.displaced = m.value
	}
	m.before, m.value, m.wasGos = m.value, value, from == Runtime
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
		return refresh, 0
	case r.Value == 0:
		return release, 0
	case !m.covered(r.Override):
		return fit, r.Value
	case m.state == Program && m.takenBack >= maxTakenBack:
		return concede, 0
	}
	return override, r.Value
}

// covered reports whether o names whoever else has set the value.
func (m *Machine) covered(o Override) bool {
	switch m.state {
	case Environment, HeldOverEnvironment:
		return o.Environment
	case Presumed, Program, HeldOverProgram:
		// A variable that would have stopped us still does.
		return o.Program && (o.Environment || !m.variable.Set || m.variable.FromExec)
	}
	return false
}

// Wrote takes the value that a write replaced. No check before a write can rule
// out a call of the program's in between, so this undoes the write if there was one.
func (m *Machine) Wrote(replaced int64) Action {
	if replaced == m.before || m.wasGos && m.defaults.Updates && replaced == m.defaults.Now {
		if m.state.IsHeld() {
			m.written = m.value
		}
		return Action{}
	}
	m.step(overwrote)
	m.before, m.value, m.wasGos = m.value, replaced, false
	return Action{Write: true, Value: replaced}
}

// Accepts reports whether a request for a value would be granted.
func (m Machine) Accepts(o Override) bool {
	m.Ask(Request{Value: 1, Override: o})
	return m.state.IsHeld()
}

// step takes an event that was seen.
func (m *Machine) step(on event) {
	from := m.State()
	if m.state, _ = next(from, on); from == HeldOverProgram && m.state == Program {
		m.takenBack++
	}
}
