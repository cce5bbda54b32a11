package fitprocs

import (
	"fmt"
	"time"

	"github.com/fitprocs/fitprocs/internal/logging"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Tuner keeps GOMAXPROCS and GOMEMLIMIT fitted. Its methods are safe for
// concurrent use. It works from a timer and keeps no goroutine.
type Tuner struct {
	sys    *system
	outbox outbox
	report report

	// The system's lock guards these.
	fitter   *fitter
	stopped  bool
	timer    *time.Timer
	nextPoll time.Duration
}

// callerWait is how long a stuck logger or callback can hold up Start or an import.
const callerWait = time.Second

// Current returns the running tuner, which may be a blank import's, or nil.
func Current() *Tuner { return liveSystem().current.Load() }

// Start fits the process to its limits and, in the modes that follow them, goes
// on doing so.
//
// There is one tuner a process, so this one replaces any that is running. It
// takes over that one's values and Platform limits, but not the rest of its
// Config. What the blank imports bring also stays, unless config says otherwise.
//
// The tuner is never nil, and runs even if there is an error. The error wraps a
// [*SettingError] for each bad setting, which the tuner has logged and ignored.
// A limit that cannot be read is no error; see [Status.Warnings].
func Start(config Config) (*Tuner, error) { return start(config, liveSystem()) }

func start(config Config, sys *system) (t *Tuner, err error) {
	t = &Tuner{sys: sys}
	defer t.outbox.deliverWithin(callerWait)
	sys.Lock()
	defer sys.Unlock()

	s, problems := settings.Resolve(sys.Defaults, config.code(), sys.Env())
	t.outbox.onChange = config.OnChange
	if config.Logger != nil {
		t.outbox.logger = logging.Through(config.Logger)
	} else if sys.Imported {
		t.outbox.logger = logging.Default(&s)
	}
	t.fitter = newFitter(sys, s, problems, config.platform())
	defer t.survive()

	if old := sys.current.Swap(t); old != nil && !old.stopped {
		// The values stay as they are, so that GOMAXPROCS does not jump in between.
		t.fitter.succeed(old.fitter)
		old.halt()
	}
	sys.PlatformChanged = t.refit
	t.fitter.start()
	t.publish()
	if s.Mode.Polls() {
		t.nextPoll = sys.now() + s.Interval
		t.timer = sys.afterFunc(t.wait(), t.tick)
	}
	return t, settingErrors(problems.Errors, t.fitter.decision.Errors)
}

// run does work under the lock, and publishes the outcome.
func (t *Tuner) run(work func()) {
	t.sys.Lock()
	defer t.sys.Unlock()
	defer t.survive()
	if !t.stopped {
		work()
		t.publish()
	}
}

// tick is the timer's function. The timer is set again only after the work, so
// that work never queues, and before the outbox, so that a stuck callback stops nothing.
func (t *Tuner) tick() {
	defer t.outbox.deliver()
	t.run(func() {
		now, interval := t.sys.now(), t.fitter.settings.Interval
		// Waking up costs more than the work, so a poll that is nearly due is done now.
		if now < t.nextPoll-interval/8 {
			t.fitter.sample()
		} else if t.nextPoll = now + interval; !t.fitter.poll() {
			t.nextPoll = now + interval/2
		}
		t.timer.Reset(t.wait())
	})
}

// refit acts on new platform limits at once.
func (t *Tuner) refit() {
	defer t.outbox.deliverWithin(callerWait)
	t.run(func() {
		if t.fitter.refit(); t.timer != nil {
			t.timer.Reset(t.wait())
		}
	})
}

// wait returns the time to the next poll or sample.
func (t *Tuner) wait() time.Duration {
	next := t.nextPoll
	if steering := &t.fitter.steering; steering.Active {
		next = min(next, steering.NextSample())
	}
	if heap := &t.fitter.heap; heap.GOGC > 0 {
		next = min(next, heap.NextSample())
	}
	return next - t.sys.now()
}

// Stop ends the tuner and restores what was there, Go's own updates included.
// It leaves alone what the program has set since. After a move to another
// cgroup it sets the usable CPUs, since Go would read the old one.
// A second call, or one on nil, does nothing.
func (t *Tuner) Stop() {
	if t == nil {
		return
	}
	t.sys.Lock()
	defer t.sys.Unlock()
	defer t.survive()
	if t.sys.current.CompareAndSwap(t, nil); !t.stopped {
		t.fitter.restore()
		t.halt()
	}
}

// halt ends all activity and leaves the values as they are.
func (t *Tuner) halt() {
	t.stopped = true
	if t.timer != nil {
		t.timer.Stop()
	}
	t.fitter.end()
	t.outbox.close()
	t.publish()
}

// survive keeps a fault of ours from taking the host down. It is deferred with
// the lock held.
func (t *Tuner) survive() {
	if cause := recover(); cause != nil {
		warning := fmt.Sprintf("stopped after an internal error, leaving GOMAXPROCS and GOMEMLIMIT as they are; please report it: %v", cause)
		t.outbox.warn(warning)
		t.fitter.problems.Warnf("%s", warning)
		defer func() { _ = recover() }() // the fault may come again
		defer t.halt()
		// A raised GOGC is safe only while it is watched.
		t.fitter.gogc.Apply(owner.Request{Stop: true})
	}
}
