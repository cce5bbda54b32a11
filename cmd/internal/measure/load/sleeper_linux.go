package load

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A sleeper sleeps more exactly than Go's timers, which an idle process rounds
// up to a millisecond, and without the CPU that spinning would take from the
// server. The network poller wakes as soon as a timerfd fires.
type sleeper struct {
	ctx     context.Context
	fd      int
	file    *os.File
	unwatch func() bool
}

// newSleeper returns a clock that stops sleeping when ctx ends.
func newSleeper(ctx context.Context) (*sleeper, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot create the load generator's timer: %w", err)
	}
	s := &sleeper{ctx: ctx, fd: fd, file: os.NewFile(uintptr(fd), "timerfd")}
	s.unwatch = context.AfterFunc(ctx, func() { _ = s.file.SetReadDeadline(time.Now()) })
	return s, nil
}

func (s *sleeper) sleepUntil(t time.Time) {
	var expirations [8]byte
	for d := time.Until(t); d > 0 && s.ctx.Err() == nil; d = time.Until(t) {
		if unix.TimerfdSettime(s.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(d.Nanoseconds())}, nil) == nil {
			_, _ = s.file.Read(expirations[:]) // the loop checks the time itself
		}
	}
}

func (s *sleeper) close() {
	s.unwatch()
	_ = s.file.Close()
}
