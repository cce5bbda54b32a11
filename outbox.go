package fitprocs

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/internal/logging"
)

// outbox carries log lines and changes to the host's code, which may be slow,
// may panic, and may call back. So it is filled under the tuner's lock and
// delivered outside it. The logger and OnChange are each called by one goroutine
// at a time, and neither waits for the other.
type outbox struct {
	logger   logging.Func
	onChange func(Status)

	mu        sync.Mutex
	lines     []line
	change    *Status
	logging   bool
	notifying bool
	warned    []string
	panicked  []string
}

type line struct {
	level slog.Level
	text  string
	attrs []slog.Attr
}

// Bounds for a logger that is stuck, and for faults that keep changing their words.
const (
	maxQueuedLines = 64
	maxWarnings    = 64
)

func (o *outbox) log(level slog.Level, text string, attrs ...slog.Attr) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.logger != nil && len(o.lines) < maxQueuedLines {
		o.lines = append(o.lines, line{level, "fitprocs: " + text, attrs})
	}
}

// warn logs a warning the first time that it comes up.
func (o *outbox) warn(text string) {
	o.mu.Lock()
	isNew := len(o.warned) < maxWarnings && !slices.Contains(o.warned, text)
	if isNew {
		o.warned = append(o.warned, text)
	}
	o.mu.Unlock()
	if isNew {
		o.log(slog.LevelWarn, text)
	}
}

func (o *outbox) notify(s Status) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.onChange != nil {
		s.Warnings = slices.Clone(s.Warnings)
		o.change = &s
	}
}

// close drops a change that has not been delivered.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.change = nil
}

// deliverWithin is deliver for a caller that the host's code must not hold up.
func (o *outbox) deliverWithin(limit time.Duration) {
	if o.logger == nil && o.onChange == nil {
		return
	}
	done, timeout := make(chan struct{}), time.NewTimer(limit)
	defer timeout.Stop()
	go func() {
		defer close(done)
		o.deliver()
	}()
	select {
	case <-done:
	case <-timeout.C:
	}
}

// deliver empties the outbox, apart from what another goroutine is delivering.
func (o *outbox) deliver() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for {
		switch {
		case len(o.lines) > 0 && !o.logging:
			l := o.lines[0]
			o.lines = o.lines[1:]
			o.call("the logger", &o.logging, func() { o.logger(l.level, l.text, l.attrs) })
		case o.change != nil && !o.notifying:
			s := *o.change
			o.change = nil
			o.call("OnChange", &o.notifying, func() { o.onChange(s) })
		default:
			return
		}
	}
}

// call runs the host's code without the lock, and takes it again even if that
// code panics or ends its goroutine.
func (o *outbox) call(name string, busy *bool, f func()) {
	*busy = true
	defer func() { *busy = false }()
	o.mu.Unlock()
	defer o.mu.Lock()
	defer func() {
		if cause := recover(); cause != nil {
			o.mu.Lock()
			first := !slices.Contains(o.panicked, name)
			if first {
				o.panicked = append(o.panicked, name)
			}
			o.mu.Unlock()
			if first {
				o.log(slog.LevelWarn, fmt.Sprintf("%s panicked, and later panics will not be logged: %v", name, cause))
			}
		}
	}()
	f()
}
