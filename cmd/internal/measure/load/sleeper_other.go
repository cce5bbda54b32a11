//go:build !linux

package load

import (
	"context"
	"time"
)

// A sleeper sleeps on Go's timers. Their coarseness shows as generator lag.
type sleeper struct{ ctx context.Context }

// newSleeper returns a clock that stops sleeping when ctx ends.
func newSleeper(ctx context.Context) (*sleeper, error) { return &sleeper{ctx}, nil }

func (s *sleeper) sleepUntil(t time.Time) {
	select {
	case <-time.After(time.Until(t)):
	case <-s.ctx.Done():
	}
}

func (*sleeper) close() {}
