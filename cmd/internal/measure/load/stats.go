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

// The significant figures of a latency. Each one makes a histogram about eight times
// larger, and a load may have a thousand requests.
const loadDigits, requestDigits = 3, 2

func newHistogram(digits int) *hdr.Histogram { return hdr.New(1, MaxTimeout.Microseconds(), digits) }

func record(h *hdr.Histogram, d time.Duration) {
	_ = h.RecordValue(min(max(d, 0), MaxTimeout).Microseconds()) // the value is in range, so it cannot fail
}

// ms returns a percentile, or nil if h is empty.
func ms(h *hdr.Histogram, percentile float64) *float64 {
	if h.TotalCount() == 0 {
		return nil
	}
	return new(float64(h.ValueAtPercentile(percentile)) / 1000)
}

// A tally counts the outcomes of requests in fixed memory.
type tally struct {
	latency          *hdr.Histogram
	requests, errors int64
	firstError       string
}

// add counts a request. A time-out counts towards latency, or a server would gain by
// never answering. Other errors do not, or it would gain by failing fast.
func (t *tally) add(latency time.Duration, err error) {
	t.requests++
	if err == nil || isTimeout(err) {
		record(t.latency, latency)
	}
	if err == nil {
		return
	}
	t.errors++
	if t.errors == 1 {
		t.firstError = fmt.Sprintf("%.200v", err)
	}
}

// A requestStats gathers the figures of one load.
type requestStats struct {
	mu   sync.Mutex
	all  tally
	each []tally // by request, if there are several
	lag  *hdr.Histogram

	elapsed                     time.Duration
	timeouts, redirects, queued int64
	inTime                      int64 // successes that came before the load ended
}

func newRequestStats(kinds int) *requestStats {
	s := &requestStats{all: tally{latency: newHistogram(loadDigits)}, lag: newHistogram(loadDigits)}
	for kinds > 1 && len(s.each) < kinds {
		s.each = append(s.each, tally{latency: newHistogram(requestDigits)})
	}
	return s
}

// add counts a request that was due at due and ended at done, of a load that lasts
// until end.
func (s *requestStats) add(which int, due, done, end time.Time, status int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all.add(done.Sub(due), err)
	if s.each != nil {
		s.each[which].add(done.Sub(due), err)
	}
	if isRedirect(status) {
		s.redirects++
	}
	if err == nil && !done.After(end) {
		s.inTime++
	}
	if err != nil && isTimeout(err) {
		s.timeouts++
	}
}

func (s *requestStats) addLag(lag time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record(s.lag, lag)
}

func (s *requestStats) report(run *results.Run) {
	h := s.all.latency
	run.Requests, run.Errors, run.Timeouts = new(s.all.requests), new(s.all.errors), new(s.timeouts)
	run.FirstError, run.Redirects, run.Queued = s.all.firstError, s.redirects, s.queued
	run.RPS, run.GeneratorLagMs = new(float64(s.inTime)/s.elapsed.Seconds()), ms(s.lag, 99)
	run.P50Ms, run.P90Ms, run.P99Ms, run.P999Ms, run.MaxMs = ms(h, 50), ms(h, 90), ms(h, 99), ms(h, 99.9), ms(h, 100)
	for _, p := range results.CurvePercentiles() {
		if latency := ms(h, p); latency != nil {
			run.Curve = append(run.Curve, results.Point{Percentile: p, Ms: *latency})
		}
	}
	for _, t := range s.each {
		run.ByRequest = append(run.ByRequest, results.RequestFigures{
			Requests: t.requests, Errors: t.errors, FirstError: t.firstError,
			P50Ms: ms(t.latency, 50), P90Ms: ms(t.latency, 90), P99Ms: ms(t.latency, 99), P999Ms: ms(t.latency, 99.9),
		})
	}
}
