package load

import (
	"fmt"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

// MaxTimeout is the longest latency that can be recorded.
const MaxTimeout = time.Hour

// A tally gathers the outcomes of requests in fixed memory.
type tally struct {
	mu           sync.Mutex
	latency, lag *hdr.Histogram // microseconds, to three figures

	elapsed                    time.Duration
	requests, errors, timeouts int64
	redirects, queued          int64
	inTime                     int64 // successes that came before the load ended
	firstError                 string
}

func newTally() *tally {
	return &tally{latency: hdr.New(1, MaxTimeout.Microseconds(), 3), lag: hdr.New(1, MaxTimeout.Microseconds(), 3)}
}

func record(h *hdr.Histogram, d time.Duration) {
	_ = h.RecordValue(min(max(d, 0), MaxTimeout).Microseconds()) // in range, so it cannot fail
}

// add counts a request that was due at due and ended at done, of a load that
// lasts until end. A time-out counts towards latency, or a server would gain by
// never answering. Other errors do not, or it would gain by failing fast.
func (t *tally) add(due, done, end time.Time, status int, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests++
	if isRedirect(status) {
		t.redirects++
	}
	if err == nil {
		record(t.latency, done.Sub(due))
		if !done.After(end) {
			t.inTime++
		}
		return
	}
	if t.errors++; t.errors == 1 {
		t.firstError = fmt.Sprintf("%.200v", err)
	}
	if isTimeout(err) {
		t.timeouts++
		record(t.latency, done.Sub(due))
	}
}

func (t *tally) addLag(lag time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	record(t.lag, lag)
}

func (t *tally) report(run *results.Run) {
	run.Requests, run.Errors, run.Timeouts = new(t.requests), new(t.errors), new(t.timeouts)
	run.FirstError, run.Redirects, run.Queued = t.firstError, t.redirects, t.queued
	run.RPS = new(float64(t.inTime) / t.elapsed.Seconds())
	ms := func(h *hdr.Histogram, percentile float64) float64 {
		return float64(h.ValueAtPercentile(percentile)) / 1000
	}
	if t.lag.TotalCount() > 0 {
		run.GeneratorLagMs = new(ms(t.lag, 99))
	}
	if t.latency.TotalCount() == 0 {
		return
	}
	run.P50Ms, run.P90Ms = new(ms(t.latency, 50)), new(ms(t.latency, 90))
	run.P99Ms, run.P999Ms = new(ms(t.latency, 99)), new(ms(t.latency, 99.9))
	run.MaxMs = new(ms(t.latency, 100))
	for _, p := range results.CurvePercentiles() {
		run.Curve = append(run.Curve, results.Point{Percentile: p, Ms: ms(t.latency, p)})
	}
}
