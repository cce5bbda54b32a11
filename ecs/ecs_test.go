package ecs

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs"
)

const task = `{"Limits": {"CPU": 0.01, "Memory": 100}, "Containers": [{"Limits": {"CPU": 2, "Memory": 0}}]}`

// fakeEndpoint starts a fake metadata endpoint on loopback, and returns a count of its
// requests.
func fakeEndpoint(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, call int32)) *atomic.Int32 {
	calls := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v4/id/task" {
			t.Errorf("asked for %s", r.URL)
		}
		handle(w, r, calls.Add(1))
	}))
	t.Cleanup(server.Close)
	t.Setenv("ECS_CONTAINER_METADATA_URI_V4", server.URL+"/v4/id")
	return calls
}

func reply(body string) func(http.ResponseWriter, *http.Request, int32) {
	return func(w http.ResponseWriter, _ *http.Request, _ int32) { _, _ = io.WriteString(w, body) }
}

func both(state fitprocs.State) fitprocs.Limits {
	return fitprocs.Limits{CPU: fitprocs.CPULimit{State: state}, Memory: fitprocs.MemoryLimit{State: state}}
}

func TestOutsideECS(t *testing.T) {
	t.Setenv("ECS_CONTAINER_METADATA_URI_V4", "")
	t.Setenv("ECS_CONTAINER_METADATA_URI", "")
	if got, err := Detect(context.Background()); got != both(fitprocs.None) || err != nil {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestAContainersCPUIsNotALimit(t *testing.T) {
	fakeEndpoint(t, reply(`{"Containers": [{"Limits": {"CPU": 512}}]}`))
	if got, err := Detect(context.Background()); got != both(fitprocs.None) || err != nil {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestRetriesWhileBusy(t *testing.T) {
	calls := fakeEndpoint(t, func(w http.ResponseWriter, r *http.Request, call int32) {
		if call < 3 {
			w.WriteHeader([]int{1: http.StatusTooManyRequests, 2: http.StatusServiceUnavailable}[call])
			return
		}
		reply(task)(w, r, call)
	})
	got, err := Detect(context.Background())
	if got.CPU.Cores != 0.01 || got.Memory.Bytes != 100<<20 || err != nil || calls.Load() != 3 {
		t.Errorf("%+v, %v after %d calls", got, err, calls.Load())
	}
}

func TestFailuresGiveUnknown(t *testing.T) {
	status := func(code int) func(http.ResponseWriter, *http.Request, int32) {
		return func(w http.ResponseWriter, _ *http.Request, _ int32) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(code)
		}
	}
	for want, handle := range map[string]func(http.ResponseWriter, *http.Request, int32){
		"status 404":        status(http.StatusNotFound),
		"status 302":        status(http.StatusFound),
		"status 500":        status(http.StatusInternalServerError),
		"not a task":        reply("<html>"),
		"it is null":        reply("null"),
		"out of range":      reply(`{"Limits": {"CPU": -1}}`),
		"larger than 1 MiB": reply(strings.Repeat(" ", 1<<20) + task),
		"deadline exceeded": func(_ http.ResponseWriter, r *http.Request, _ int32) { <-r.Context().Done() },
	} {
		t.Run(want, func(t *testing.T) {
			calls := fakeEndpoint(t, handle)
			got, err := Detect(context.Background())
			if got != both(fitprocs.Unknown) || err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%+v, %v", got, err)
			}
			if retried := calls.Load() > 1; retried != (want == "status 500") {
				t.Errorf("%d calls", calls.Load())
			}
		})
	}
}

func TestStartAsksOnce(t *testing.T) {
	calls := fakeEndpoint(t, reply(task))
	// Every poll fails to read this file, so the count of errors is a count of polls.
	t.Setenv("FITPROCS_CPU_REQUEST", filepath.Join(t.TempDir(), "missing"))
	tuner, err := Start(context.Background(), fitprocs.Config{Mode: fitprocs.ModeObserve, MemoryRatio: 0.9, Interval: 10 * time.Millisecond})
	defer tuner.Stop()
	for deadline := time.Now().Add(time.Minute); tuner.Status().ReadErrors < 5; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the tuner does not poll: %+v", tuner.Status())
		}
	}
	s := tuner.Status()
	if err != nil || s.Procs.Wanted != 1 || s.Limits.CPU.Source != Source || s.Memory.Wanted != 90<<20 || calls.Load() != 1 {
		t.Errorf("%+v, %v after %d calls", s, err, calls.Load())
	}

	tuner, _ = Start(context.Background(), fitprocs.Config{Mode: fitprocs.ModeOff})
	if tuner.Stop(); calls.Load() != 1 {
		t.Error("mode off made a call")
	}
}

func TestStartGoesOnWithoutTheEndpoint(t *testing.T) {
	fakeEndpoint(t, reply("<html>"))
	var log bytes.Buffer
	tuner, err := Start(context.Background(), fitprocs.Config{Mode: fitprocs.ModeOnce, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	tuner.Stop()
	if err != nil || len(tuner.Status().Warnings) != 1 || strings.Count(log.String(), "cannot read the ECS task's limits") != 1 {
		t.Errorf("%v, log:\n%s", err, &log)
	}
}
