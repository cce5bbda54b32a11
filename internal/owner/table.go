package owner

import "time"

const (
	// grace is longer than Go's updater, which runs once a second, takes to
	// correct a value that it chose from a limit that no poll saw.
	grace = 2500 * time.Millisecond
	// maxTakenBack is how often the program may replace an overriding value
	// before the tuner gives up.
	maxTakenBack = 3
)

// State says who controls a setting. States are bits, so that a row of the
// table can name several.
type State uint16

// The states.
const (
	// New has not been looked at yet.
	New State = 1 << iota
	// Runtime has Go's default, which Go's updater may move.
	Runtime
	// Doubted was the runtime's, and has changed to a value that either Go's
	// updater or the program may have chosen. Nothing is written until that is clear.
	Doubted
	// Presumed had such a value when the tuner started. It counts as the
	// program's meanwhile.
	Presumed
	// Program was set by a call in the program or in a dependency.
	Program
	// Conceded is the program's, although the user asked to override it: the
	// program kept setting it again.
	Conceded
	// Environment was set by the user's variable.
	Environment
	// Exec was set by a variable that FITPROCS_EXEC lists as fitprocs' own.
	Exec
	// Held was set by a tuner, in place of the runtime's value.
	Held
	// HeldOverExec was set by a tuner, in place of Exec's value.
	HeldOverExec
	// HeldOverEnvironment was set by a tuner, in place of Environment's value.
	HeldOverEnvironment
	// HeldOverProgram was set by a tuner, in place of Program's value.
	HeldOverProgram
)

const (
	anyHeld = Held | HeldOverExec | HeldOverEnvironment | HeldOverProgram
	// Setting a value in any way stops Go's updater, so from these states a
	// change can only be the program's.
	anySet = anyHeld | Environment | Exec
)

// event is something that was seen, or that the tuner asks for. Events are bits too.
type event uint16

const (
	// restarted: a tuner starts, and the value has changed since the last look. A
	// tuner that replaces another has just looked at a value of the program's.
	restarted event = 1 << iota

	// The value was seen for the first time, or has changed without us. It is:
	sawVariable     // that of the user's variable
	sawExecVariable // that of a variable listed in FITPROCS_EXEC
	sawDefault      // what Go chooses from the present limits or, at the first look, from none
	sawPlausible    // what Go could have chosen from a limit that no poll saw
	sawOurOwn       // the last that we wrote, which nobody else would choose
	sawOther        // anything else

	// expired: a plausible value has stood for the time of grace, while we could
	// read all that Go reads. Until then it is judged again at every look.
	expired
	// overwrote: our write replaced a value that the program had set just before it.
	overwrote

	// The limits call for a value, and FITPROCS_OVERRIDE:
	fit      // does not cover whoever else has set it
	override // covers them
	concede  // covers the program, which has taken the value back maxTakenBack times

	// The limits call for no value, and Go:
	release // has chosen as it should, or will
	refresh // is behind the limits
	pin     // would choose wrongly or above the ceiling, so the tuner must hold a value for it

	// stop: the tuner ends. Where Go would choose so, that is a pin instead.
	stop
)

const sawChange = sawDefault | sawPlausible | sawOther

// effect is what a transition does to the runtime.
type effect int

const (
	nothing effect = iota
	write          // set the tuner's value
	reset          // hand the choice back to Go
	restore        // put back the value that ours replaced
)

// transitions is the whole of who owns a setting when. An event that has no row
// for the present state changes nothing and writes nothing. Under a ceiling
// (FITPROCS_GROW=off), a write is lowered to it, and a row that would restore a
// higher value does not apply.
var transitions = [...]struct {
	from   State
	on     event
	to     State
	effect effect
}{
	// Finding out whose the value is.
	{Runtime | Doubted | Presumed | Program | Conceded, restarted, New, nothing},
	{New, sawVariable, Environment, nothing},
	{New, sawExecVariable, Exec, nothing},
	{New | Doubted | Presumed, sawDefault, Runtime, nothing},
	{New, sawPlausible, Presumed, nothing},
	{Runtime, sawPlausible, Doubted, nothing},

	// The program sets it.
	{New | Runtime | Doubted | Presumed, sawOther, Program, nothing},
	{Doubted | Presumed, expired, Program, nothing},
	{anySet, sawChange, Program, nothing},
	// It saved our value and has put it back, and would now be stuck with it.
	{Program, sawOurOwn, Held, nothing},
	{anySet | Runtime | Program, overwrote, Program, restore},

	// The limits call for a value.
	{Runtime | Held, fit, Held, write},
	{Exec | HeldOverExec, fit, HeldOverExec, write},
	{Environment | HeldOverEnvironment, override, HeldOverEnvironment, write},
	{Presumed | Program | HeldOverProgram, override, HeldOverProgram, write},
	{Program, concede, Conceded, nothing},

	// They call for none, or the tuner ends or may no longer override. Exec has
	// no row here: it may know of a limit that the process cannot see.
	{Runtime | Held | HeldOverExec, pin, Held, write},
	{Runtime, refresh, Runtime, reset},
	{Held | HeldOverExec, release | refresh, Runtime, reset},
	{Held, stop, Runtime, reset},
	{HeldOverExec, stop, Exec, restore},
	{HeldOverEnvironment, fit | release | refresh | pin | stop, Environment, restore},
	{HeldOverProgram, fit | release | refresh | pin | stop, Program, restore},
}

// next looks up the table.
func next(from State, on event) (State, effect) {
	for _, t := range transitions {
		if t.from&from != 0 && t.on&on != 0 {
			return t.to, t.effect
		}
	}
	return from, nothing
}

// IsHeld reports whether a tuner has set the value in force.
func (s State) IsHeld() bool { return s&anyHeld != 0 }

// IsUsers reports whether the value counts as set by the user or the program.
func (s State) IsUsers() bool { return s&(Environment|Presumed|Program|Conceded) != 0 }
