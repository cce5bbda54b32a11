// Package apply is the only code of the tuner's that writes to the runtime.
// It asks the setting's owner before each write, and checks after it.
package apply

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/owner"
)

// Runtime is the calls that reach one setting.
type Runtime struct {
	Read  func() int64
	Write func(int64) (replaced int64)
	// Reset hands the choice back to Go. It is nil where the default is fixed.
	Reset func()
	// Wait returns once a change would take effect at once. It may be nil.
	Wait func()
	Now  func() time.Duration
}

// Setting is a runtime setting and the record of whose it is. That is a fact
// about the process, so a Setting outlives tuners. It is not safe for concurrent use.
type Setting struct {
	Runtime Runtime
	// Previous is the value before the present tuner, and Changes how often
	// [Setting.Apply] has changed it since.
	Previous int64
	Changes  uint64
	// Highest is the highest value that has been seen in force.
	Highest int64

	machine  owner.Machine
	defaults owner.Defaults
	inUse    bool
}

// State returns who controls the setting.
func (s *Setting) State() owner.State { return s.machine.State() }

// Value returns the value as last seen or written.
func (s *Setting) Value() int64 { return s.machine.Value() }

// Accepts reports whether a request for a value would be granted.
func (s *Setting) Accepts(o owner.Override) bool { return s.machine.Accepts(o) }

// Start is [Setting.Observe] for a tuner's first look.
func (s *Setting) Start(v owner.Variable, d owner.Defaults) {
	s.defaults = d
	s.machine.Start(v, s.read(), d, s.Runtime.Now())
	if !s.inUse {
		s.Previous, s.Changes, s.inUse = s.Value(), 0, true
	}
}

// InUse reports whether [Setting.Start] has been called since the last End.
func (s *Setting) InUse() bool { return s.inUse }

// End has the next [Setting.Start] count afresh.
func (s *Setting) End() { s.inUse = false }

// Observe looks for a change that the tuner did not make.
func (s *Setting) Observe(d owner.Defaults) {
	s.defaults = d
	s.machine.Observe(s.read(), d, s.Runtime.Now())
}

// Apply carries out as much of a request as the owner allows, and counts a change.
func (s *Setting) Apply(r owner.Request) {
	if s.Step(r) {
		s.Changes++
	}
}

// Step is [Setting.Apply] without the counting. It reports whether it changed the value.
func (s *Setting) Step(r owner.Request) (changed bool) {
	trial := s.machine
	action := trial.Ask(r)
	if action == (owner.Action{}) {
		s.machine = trial
		return false
	}
	if s.Runtime.Wait != nil && action.Value != s.Value() {
		s.Runtime.Wait()
	}
	// The wait may have been long, so look again.
	s.Observe(s.defaults)
	before := s.Value()
	action = s.machine.Ask(r)
	if action.Reset {
		s.Runtime.Reset()
		s.machine.WasReset(s.read(), s.Runtime.Now())
	}
	overwrote := false
	for action.Write {
		action = s.machine.Wrote(s.Runtime.Write(action.Value))
		overwrote = overwrote || action.Write
	}
	s.Highest = max(s.Highest, s.Value())
	return s.Value() != before && !overwrote
}

func (s *Setting) read() int64 {
	value := s.Runtime.Read()
	s.Highest = max(s.Highest, value)
	return value
}
