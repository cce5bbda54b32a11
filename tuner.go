package fitprocs

import (
	"fmt"
	"time"

	"github.com/fitprocs/fitprocs/internal/logging"
	"github.com/fitprocs/fitprocs/internal/owner"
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
	state    *tunerState
	stopped  bool
	timer    *time.Timer
	nextPoll time.Duration
}

// maxDeliveryWait is the longest that a blocked logger or OnChange can delay Start or a blank
// import.
const maxDeliveryWait = time.Second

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
// Start always returns a running Tuner, even with an error. The error wraps a
// [*SettingError] for each bad setting, which has been logged and ignored. A limit that
// cannot be read is not an error, but is listed in [Status.Warnings].
func Start(config Config) (*Tuner, error) { return start(config, liveSystem()) }

func start(config Config, sys *system) (t *Tuner, err error) {
	t = &Tuner{sys: sys}
	defer t.notifier.deliverWithin(maxDeliveryWait)
	sys.Lock()
	defer sys.Unlock()

	s, problems := settings.Resolve(sys.Defaults, config.code(), sys.Env())
	t.notifier.onChange = config.OnChange
	if config.Logger != nil {
		t.notifier.logger = logging.Through(config.Logger)
	} else if sys.Imported {
		t.notifier.logger = logging.Default(&s)
	}
	t.state = newTunerState(sys, s, problems, config.platform())
	defer t.recoverFromPanic()

	if old := sys.current.Swap(t); old != nil && !old.stopped {
		// The old Tuner does not restore its values, or GOMAXPROCS would jump to Go's
		// default and back.
		t.state.takeOverFrom(old.state)
		old.halt()
	}
	sys.PlatformChanged = t.refit
	t.state.start()
	t.publish()
	if s.Mode.Polls() {
		t.nextPoll = sys.now() + s.Interval
		t.timer = sys.afterFunc(t.wait(), t.tick)
	}
	return t, settingErrors(problems.Errors, t.state.decision.Errors)
}

// run calls work with the lock held and then publishes the new state. It does nothing
// once the Tuner has stopped.
func (t *Tuner) run(work func()) {
	t.sys.Lock()
	defer t.sys.Unlock()
	defer t.recoverFromPanic()
	if !t.stopped {
		work()
		t.publish()
	}
}

// tick is called by the timer. It resets the timer after the work, so that slow ticks
// cannot pile up, and before calling the logger and OnChange, so that ticks go on if
// those block.
func (t *Tuner) tick() {
	defer t.notifier.deliver()
	t.run(func() {
		now, interval := t.sys.now(), t.state.settings.Interval
		// Waking the process costs more than a poll does, so a poll that is nearly due is
		// done now rather than in a tick of its own.
		if now < t.nextPoll-interval/8 {
			t.state.sample()
		} else if t.nextPoll = now + interval; !t.state.poll() {
			t.nextPoll = now + interval/2
		}
		t.timer.Reset(t.wait())
	})
}

// refit applies limits that a blank import has just fetched, without waiting for the
// next poll.
func (t *Tuner) refit() {
	defer t.notifier.deliverWithin(maxDeliveryWait)
	t.run(func() {
		if t.state.refit(); t.timer != nil {
			t.timer.Reset(t.wait())
		}
	})
}

// wait returns the time until the next poll of the limits, or the next sample for
// adaptive mode or the heap budget if that is sooner.
func (t *Tuner) wait() time.Duration {
	next := t.nextPoll
	if adaptive := &t.state.adaptive; adaptive.Active {
		next = min(next, adaptive.NextSample())
	}
	if heap := &t.state.heap; heap.GOGC > 0 {
		next = min(next, heap.NextSample())
	}
	return next - t.sys.now()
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
	t.sys.Lock()
	defer t.sys.Unlock()
	defer t.recoverFromPanic()
	if t.sys.current.CompareAndSwap(t, nil); !t.stopped {
		t.state.restore()
		t.halt()
	}
}

// halt ends all activity and leaves the values as they are.
func (t *Tuner) halt() {
	t.stopped = true
	if t.timer != nil {
		t.timer.Stop()
	}
	t.state.end()
	t.notifier.close()
	t.publish()
}

// recoverFromPanic stops the Tuner after a bug in this library, so that the bug cannot
// crash the program. Defer it while holding the lock.
func (t *Tuner) recoverFromPanic() {
	if cause := recover(); cause != nil {
		warning := fmt.Sprintf("stopped after an internal error, so GOMAXPROCS and GOMEMLIMIT keep their current values and will not follow the limits; please report this bug: %v", cause)
		t.notifier.warn(warning)
		t.state.problems.Warnf("%s", warning)
		defer func() { _ = recover() }() // the clean-up may hit the same bug
		defer t.halt()
		// A raised GOGC is safe only while something lowers it when memory runs short.
		t.state.gogc.Apply(owner.Request{Stop: true})
	}
}
