package control

import "time"

// Recent tracks the range of a figure over the last one or two spans of time. The zero
// value is ready.
type Recent struct {
	current, previous extremes
	endsAt            time.Duration // of the current span
}

type extremes struct{ low, high int64 }

// Add records the figure, and returns the lowest and highest that it has been lately.
func (r *Recent) Add(now, span time.Duration, value int64) (low, high int64) {
	only := extremes{value, value}
	switch {
	case r.endsAt == 0 || now >= r.endsAt+span:
		*r = Recent{only, only, now + span}
	case now >= r.endsAt:
		*r = Recent{only, r.current, now + span}
	default:
		r.current = extremes{min(r.current.low, value), max(r.current.high, value)}
	}
	return min(r.current.low, r.previous.low), max(r.current.high, r.previous.high)
}

// Distance returns how far apart two figures are.
func Distance(a, b int64) int64 { return max(a-b, b-a) }
