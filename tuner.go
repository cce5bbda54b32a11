package fitprocs

import (
	"errors"
	"log/slog"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/guard"
	"github.com/fitprocs/fitprocs/internal/logging"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// A Tuner sets GOMAXPROCS and GOMEMLIMIT from the process's limits, and updates them
// when the limits change. Get one from [Start] or [Current].
//
// Its methods are safe for concurrent use. It runs from a timer, so it leaves no
// goroutine behind for a leak checker to find.
type Tuner struct {
	sys         *system
	notifier    notifier
	statusCache statusCache

	// The lock in sys guards these fields.
	state   *tunerState
	stopped bool
	timer   *time.Timer
	// nextPoll is when the limits are read again, and nextTick when the timer fires.
	nextPoll, nextTick time.Duration
	ticksAfterGC       bool
}

// maxDeliveryWait is the longest that a blocked logger or OnChange can delay Start or a blank
// import.
const maxDeliveryWait = time.Second

// minTickGap keeps a controller that asks for a tick at once from taking a whole CPU.
const minTickGap = time.Millisecond

// Current returns the running Tuner, whether [Start] or a blank import started it. It
// returns nil if none is running; the Tuner's methods are safe to call on nil.
func Current() *Tuner { return liveSystem().current.Load() }

// Start sets GOMAXPROCS and GOMEMLIMIT from the process's limits. Unless [Config.Mode]
// says otherwise, it keeps them up to date until [Tuner.Stop] is called.
//
// A process has only one Tuner, so Start replaces any that is running, without resetting
// GOMAXPROCS in between. The new Tuner keeps the old one's Platform limits but no other
// part of its Config. The defaults and logging of any blank imports still apply where
// config does not override them.
//
// Start returns a running Tuner even with an error. The error wraps a
// [*SettingError] for each bad setting, which has been logged and ignored. A limit that
// cannot be read is not an error, but is listed in [Status.Warnings]. Only after a bug in
// this library does the error say something else, and the Tuner has then stopped.
func Start(config Config) (*Tuner, error) { return start(config, liveSystem()) }

func start(config Config, sys *system) (*Tuner, error) {
	t := &Tuner{sys: sys, state: &tunerState{sys: sys, settings: settings.Defaults(), configured: config.platform()}}
	defer t.notifier.deliverWithin(maxDeliveryWait)
	sys.Lock()
	defer sys.Unlock()
	sys.Procs.AwaitFinish()

	t.notifier.onChange = config.OnChange
	t.chooseLogger(config.Logger) // for a failure to read the settings
	var replaced *tunerState
	old := sys.current.Swap(t)
	if old != nil && !old.stopped {
		old.halt()
		replaced = old.state
	}
	sys.PlatformChanged = t.refit

	var badSettings error
	bug := t.run(func() {
		ts := t.state
		ts.settings, ts.problems = settings.Resolve(sys.Defaults, config.code(), sys.Env())
		t.chooseLogger(config.Logger)
		ts.start(replaced)
		if replaced != nil {
			old.publish()
		}
		badSettings = settingErrors(ts.plan.Problems.Errors)
		t.nextPoll = sys.now() + ts.settings.Interval
		t.tick(control.Poll)
	})
	if bug != nil {
		return t, errors.Join(badSettings, bug)
	}
	return t, badSettings
}

func (t *Tuner) chooseLogger(own *slog.Logger) {
	if own != nil {
		t.notifier.logger = logging.Through(own)
	} else if t.sys.Imported {
		t.notifier.logger = logging.Default(&t.state.settings)
	}
}

// run calls work, unless the Tuner has stopped. The lock must be held. If a bug in this
// library makes work panic, the Tuner stops and the program goes on.
func (t *Tuner) run(work func()) error {
	if t.stopped {
		return nil
	}
	bug := guard.Run(work)
	if bug == nil {
		return nil
	}
	t.halt()
	// The clean-up may hit the same bug, so each step has a chance of its own.
	_ = guard.Run(t.state.fallBack)
	_ = guard.Run(t.state.end)
	_ = guard.Run(t.publish)
	warning := "stopped, so GOMAXPROCS and GOMEMLIMIT will not follow the limits, after " + bug.Error()
	t.statusCache.publishFailure(warning)
	t.notifier.logFailure(warning)
	return bug
}

// tick runs one tick. It sets the timer before anything that may block, so that ticks go
// on while GOMAXPROCS waits for a garbage collection.
func (t *Tuner) tick(cause control.Cause) {
	next := t.state.tick(cause)
	if t.state.settings.Mode.Polls() {
		t.schedule(next, cause)
	}
	if t.sys.Procs.IsBehind() {
		t.publish() // the rest of the Status need not wait
	}
	t.state.finish()
	if !t.stopped {
		t.publish()
	}
}

func (t *Tuner) schedule(next time.Duration, cause control.Cause) {
	now := t.sys.now()
	due := min(t.nextPoll, now+max(next, minTickGap))
	switch {
	case t.timer == nil:
		t.nextTick, t.timer = due, t.sys.afterFunc(due-now, t.onTimer)
	case cause != control.AfterGC || due < t.nextTick: // or a run of collections could put it off for ever
		t.nextTick = due
		t.timer.Reset(due - now)
	}
	t.setTicksAfterGC(t.state.wants.TickAfterGC)
}

func (t *Tuner) setTicksAfterGC(on bool) {
	switch {
	case on == t.ticksAfterGC:
	case on:
		t.sys.afterEachGC(t.afterGC)
	default:
		t.sys.afterEachGC(nil)
	}
	t.ticksAfterGC = on
}

// background runs work on a goroutine of the library's. The logger and OnChange are
// called last and without the lock, so that ticks go on if those block.
func (t *Tuner) background(work func()) {
	defer t.notifier.deliver()
	t.sys.Lock()
	defer t.sys.Unlock()
	_ = t.run(work) // it has been logged
}

func (t *Tuner) afterGC() { t.background(func() { t.tick(control.AfterGC) }) }

func (t *Tuner) onTimer() {
	t.background(func() {
		now, interval, cause := t.sys.now(), t.state.settings.Interval, control.Clock
		// Waking the process costs more than a poll does, so a poll that is nearly due is
		// done now rather than in a tick of its own.
		if now >= t.nextPoll-min(interval, time.Second)/8 {
			t.nextPoll, cause = now+interval, control.Poll
			if confirmed := t.state.poll(); !confirmed {
				t.nextPoll, cause = now+interval/2, control.Clock
			}
		}
		t.tick(cause)
	})
}

// refit applies limits that a blank import has just fetched, without waiting for the
// next poll.
func (t *Tuner) refit() {
	defer t.notifier.deliverWithin(maxDeliveryWait)
	t.sys.Lock()
	defer t.sys.Unlock()
	t.sys.Procs.AwaitFinish()
	_ = t.run(func() { // it has been logged
		t.state.read()
		t.tick(control.Poll)
	})
}

// Stop ends the Tuner and restores the values from before it started. If the Go runtime
// was updating GOMAXPROCS by itself, it does so again. Values that the program has set
// in the meantime are left alone.
//
// If the process has moved to another cgroup, the runtime would still read the old one,
// so Stop sets GOMAXPROCS to the number of usable CPUs instead.
//
// Calling Stop again, or on a nil Tuner, does nothing.
func (t *Tuner) Stop() {
	if t == nil {
		return
	}
	defer t.notifier.deliverWithin(maxDeliveryWait)
	t.sys.Lock()
	defer t.sys.Unlock()
	t.sys.Procs.AwaitFinish()
	t.sys.current.CompareAndSwap(t, nil)
	_ = t.run(func() { // it has been logged
		t.halt()
		t.state.restore()
		t.state.end()
		t.publish()
	})
}

// halt ends all ticks, and leaves the values as they are.
func (t *Tuner) halt() {
	t.stopped = true
	if t.timer != nil {
		t.timer.Stop()
	}
	t.setTicksAfterGC(false)
	t.notifier.close()
}
