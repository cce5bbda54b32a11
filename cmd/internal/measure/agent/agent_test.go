package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// clientOf calls a handler directly.
func clientOf(handler http.Handler) Client {
	return func(ctx context.Context, path string, body []byte) ([]byte, error) {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodPost, path, bytes.NewReader(body)))
		return answer.Body.Bytes(), nil
	}
}

func TestAnErrorKeepsItsKind(t *testing.T) {
	for _, sent := range []error{nil, errors.New("plain"), testbed.Failure{Err: errors.New("its fault")}, testbed.Unverified("not Go")} {
		mux := http.NewServeMux()
		pingCall.handle(mux, func(none) (time.Duration, error) { return time.Second, sent })
		answer, got := clientOf(mux).Ping(t.Context())
		if answer != time.Second || fmt.Sprintf("%T %[1]v", got) != fmt.Sprintf("%T %[1]v", sent) {
			t.Errorf("%#v came back as %v, %#v", sent, answer, got)
		}
	}
}

func TestALoadIsSentByTheBuiltInGeneratorAlone(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	u, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	driver := clientOf(newMux(t.Context())).Driver(load.Job{
		Driver: load.DriverCommand, Command: "exit 1",
		Targets: []load.Target{{URL: u, Method: http.MethodGet, Timeout: time.Minute}},
		Spec:    results.LoadSpec{Kind: results.Open, Rate: 100, Connections: 1},
	})
	if _, err := driver.Apply(t.Context(), 50*time.Millisecond); err != nil {
		t.Fatal(err)
	}
	var run results.Run
	driver.Report(&run)
	if *run.Requests != 5 || *run.Errors != 0 {
		t.Errorf("%d requests, %d errors", *run.Requests, *run.Errors)
	}
	driver.Close()
	if _, err := driver.Apply(t.Context(), time.Millisecond); err == nil || !strings.Contains(err.Error(), "does not know this load") {
		t.Errorf("after Close: %v", err)
	}
}

func TestAnAgentEndsWhenCallsStop(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if err := Serve(t.Context(), listener, 10*time.Millisecond); err != nil {
		t.Errorf("its Job would count as failed: %v", err)
	}
}
