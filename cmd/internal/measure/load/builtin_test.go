package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

func atFullLoad(connections int) results.LoadSpec {
	return results.LoadSpec{Kind: results.Closed, Connections: connections}
}

func atRate(rate float64, connections int) results.LoadSpec {
	return results.LoadSpec{Kind: results.Open, Rate: rate, Connections: connections}
}

func targetOf(t testing.TB, rawURL string) Target {
	t.Helper()
	u, err := url.Parse(rawURL)
	if err != nil {
		t.Fatal(err)
	}
	return Target{URL: u, Method: http.MethodGet, Timeout: 10 * time.Second}
}

func serve(t *testing.T, handler http.HandlerFunc) Target {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return targetOf(t, server.URL)
}

func generator(t testing.TB, job Job) Driver {
	t.Helper()
	driver, err := NewDriver(job)
	if err != nil {
		t.Fatal(err)
	}
	return driver
}

func apply(t testing.TB, driver Driver, d time.Duration) results.Run {
	t.Helper()
	defer driver.Close()
	if _, err := driver.Apply(t.Context(), d); err != nil {
		t.Fatal(err)
	}
	var run results.Run
	driver.Report(&run)
	return run
}

// The requests share one connection, so the last has to wait for all the others.
// Timed from when it was sent, its latency would be that of one request.
func TestWaitingForAConnectionCountsAsLatency(t *testing.T) {
	t.Parallel()
	const length = 20 * time.Millisecond
	var handling atomic.Int64
	target := serve(t, func(http.ResponseWriter, *http.Request) {
		start := time.Now()
		time.Sleep(length)
		handling.Add(int64(time.Since(start)))
	})
	target.Timeout = time.Minute
	run := apply(t, generator(t, Job{Targets: []Target{target}, Spec: atRate(1000, 1)}), length)
	// Every request was due within length of the start.
	waitedMs := (time.Duration(handling.Load()) - length).Seconds() * 1000
	if *run.Requests != 20 || *run.Errors != 0 || run.Queued == 0 || *run.MaxMs < waitedMs {
		t.Errorf("%d requests, %d errors, %d queued; the slowest waited for %v ms of the server's work, but has a latency of %v ms",
			*run.Requests, *run.Errors, run.Queued, waitedMs, *run.MaxMs)
	}
}

func TestWaitingForAConnectionIsNotLag(t *testing.T) {
	var due time.Time
	sent := due.Add(10 * time.Second)
	for freeAfter, want := range map[time.Duration]time.Duration{-time.Second: 10 * time.Second, 9 * time.Second: time.Second} {
		if got := (idleConn{since: due.Add(freeAfter)}).lag(sent, due); got != want {
			t.Errorf("with a connection free %v after the request was due, the lag is %v, want %v", freeAfter, got, want)
		}
	}
}

func TestOnlyAnswersAndTimeoutsCountAsLatency(t *testing.T) {
	var due time.Time
	stats := newRequestStats(1)
	stats.elapsed = time.Second
	end := due.Add(stats.elapsed)
	stats.add(0, due, due.Add(time.Millisecond), end, http.StatusOK, nil)
	stats.add(0, due, due.Add(2*time.Millisecond), end, 0, errNeverSent)
	for range 3 {
		stats.add(0, due, due, end, http.StatusInternalServerError, statusError(http.StatusInternalServerError))
	}
	var run results.Run
	stats.report(&run)
	if *run.RPS != 1 || *run.Errors != 4 || *run.Timeouts != 1 || *run.P50Ms != 1 || *run.MaxMs != 2 {
		t.Errorf("%v a second, %d errors, %d time-outs, p50 %v ms, longest %v ms", *run.RPS, *run.Errors, *run.Timeouts, *run.P50Ms, *run.MaxMs)
	}
}

func TestEveryOutcomeIsCounted(t *testing.T) {
	t.Parallel()
	var n atomic.Int64
	target := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		switch n.Add(1) % 5 {
		case 0:
			w.WriteHeader(http.StatusInternalServerError)
		case 1: // chunked, after an interim answer
			w.WriteHeader(http.StatusEarlyHints)
			fmt.Fprint(w, strings.Repeat("x", 2*maxHeaderBytes))
		case 2:
			w.Header().Set("Connection", "close")
		case 3:
			panic(http.ErrAbortHandler)
		}
	})
	target.Timeout = time.Hour
	run := apply(t, generator(t, Job{Targets: []Target{target}, Spec: atRate(200, 1)}), 250*time.Millisecond)
	if *run.Requests != 50 || *run.Errors != 20 || *run.Timeouts != 0 || n.Load() != 50 {
		t.Errorf("%d requests (%d served), %d errors, %d time-outs; want 50, 20, 0", *run.Requests, n.Load(), *run.Errors, *run.Timeouts)
	}
}

