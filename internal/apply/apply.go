// Package apply holds the only code in a tuner that changes the runtime's settings.
// Before each write it asks package owner whether that is allowed, and afterwards it
// checks that the write did not replace a value of the program's.
package apply

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/owner"
)

// Runtime holds the functions that read and write one runtime setting.
type Runtime struct {
	Read  func() int64
	Write func(int64) (replaced int64)
	// Reset hands the choice back to Go. It is nil if the default is a constant.
	Reset func()
	// Wait blocks until a change would take effect without delay. It may be nil.
	Wait func()
	Now  func() time.Duration
}

// Setting is a runtime setting together with who owns it. Ownership is a fact about the
// process, so one Setting is shared by successive tuners. It is not safe for concurrent
// use.
type Setting struct {
	Runtime Runtime
	// Previous is the value from before the current tuner started. Changes is how many
	// times [Setting.Apply] has changed it since.
	Previous int64
	Changes  uint64
	// Highest is the highest value that has ever been seen.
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

// Start is like [Setting.Observe], but for the first look by a new tuner.
func (s *Setting) Start(v owner.Variable, d owner.Defaults) {
	s.defaults = d
	s.machine.Start(v, s.read(), d, s.Runtime.Now())
	if !s.inUse {
		s.Previous, s.Changes, s.inUse = s.Value(), 0, true
	}
}

// InUse reports whether [Setting.Start] has been called since the last End.
func (s *Setting) InUse() bool { return s.inUse }

// End makes the next [Setting.Start] reset Previous and Changes.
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

// Step is like [Setting.Apply], but does not count the change. It reports whether it
// changed the value.
func (s *Setting) Step(r owner.Request) (changed bool) {
	// Most requests change nothing. Find that out on a copy, to avoid the wait below.
	trial := s.machine
	action := trial.Ask(r)
	if action == (owner.Action{}) {
		s.machine = trial
		return false
	}
	if s.Runtime.Wait != nil && action.Value != s.Value() {
		s.Runtime.Wait()
	}
	// The program may have set a value during the wait, so look again.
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
