package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	generator "github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// gRPC answers a failed call with the HTTP status 200, which must not pass for a success.
func TestGRPCCallsAreCountedByTheirOwnStatus(t *testing.T) {
	var calls atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "\x00\x00\x00\x00\x02hi" || r.ProtoMajor != 2 {
			t.Errorf("it got %q over %s", body, r.Proto)
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", [...]string{"14", "0"}[calls.Add(1)%2])
		_, _ = io.WriteString(w, "an answer")
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	client := newGRPCClient(server.URL, "hi")
	defer client.CloseIdleConnections()

	target := generator.Target{URL: &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}, Timeout: timeout}
	driver, err := generator.NewDriver(generator.Job{Targets: []generator.Target{target}, Call: client.call, Spec: fullLoad.spec(0)})
	if err != nil {
		t.Fatal(err)
	}
	defer driver.Close()
	for calls.Load() < 10 {
		if _, err := driver.Apply(t.Context(), 20*time.Millisecond); err != nil {
			t.Fatal(err)
		}
	}
	var run results.Run
	if driver.Report(&run); *run.Requests != calls.Load() || *run.Errors != calls.Load()/2 {
		t.Errorf("%d requests and %d errors, of %d calls of which half failed", *run.Requests, *run.Errors, calls.Load())
	}
}