func TestTimeoutsCountAsErrorsAndAsLatency(t *testing.T) {
	t.Parallel()
	target := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	target.Timeout = 100 * time.Millisecond
	run := apply(t, generator(t, Job{Targets: []Target{target}, Spec: atRate(1000, 2)}), 200*time.Millisecond)
	if *run.Requests != 200 || *run.Errors != 200 || *run.Timeouts != 200 || *run.RPS != 0 || run.P50Ms == nil {
		t.Errorf("%d requests, %d errors, %d time-outs, %v a second, curve %v", *run.Requests, *run.Errors, *run.Timeouts, *run.RPS, run.Curve)
	}
}

func TestFullLoadKeepsItsConnections(t *testing.T) {
	t.Parallel()
	var served, conns atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served.Add(1) }))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			conns.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	target := targetOf(t, server.URL)
	target.Insecure = true
	driver := generator(t, Job{Targets: []Target{target}, Spec: atFullLoad(3)})
	for conns.Load() < 3 { // a busy machine may not start every client within one call
		if _, err := driver.Apply(t.Context(), 200*time.Millisecond); err != nil {
			t.Fatal(err)
		}
	}
	driver.Reset()
	warm := served.Load()
	run := apply(t, driver, 200*time.Millisecond)
	if conns.Load() != 3 || *run.Requests != served.Load()-warm || *run.Errors != 0 {
		t.Errorf("%d connections, %d requests of %d served, %d errors", conns.Load(), *run.Requests, served.Load()-warm, *run.Errors)
	}
}

func TestAnIdleConnectionThatWasClosedIsNoError(t *testing.T) {
	t.Parallel()
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		server := start(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		defer server.Close()
		target := targetOf(t, server.URL)
		target.Insecure = true
		driver := generator(t, Job{Targets: []Target{target}, Spec: atRate(100, 1)})
		if _, err := driver.Apply(t.Context(), 10*time.Millisecond); err != nil {
			t.Fatal(err)
		}
		server.CloseClientConnections()
		time.Sleep(2 * briefIdle)
		if run := apply(t, driver, 10*time.Millisecond); *run.Requests != 2 || *run.Errors != 0 {
			t.Errorf("%s: %d requests, %d errors (%s)", server.URL, *run.Requests, *run.Errors, run.FirstError)
		}
	}
}

func TestADroppedRequestIsAnErrorAndIsNotSentAgain(t *testing.T) {
	t.Parallel()
	var read atomic.Int64
	target := serve(t, func(http.ResponseWriter, *http.Request) {
		if read.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	})
	target.Method = http.MethodPost
	// The connection is idle for most of a second before the second request.
	run := apply(t, generator(t, Job{Targets: []Target{target}, Spec: atRate(1, 1)}), 1100*time.Millisecond)
	if *run.Requests != 2 || *run.Errors != 1 || read.Load() != 2 {
		t.Errorf("%d requests and %d errors; the server read %d", *run.Requests, *run.Errors, read.Load())
	}
}

func TestCancellingEndsALoadThatHangs(t *testing.T) {
	t.Parallel()
	for _, spec := range []results.LoadSpec{atFullLoad(2), atRate(100, 1), atRate(0.01, 1)} {
		ctx, cancel := context.WithCancelCause(t.Context())
		target := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			cancel(io.ErrClosedPipe)
			<-r.Context().Done()
		})
		target.Timeout = time.Hour
		if _, err := generator(t, Job{Targets: []Target{target}, Spec: spec}).Apply(ctx, time.Hour); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%+v: Apply = %v", spec, err)
		}
	}
}

func arrivals(spec results.LoadSpec, seed uint64, stretches int, length time.Duration) []time.Duration {
	s := newSchedule(spec, seed)
	var due []time.Duration
	for i := range stretches {
		for at, ok := s.next(length); ok; at, ok = s.next(length) {
			due = append(due, (time.Duration(i)*length + at).Round(time.Microsecond))
		}
	}
	return due
}

