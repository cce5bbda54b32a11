package owner

import "time"

const (
	// updaterGrace is how long an unclear value must last to count as the program's. Go's
	// updater runs once a second, so by then it would have corrected a value of its own.
	updaterGrace = 2500 * time.Millisecond
	// maxTakenBack is how many times the program may replace an overriding value before
	// the tuner gives up.
	maxTakenBack = 3
)

// State says who controls a setting. States are bits, so that a row of the
// table can name several.
type State uint16

// The states.
const (
	// New means that the setting has not been looked at yet.
	New State = 1 << iota
	// Runtime means that it has Go's default, which Go's updater may change.
	Runtime
	// UnclearChange means that it was the runtime's, and has changed to a value that
	// either Go's updater or the program could have chosen. Nothing is written until it is
	// clear which.
	UnclearChange
	// UnclearAtStart means that it had such a value when the tuner started. Until that is
	// cleared up, it counts as the program's.
	UnclearAtStart
	// Program means that a call in the program or in a dependency set it.
	Program
	// OverrideAbandoned means that it is the program's although the user asked to override
	// it, because the program kept setting it again.
	OverrideAbandoned
	// Environment means that the user's environment variable set it.
	Environment
	// Exec means that an environment variable from "fitprocs exec" set it.
	Exec
	// Held means that a tuner set it, in place of Go's default.
	Held
	// HeldOverExec means that a tuner set it, in place of the value from "fitprocs exec".
	HeldOverExec
	// HeldOverEnvironment means that a tuner set it, in place of the user's variable.
	HeldOverEnvironment
	// HeldOverProgram means that a tuner set it, in place of the program's value.
	HeldOverProgram
)

const (
	anyHeld = Held | HeldOverExec | HeldOverEnvironment | HeldOverProgram
	// Setting a value in any way stops Go's updater, so from these states a
	// change can only be the program's.
	anySet = anyHeld | Environment | Exec
	// asDisplaced stands for the state that the program's first call ended.
	asDisplaced State = 0
)

// event is something that was observed, or that the tuner asks for. Events are bits too.
type event uint32

const (
	// restarted means that a new tuner finds a different value from the one last seen, and
	// must work out the owner from scratch. A tuner that replaces a running one looks just
	// before this, so the program's values stay the program's.
	restarted event = 1 << iota

	// The value was seen for the first time, or something other than the tuner has changed
	// it. It is:
	sawVariable     // the value of the user's variable
	sawExecVariable // the value of a variable from "fitprocs exec"
	sawDefault      // Go's choice under the current limits or, at the first look, under none
	sawPlausible    // what Go could have chosen under a limit that no poll saw
	sawPutBack      // the value that the program's first call replaced
	sawOurOwn       // an earlier value of the tuner's, and one that nobody else would choose
	sawOther        // anything else

	// graceExpired means that an unclear value has lasted for updaterGrace, and that for
	// all of that time fitprocs could read every limit that Go reads.
	graceExpired
	// overwrote means that the tuner's write replaced a value that the program had set
	// just before it.
	overwrote

	// The limits call for a value, and FITPROCS_OVERRIDE:
	wantValue       // does not apply to the current owner
	wantOverride    // applies to the current owner
	abandonOverride // applies to the program, but that has undone it maxTakenBack times

	// The limits call for no value, and Go:
	wantDefault      // has made the right choice, or will
	wantFreshDefault // still has a value from earlier limits
	pin              // would choose wrongly or above the ceiling, so the tuner must set the right value

	// stop means that the tuner is ending. If Go would then choose wrongly, the event is
	// pin instead.
	stop
)

const sawChange = sawDefault | sawPlausible | sawOther

// effect is what a transition does to the runtime.
type effect int

const (
	nothing effect = iota
	write          // set the tuner's value
	reset          // hand the choice back to Go
	restore        // put back the value that the tuner's replaced
)

// transitions holds every rule about who owns a setting. An event with no row for the
// current state changes nothing and writes nothing.
//
// If there is a ceiling, as with FITPROCS_GROW=off, a write is lowered to it, and a row
// that would restore a higher value is skipped.
var transitions = [...]struct {
	from   State
	on     event
	to     State
	effect effect
}{
	// Finding out whose the value is.
	{Runtime | UnclearChange | UnclearAtStart | Program | OverrideAbandoned, restarted, New, nothing},
	{New, sawVariable, Environment, nothing},
	{New, sawExecVariable, Exec, nothing},
	{New | UnclearChange | UnclearAtStart, sawDefault, Runtime, nothing},
	{New, sawPlausible, UnclearAtStart, nothing},
	{Runtime, sawPlausible, UnclearChange, nothing},

	// The program sets it.
	{New | Runtime | UnclearChange | UnclearAtStart, sawOther, Program, nothing},
	{UnclearChange | UnclearAtStart, graceExpired, Program, nothing},
	{anySet, sawChange, Program, nothing},
	{anySet | Runtime | Program, overwrote, Program, restore},

	// The program puts back a value that it saved. That may have suited only the moment,
	// so the setting must not stay the program's.
	{Program, sawPutBack, asDisplaced, nothing},
	{Program | Runtime, sawOurOwn, Held, nothing},

	// The limits call for a value.
	{Runtime | Held, wantValue, Held, write},
	{Exec | HeldOverExec, wantValue, HeldOverExec, write},
	{Environment | HeldOverEnvironment, wantOverride, HeldOverEnvironment, write},
	{UnclearAtStart | Program | HeldOverProgram, wantOverride, HeldOverProgram, write},
	{Program, abandonOverride, OverrideAbandoned, nothing},

	// The limits call for no value, or the tuner is ending or may no longer override. Exec
	// has no row here, because "fitprocs exec" may have known of a limit that the process
	// cannot see.
	{Runtime | Held | HeldOverExec, pin, Held, write},
	{Runtime, wantFreshDefault, Runtime, reset},
	{Held | HeldOverExec, wantDefault | wantFreshDefault, Runtime, reset},
	{Held, stop, Runtime, reset},
	{HeldOverExec, stop, Exec, restore},
	{HeldOverEnvironment, wantValue | wantDefault | wantFreshDefault | pin | stop, Environment, restore},
	{HeldOverProgram, wantValue | wantDefault | wantFreshDefault | pin | stop, Program, restore},
}

// next returns the row of transitions for a state and an event.
func next(from State, on event) (State, effect) {
	for _, t := range transitions {
		if t.from&from != 0 && t.on&on != 0 {
			return t.to, t.effect
		}
	}
	return from, nothing
}

// IsSetByTuner reports whether a tuner set the current value.
func (s State) IsSetByTuner() bool { return s&anyHeld != 0 }

// IsSetByUser reports whether the current value counts as set by the user's variable or by
// the program.
func (s State) IsSetByUser() bool {
	return s&(Environment|UnclearAtStart|Program|OverrideAbandoned) != 0
}

// MayBeUpdatedByGo reports whether nothing is known to have turned Go's updater off.
func (s State) MayBeUpdatedByGo() bool { return s&(Runtime|UnclearChange|UnclearAtStart) != 0 }
