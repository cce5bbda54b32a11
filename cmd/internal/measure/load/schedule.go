package load

import (
	"math/rand/v2"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// The kinds of arrival.
const (
	Even    = "even"
	Poisson = "poisson"
)

// A schedule says when each request of a fixed-rate load falls due. It works them
// out one at a time, so a backlog of any length takes no memory.
type schedule struct {
	gap    float64 // mean seconds from one burst to the next
	burst  int
	random *rand.Rand // nil for even arrivals

	at   float64 // when the current burst is due
	left int     // requests left in it
}

func newSchedule(spec results.LoadSpec, seed uint64) *schedule {
	s := &schedule{burst: max(1, spec.Burst)}
	s.gap, s.left = float64(s.burst)/spec.Rate, s.burst
	if spec.Arrivals == Poisson {
		s.random = rand.New(rand.NewPCG(seed, 0))
		s.at = s.gap * s.random.ExpFloat64()
	}
	return s
}

// next returns when the next request is due within a stretch of the given
// length. Once there is none, the following stretch begins.
func (s *schedule) next(length time.Duration) (time.Duration, bool) {
	if s.left == 0 {
		s.left = s.burst
		if s.random != nil {
			s.at += s.gap * s.random.ExpFloat64()
		} else {
			s.at += s.gap
		}
	}
	// The margin keeps rounding from adding a request at the very end.
	if s.at >= length.Seconds()-1e-7 {
		s.at = max(0, s.at-length.Seconds())
		return 0, false
	}
	s.left--
	return time.Duration(s.at * float64(time.Second)), true
}