func TestSchedule(t *testing.T) {
	const ms = time.Millisecond
	if got := arrivals(results.LoadSpec{Rate: 100, Burst: 2}, 1, 1, 40*ms); !slices.Equal(got, []time.Duration{0, 0, 20 * ms, 20 * ms}) {
		t.Errorf("even bursts are due at %v", got)
	}
	spec := results.LoadSpec{Rate: 1200, Burst: 12, Arrivals: Poisson}
	toInt64 := arrivals(spec, 7, 1, 100*time.Second)
	if !slices.Equal(toInt64, arrivals(spec, 7, 50, 2*time.Second)) {
		t.Error("the same seed gives other arrivals when taken in turns")
	}
	if slices.Equal(toInt64, arrivals(spec, 8, 1, 100*time.Second)) {
		t.Error("another seed gives the same arrivals")
	}
	// Of exponential gaps, 1 - 1/e are shorter than the mean.
	bursts, short := slices.Compact(slices.Clone(toInt64)), 0
	for i := range bursts[1:] {
		if bursts[i+1]-bursts[i] < 10*ms {
			short++
		}
	}
	share := float64(short) / float64(len(bursts))
	if len(toInt64)%12 != 0 || len(bursts) < 9700 || len(bursts) > 10300 || share < 0.61 || share > 0.65 {
		t.Errorf("%d requests in %d bursts, %.3f of them after a short gap", len(toInt64), len(bursts), share)
	}
}

func TestAwaitReady(t *testing.T) {
	t.Parallel()
	var n atomic.Int64
	warming := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if n.Add(1) < 4 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	if err := AwaitReady(t.Context(), warming, time.Minute); err != nil || n.Load() != 4 {
		t.Errorf("after %d tries: %v", n.Load(), err)
	}
	if err := AwaitReady(t.Context(), targetOf(t, "tcp://"+warming.URL.Host), time.Minute); err != nil || n.Load() != 4 {
		t.Errorf("a tcp probe made %d requests: %v", n.Load()-4, err)
	}
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	for want, target := range map[string]Target{"status 404": serve(t, http.NotFound), "--insecure": targetOf(t, untrusted.URL)} {
		if err := AwaitReady(t.Context(), target, time.Hour); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAServerThatStartsAndThenHangsIsCalledThat(t *testing.T) {
	t.Parallel()
	var n atomic.Int64
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if n.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		<-r.Context().Done()
	})
	if err := AwaitReady(t.Context(), target, 2*time.Second); err == nil || !strings.Contains(err.Error(), "does not finish an answer") {
		t.Errorf("got %v", err)
	}
}

func TestReadinessSendsNoPOST(t *testing.T) {
	t.Parallel()
	var n atomic.Int64
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.ContentLength != 0 {
			t.Errorf("got a %s of %d bytes", r.Method, r.ContentLength)
		}
		w.WriteHeader(map[bool]int{true: http.StatusServiceUnavailable, false: http.StatusMethodNotAllowed}[n.Add(1) < 3])
	})
	target.Method, target.Body = http.MethodPost, []byte("an order")
	if err := AwaitReady(t.Context(), target, time.Minute); err != nil || n.Load() != 3 {
		t.Errorf("after %d tries: %v", n.Load(), err)
	}
}

func TestAMixKeepsItsWeights(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	served := map[string]int{}
	get := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		served[r.Method+string(body)]++
		w.Header().Set("Content-Length", "2")
		fmt.Fprint(w, "ok")
	})
	head, post := get, get
	head.Method, post.Method, post.Body = http.MethodHead, http.MethodPost, []byte("!")
	get.Weight, head.Weight, post.Weight = 7, 2, 1
	job := Job{Targets: []Target{get, head, post}, Spec: atRate(1000, 1)}
	run := apply(t, generator(t, job), 200*time.Millisecond)
	mu.Lock()
	defer mu.Unlock()
	for request, want := range map[string]int{"GET": 140, "HEAD": 40, "POST!": 20} {
		if got := served[request]; got < want-2 || got > want+2 || *run.Errors != 0 {
			t.Errorf("served %v with %d errors (%s)", served, *run.Errors, run.FirstError)
		}
	}
}

func TestLargeRequestsAndAnswers(t *testing.T) {
	t.Parallel()
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n != 8<<20 {
			w.WriteHeader(http.StatusBadRequest)
		}
		w.Header().Set("Content-Length", "100000")
		fmt.Fprint(w, strings.Repeat("x", 100_000))
	})
	target.Method, target.Body = http.MethodPost, make([]byte, 8<<20)
	if run := apply(t, generator(t, Job{Targets: []Target{target}, Spec: atRate(50, 1)}), 100*time.Millisecond); *run.Requests != 5 || *run.Errors != 0 {
		t.Errorf("%d requests, %d errors (%s)", *run.Requests, *run.Errors, run.FirstError)
	}
}
