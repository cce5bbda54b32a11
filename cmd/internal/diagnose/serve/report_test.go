package serve

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
)

func TestReportIsTheLastScanWhileThatIsFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &Exporter{Interval: time.Minute, MaxGroups: 1, Scan: func(context.Context) (*doctor.Report, error) {
			time.Sleep(5 * time.Second)
			return &doctor.Report{Processes: []*doctor.Process{process("api", 2), process("worker", 8)}}, nil
		}}
		ask := func() *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			e.reportHandler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/report", nil))
			return w
		}
		if w := ask(); w.Code != http.StatusServiceUnavailable || !strings.Contains(w.Body.String(), "no scan") {
			t.Errorf("before a scan: %d %s", w.Code, w.Body)
		}

		began := time.Now().UTC().Format(http.TimeFormat)
		e.scanOnce(t.Context())
		w := ask()
		var report doctor.Report
		if err := json.Unmarshal(w.Body.Bytes(), &report); err != nil || len(report.Processes) != 2 || w.Header().Get("Last-Modified") != began {
			t.Errorf("after a scan that began at %s: %v, %v, %s", began, err, w.Header(), w.Body)
		}
		if status, _ := get(e, "GET", "/report"); status != http.StatusNotFound {
			t.Errorf("the metrics port answers /report with %d", status)
		}

		time.Sleep(5 * time.Minute)
		if w := ask(); w.Code != http.StatusServiceUnavailable || !strings.Contains(w.Body.String(), began) {
			t.Errorf("long after: %d %s", w.Code, w.Body)
		}
	})
}

func TestIsLoopback(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:9754": true, "127.1.2.3:0": true, "[::1]:9754": true,
		":9754": false, "0.0.0.0:9754": false, "[::]:9754": false, "192.0.2.1:9754": false,
		"localhost:9754": false, "127.0.0.1": false, "127.0.0.1.example:9754": false,
	} {
		if IsLoopback(address) != want {
			t.Errorf("IsLoopback(%q) = %v", address, !want)
		}
	}
}
