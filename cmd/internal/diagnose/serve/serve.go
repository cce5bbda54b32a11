// Package serve exports doctor's scans as Prometheus metrics, and in full to
// local clients.
package serve

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
)

// Exporter scans on a timer, and answers every request from the last scan, so
// that clients cannot cause extra scans.
type Exporter struct {
	Scan      func(context.Context) (*doctor.Report, error)
	Interval  time.Duration
	MaxGroups int
	Warn      func(string) // gets each problem once, when it appears

	mu           sync.Mutex
	metrics      []prometheus.Metric
	report       *doctor.Report
	finished     time.Time // of the last successful scan
	scanDuration time.Duration
	failures     int
}

var (
	finishedDesc = prometheus.NewDesc(prefix+"last_scan_timestamp_seconds", "When the last successful scan ended; 0 before the first.", nil, nil)
	durationDesc = prometheus.NewDesc(prefix+"scan_duration_seconds", "How long the last successful scan took, its sample included.", nil, nil)
	failuresDesc = prometheus.NewDesc(prefix+"scan_failures_total", "Scans that failed as a whole.", nil, nil)
)

// Serve answers requests until ctx ends. A report reveals more about processes than
// the metrics do, so reports have a listener of their own, which may be nil.
func (e *Exporter) Serve(ctx context.Context, metrics, reports net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		e.scanUntil(ctx)
		return nil
	})
	group.Go(func() error { return serveUntil(ctx, metrics, e.handler()) })
	if reports != nil {
		group.Go(func() error { return serveUntil(ctx, reports, e.reportHandler()) })
	}
	return group.Wait()
}

func serveUntil(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
	}
	return cli.Serve(ctx, server, listener)
}

func (e *Exporter) scanUntil(ctx context.Context) {
	ticker := time.NewTicker(e.Interval)
	defer ticker.Stop()
	var previous string
	for {
		problem := e.scanOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		if problem != "" && problem != previous {
			e.Warn(problem)
		}
		previous = problem
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// scanOnce runs a scan and stores its results. It returns a warning, or "".
func (e *Exporter) scanOnce(ctx context.Context) string {
	start := time.Now()
	report, err := e.Scan(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		e.failures++
		return "the scan failed: " + err.Error()
	}
	e.report, e.metrics = report, toMetrics(report, e.MaxGroups)
	e.finished = time.Now()
	e.scanDuration = e.finished.Sub(start)
	if len(report.Warnings) > 0 {
		return report.Warnings[0]
	}
	return ""
}

// fresh reports whether the last scan is recent enough to serve. The caller holds mu.
func (e *Exporter) fresh() bool {
	return !e.finished.IsZero() && time.Since(e.finished) < 3*e.Interval+time.Minute
}

func (e *Exporter) collect(out chan<- prometheus.Metric) {
	e.mu.Lock()
	defer e.mu.Unlock()
	out <- gauge(finishedDesc, float64(max(0, e.finished.Unix())))
	out <- gauge(durationDesc, e.scanDuration.Seconds())
	out <- prometheus.MustNewConstMetric(failuresDesc, prometheus.CounterValue, float64(e.failures))
	if e.fresh() {
		for _, m := range e.metrics {
			out <- m
		}
	}
}

func (e *Exporter) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(e.collect))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		e.mu.Lock()
		fresh := e.fresh()
		e.mu.Unlock()
		if !fresh {
			http.Error(w, "no scan has finished recently; see the log of fitprocs serve", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "fitprocs serve: see /metrics and /healthz")
	})
	return mux
}
