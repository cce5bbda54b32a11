package load

import (
	"fmt"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// MaxTimeout is the longest latency that can be recorded.
const MaxTimeout = time.Hour

// A requestStats gathers the outcomes of requests in fixed memory.
type requestStats struct {
	mu           sync.Mutex
	latency, lag *hdr.Histogram // microseconds, to three figures

	elapsed                    time.Duration
	requests, errors, timeouts int64
	redirects, queued          int64
	inTime                     int64 // successes that came before the load ended
	firstError                 string
}

func newRequestStats() *requestStats {
	return &requestStats{latency: hdr.New(1, MaxTimeout.Microseconds(), 3), lag: hdr.New(1, MaxTimeout.Microseconds(), 3)}
}

func record(h *hdr.Histogram, d time.Duration) {
	_ = h.RecordValue(min(max(d, 0), MaxTimeout).Microseconds()) // the value is in range, so it cannot fail
}

// add counts a request that was due at due and ended at done, of a load that
// lasts until end. A time-out counts towards latency, or a server would gain by
// never answering. Other errors do not, or it would gain by failing fast.
func (s *requestStats) add(due, done, end time.Time, status int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if isRedirect(status) {
		s.redirects++
	}
	if err == nil {
		record(s.latency, done.Sub(due))
		if !done.After(end) {
			s.inTime++
		}
		return
	}
	s.errors++
	if s.errors == 1 {
		s.firstError = fmt.Sprintf("%.200v", err)
	}
	if isTimeout(err) {
		s.timeouts++
		record(s.latency, done.Sub(due))
	}
}

func (s *requestStats) addLag(lag time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record(s.lag, lag)
}

func (s *requestStats) report(run *results.Run) {
	run.Requests, run.Errors, run.Timeouts = new(s.requests), new(s.errors), new(s.timeouts)
	run.FirstError, run.Redirects, run.Queued = s.firstError, s.redirects, s.queued
	run.RPS = new(float64(s.inTime) / s.elapsed.Seconds())
	ms := func(h *hdr.Histogram, percentile float64) float64 {
		return float64(h.ValueAtPercentile(percentile)) / 1000
	}
	if s.lag.TotalCount() > 0 {
		run.GeneratorLagMs = new(ms(s.lag, 99))
	}
	if s.latency.TotalCount() == 0 {
		return
	}
	run.P50Ms, run.P90Ms = new(ms(s.latency, 50)), new(ms(s.latency, 90))
	run.P99Ms, run.P999Ms = new(ms(s.latency, 99)), new(ms(s.latency, 99.9))
	run.MaxMs = new(ms(s.latency, 100))
	for _, p := range results.CurvePercentiles() {
		run.Curve = append(run.Curve, results.Point{Percentile: p, Ms: ms(s.latency, p)})
	}
}
