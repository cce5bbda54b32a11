package owner

import (
	"sync"
	"time"
)

// Access holds the functions that read and write one runtime setting.
type Access struct {
	Read  func() int64
	Write func(int64) (replaced int64)
	// Reset hands the choice back to Go. It is nil if the default is a constant.
	Reset func()
	// Wait blocks until a change would take effect without delay. It is nil if changes
	// always do.
	Wait func()
	Now  func() time.Duration
}

// InForce is a setting's value and owner.
type InForce struct {
	Value int64
	State State
}

// Report is what is known of a setting.
type Report struct {
	InForce
	// Previous is the value from before the current tuner started. Changes counts its
	// changes since, apart from those made with the load, which took TimeChanging.
	Previous     int64
	Changes      uint64
	TimeChanging time.Duration
}

// Setting is a runtime setting together with who owns it, and is the only code in a tuner
// that changes the runtime's settings. Before each write it asks its Machine whether that
// is allowed, and afterwards it checks that the write did not replace the program's value.
//
// Ownership is a fact about the process, so one Setting is shared by successive tuners.
// The caller guards it with a lock.
type Setting struct {
	Access Access
	// Highest is the highest value that has ever been seen.
	Highest int64

	machine  Machine
	defaults Defaults
	totals   Report
	inUse    bool

	// request is the latest, and pending says that it may still need a write.
	request Request
	pending bool
	// finishing means that a goroutine is in Finish, and writing that it is in the middle
	// of a write, during which the machine must be left alone.
	finishing, writing bool
	finished           sync.Cond
}

// State returns who controls the setting.
func (s *Setting) State() State { return s.machine.State() }

// Value returns the value as last seen or written.
func (s *Setting) Value() int64 { return s.machine.Value() }

// Report returns the value, its owner, and what the current tuner has done.
func (s *Setting) Report() Report {
	report := s.totals
	report.InForce = InForce{s.Value(), s.State()}
	return report
}

// Peek returns what Report would after [Setting.Start], and remembers nothing. It is for
// a tuner that reads no limits, and so can only guess at the owner.
func (s *Setting) Peek(v Variable, d Defaults) Report {
	trial := Setting{Access: s.Access, machine: s.machine}
	trial.Start(v, d)
	return trial.Report()
}

// Accepts reports whether a request for a value would be granted.
func (s *Setting) Accepts(o Override) bool { return s.machine.Accepts(o) }

// Start is like [Setting.Observe], but for the first look by a new tuner.
func (s *Setting) Start(v Variable, d Defaults) {
	s.defaults = d
	s.machine.Start(v, s.read(), d, s.Access.Now())
	if !s.inUse {
		s.totals, s.inUse = Report{Previous: s.Value()}, true
	}
}

// InUse reports whether [Setting.Start] has been called since the last End.
func (s *Setting) InUse() bool { return s.inUse }

// End makes the next [Setting.Start] reset the totals.
func (s *Setting) End() { s.inUse = false }

// Observe looks for a change that the tuner did not make.
func (s *Setting) Observe(d Defaults) {
	s.defaults = d
	if !s.writing {
		s.machine.Observe(s.read(), d, s.Access.Now())
	}
}

// Apply carries out as much of a request as the owner allows. If that could mean waiting,
// it leaves the request for [Setting.Finish], in place of any earlier one.
func (s *Setting) Apply(r Request) {
	r.WithLoad = r.WithLoad && !s.IsBehind()
	s.request = r
	s.pending = s.writing || s.try() != Action{}
	if s.pending && s.Access.Wait == nil {
		s.write(func(call func()) { call() }, s.Access.Now())
	}
}

// IsBehind reports whether a change, other than one with the load, has yet to be made.
func (s *Setting) IsBehind() bool { return (s.pending || s.writing) && !s.request.WithLoad }

// try returns what the request calls for. Most call for nothing, and are granted here.
func (s *Setting) try() Action {
	trial := s.machine
	action := trial.Ask(s.request)
	if action == (Action{}) {
		s.machine = trial
	}
	return action
}

// Finish carries out the request that Apply has left, unless another goroutine is at it.
// It releases the lock whenever it may block, so that nothing else has to wait.
func (s *Setting) Finish(lock sync.Locker) {
	if s.finishing || !s.pending {
		return
	}
	s.finishing, s.finished.L = true, lock
	defer func() {
		s.finishing = false
		s.finished.Broadcast()
	}()
	unlocked := func(call func()) {
		lock.Unlock()
		defer lock.Lock()
		call()
	}
	for s.pending {
		began, action := s.Access.Now(), s.try()
		if action.Reset || action.Write && action.Value != s.Value() {
			unlocked(s.Access.Wait)
		}
		s.write(unlocked, began)
	}
}

// AwaitFinish returns once no goroutine is in Finish. It releases the lock meanwhile.
func (s *Setting) AwaitFinish() {
	for s.finishing {
		s.finished.Wait()
	}
}

// write carries out the latest request. It calls the runtime through run.
func (s *Setting) write(run func(call func()), began time.Duration) {
	s.Observe(s.defaults) // the program may have set a value since the last look
	before, withLoad := s.Value(), s.request.WithLoad
	action := s.machine.Ask(s.request)
	s.pending, s.writing = false, true
	defer func() { s.writing = false }()

	if action.Reset {
		run(s.Access.Reset)
		s.machine.WasReset(s.read(), s.Access.Now())
	}
	overwrote := false
	for action.Write {
		var replaced int64
		run(func() { replaced = s.Access.Write(action.Value) })
		action = s.machine.Wrote(replaced)
		overwrote = overwrote || action.Write
	}
	s.Highest = max(s.Highest, s.Value())
	switch {
	case s.Value() == before || overwrote:
	case withLoad:
		s.totals.TimeChanging += s.Access.Now() - began
	default:
		s.totals.Changes++
	}
}

func (s *Setting) read() int64 {
	value := s.Access.Read()
	s.Highest = max(s.Highest, value)
	return value
}
