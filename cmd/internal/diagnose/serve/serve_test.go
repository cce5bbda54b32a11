package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func process(program string, procs int, findings ...doctor.Finding) *doctor.Process {
	return &doctor.Process{
		Program: program, GoVersion: "go1.26.8", Findings: findings,
		Owner:      doctor.Owner{Namespace: "shop", Pod: "web-0", Container: "app"},
		CPU:        doctor.CPULimit{State: limits.Limited, Cores: 1.5},
		GOMAXPROCS: &doctor.Procs{Value: procs, How: doctor.Measured, SetBy: doctor.ByEnv, Fit: 2},
		GOGC:       &doctor.GCPercent{Value: 701}, HeapBudget: new(int64(4096)),
		Sample: &doctor.Sample{Cores: 1, Throttling: &doctor.Throttling{Periods: 10, Throttled: 4}},
	}
}

func get(e *Exporter, method, path string) (int, string) {
	w := httptest.NewRecorder()
	e.handler().ServeHTTP(w, httptest.NewRequest(method, path, nil))
	return w.Code, w.Body.String()
}

func TestMetricsAreBounded(t *testing.T) {
	above := doctor.Finding{Code: "procs-above-quota", Severity: doctor.Error}
	report := &doctor.Report{Unreadable: 3, Processes: []*doctor.Process{process(`a"b`, 64, above), process(`a"b`, 32, above), {Program: "damaged"}}}
	for i := range 1000 {
		report.Processes = append(report.Processes, process(fmt.Sprint("job", i%100), 2))
	}
	e := &Exporter{MaxGroups: 2, Scan: func(context.Context) (*doctor.Report, error) { return report, nil }}
	e.scanOnce(t.Context())
	status, body := get(e, "GET", "/metrics")
	const rest = `namespace="shop",pod="web-0",program="a\"b",`
	for _, want := range []string{
		`fitprocs_doctor_gomaxprocs{container="app",how="measured",` + rest + `unit=""} 64`,
		`fitprocs_doctor_gogc{container="app",` + rest + `unit=""} 701`,
		`fitprocs_doctor_heap_budget_bytes{container="app",` + rest + `unit=""} 4096`,
		`fitprocs_doctor_processes{container="app",` + rest + `unit=""} 2`,
		`fitprocs_doctor_throttled_ratio{container="app",` + rest + `unit=""} 0.4`,
		`fitprocs_doctor_finding{code="procs-above-quota",container="app",` + rest + `severity="error",unit=""} 2`,
		"fitprocs_doctor_groups_dropped 99", "fitprocs_doctor_unreadable_processes 3",
	} {
		if !strings.Contains(body, want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
	if status != http.StatusOK || strings.Count(body, "\nfitprocs_doctor_info{") != 2 || strings.Contains(body, "memory_limit_bytes") || t.Failed() {
		t.Errorf("status %d:\n%s", status, body)
	}
}

func TestScansFollowTheTimerAndHealthFollowsTheScans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outcomes := make(chan error, 1)
		scans, warnings := make(chan bool, 100), make(chan string, 100)
		e := &Exporter{Interval: time.Minute, MaxGroups: 1, Warn: func(s string) { warnings <- s }}
		var outcome error
		e.Scan = func(context.Context) (*doctor.Report, error) {
			scans <- true
			select {
			case outcome = <-outcomes:
			default:
			}
			return &doctor.Report{Processes: []*doctor.Process{process("api", 2)}}, outcome
		}
		expect := func(when string, health int) {
			t.Helper()
			synctest.Wait()
			status, _ := get(e, "GET", "/healthz")
			if _, body := get(e, "GET", "/metrics"); status != health || strings.Contains(body, `program="api"`) != (health == http.StatusOK) {
				t.Errorf("%s: health is %d, with:\n%s", when, status, body)
			}
		}
		expect("before a scan", http.StatusServiceUnavailable)
		go e.scanUntil(t.Context())
		time.Sleep(90 * time.Second)
		for range 20 {
			expect("after a scan", http.StatusOK)
		}
		if len(scans) != 2 {
			t.Errorf("%d scans in an interval and a half", len(scans))
		}
		outcomes <- errors.New("no /proc")
		time.Sleep(time.Minute)
		expect("after one failure", http.StatusOK)
		time.Sleep(5 * time.Minute)
		expect("after many", http.StatusServiceUnavailable)
		if len(warnings) != 1 {
			t.Errorf("%d warnings of one problem", len(warnings))
		}
		outcomes <- nil
		time.Sleep(time.Minute)
		expect("after recovery", http.StatusOK)
	})
}

func TestOtherRequests(t *testing.T) {
	if status, _ := get(&Exporter{}, "POST", "/metrics"); status != http.StatusMethodNotAllowed {
		t.Errorf("POST: %d", status)
	}
	if status, _ := get(&Exporter{}, "GET", "/debug/pprof/"); status != http.StatusNotFound {
		t.Errorf("another path: %d", status)
	}
}

func TestServeDropsASilentClientAndStopsMidScan(t *testing.T) {
	testenv.Slow(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	e := &Exporter{Interval: time.Hour, Scan: func(ctx context.Context) (*doctor.Report, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- e.Serve(ctx, listener, nil) }()

	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the server did not hang up: %v", err)
	}
	cancel()
	if err := <-done; err != nil {
		t.Error(err)
	}
}
