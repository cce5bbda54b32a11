package fitprocs

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/internal/logging"
)

// notifier queues log lines and OnChange calls, and delivers them to the program. The
// program's code may block, panic or call back into the Tuner, so items are queued while
// the Tuner's lock is held and delivered after it is released.
//
// The logger and OnChange are each called by one goroutine at a time, and neither waits
// for the other.
type notifier struct {
	logger   logging.Func
	onChange func(Status)

	mu            sync.Mutex
	lines         []logLine
	pendingChange *Status
	logging       bool
	notifying     bool
	warned        []string
	panicked      []string
}

type logLine struct {
	level slog.Level
	text  string
	attrs []slog.Attr
}

// These bound the memory used if the logger blocks, or if a warning's text keeps
// changing.
const (
	maxQueuedLines = 64
	maxWarnings    = 64
)

func (n *notifier) log(level slog.Level, text string, attrs ...slog.Attr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.logger != nil && len(n.lines) < maxQueuedLines {
		n.lines = append(n.lines, logLine{level, "fitprocs: " + text, attrs})
	}
}

// logFailure logs the Tuner's last line, however many are waiting.
func (n *notifier) logFailure(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.logger != nil {
		n.lines = append(n.lines, logLine{level: slog.LevelWarn, text: "fitprocs: " + text})
	}
}

// warn logs a warning unless the same text has been logged before.
func (n *notifier) warn(text string) {
	n.mu.Lock()
	isNew := len(n.warned) < maxWarnings && !slices.Contains(n.warned, text)
	if isNew {
		n.warned = append(n.warned, text)
	}
	n.mu.Unlock()
	if isNew {
		n.log(slog.LevelWarn, text)
	}
}

// notify queues a call of OnChange, in place of any that is still waiting.
func (n *notifier) notify(s Status) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.onChange != nil {
		s.Warnings = slices.Clone(s.Warnings)
		n.pendingChange = &s
	}
}

// close drops an OnChange call that is still waiting.
func (n *notifier) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pendingChange = nil
}

// deliverWithin runs deliver in the background and waits for at most limit, so that a
// blocked logger or OnChange cannot block the caller.
func (n *notifier) deliverWithin(limit time.Duration) {
	n.mu.Lock()
	isEmpty := len(n.lines) == 0 && n.pendingChange == nil
	n.mu.Unlock()
	if isEmpty {
		return
	}
	done, timeout := make(chan struct{}), time.NewTimer(limit)
	defer timeout.Stop()
	go func() {
		defer close(done)
		n.deliver()
	}()
	select {
	case <-done:
	case <-timeout.C:
	}
}

// deliver delivers everything that is queued. If another goroutine is inside the logger
// or OnChange, it leaves those items to that goroutine.
func (n *notifier) deliver() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		switch {
		case len(n.lines) > 0 && !n.logging:
			l := n.lines[0]
			n.lines = n.lines[1:]
			n.call("the logger", &n.logging, func() { n.logger(l.level, l.text, l.attrs) })
		case n.pendingChange != nil && !n.notifying:
			s := *n.pendingChange
			n.pendingChange = nil
			n.call("OnChange", &n.notifying, func() { n.onChange(s) })
		default:
			return
		}
	}
}

// call runs the program's code with n.mu released, and locks it again even if that code
// panics or calls runtime.Goexit.
func (n *notifier) call(name string, busy *bool, f func()) {
	*busy = true
	defer func() { *busy = false }()
	n.mu.Unlock()
	defer n.mu.Lock()
	defer func() {
		if cause := recover(); cause != nil {
			n.mu.Lock()
			first := !slices.Contains(n.panicked, name)
			if first {
				n.panicked = append(n.panicked, name)
			}
			n.mu.Unlock()
			if first {
				n.log(slog.LevelWarn, fmt.Sprintf("%s panicked: %v; fitprocs carries on, and will not log further panics in it", name, cause))
			}
		}
	}()
	f()
}
