// Package agent does a sweep's work inside a cluster. In a pod of its own it
// generates the load, and beside the program under test it reads that program's
// counters and settings. It listens only on loopback, where a port-forward reaches it.
package agent

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/host"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

const (
	// Command is the subcommand of fitprocs that runs the agent. Raise its number
	// whenever the calls change, so that an image from an incompatible release fails
	// to start.
	Command = "sweep-agent-2"
	// Port is that of Address.
	Port = 9755
	// Address is where it listens.
	Address = "127.0.0.1:9755"
	// Lease is how long it keeps running after the last call.
	Lease = time.Minute
)

type server struct {
	drivers map[int]load.Driver
	target  func() *host.Meter
	scanner inspect.Scanner
}

// Serve answers calls until ctx ends, or none has come for the length of lease.
func Serve(ctx context.Context, listener net.Listener, lease time.Duration) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	expiry := time.AfterFunc(lease, cancel)
	defer expiry.Stop()
	calls := newMux(ctx)
	var busy sync.Mutex
	web := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expiry.Reset(lease)
		if r.URL.Path != string(pingCall) { // only a ping may come during a load
			busy.Lock()
			defer busy.Unlock()
		}
		calls.ServeHTTP(w, r)
	})}
	return cli.Serve(ctx, web, listener)
}

// newMux runs every call under ctx and not under its request's, since a generator's
// connections outlive the call that opens them.
func newMux(ctx context.Context) *http.ServeMux {
	s := &server{drivers: map[int]load.Driver{}, target: sync.OnceValue(func() *host.Meter { return host.TargetContainer(ctx.Done()) })}
	mux := http.NewServeMux()
	pingCall.handle(mux, func(none) (time.Duration, error) { return host.OwnCPU(), nil })
	describeCall.handle(mux, func(none) (results.Machine, error) { return host.DescribeMachine(), nil })
	countersCall.handle(mux, func(none) (testbed.Counters, error) { return s.target().Read(), nil })
	liveCall.handle(mux, func(none) (*results.Live, error) { return host.ReadLive(ctx, &s.scanner, s.target().PIDs()) })
	readyCall.handle(mux, func(p probe) (none, error) {
		if err := load.AwaitReady(ctx, p.Target, p.Timeout); err != nil {
			return none{}, testbed.Failure{Err: err}
		}
		return none{}, nil
	})
	loadCall.handle(mux, func(t turn) (turnFigures, error) { return s.load(ctx, t) })
	closeCall.handle(mux, s.close)
	return mux
}

func (s *server) load(ctx context.Context, t turn) (figures turnFigures, err error) {
	if t.Job != nil {
		t.Job.Driver = load.DriverBuiltin // no caller gets to run a command here
		if s.drivers[t.Driver], err = load.NewDriver(*t.Job); err != nil {
			return figures, err
		}
	}
	driver := s.drivers[t.Driver]
	if driver == nil {
		return figures, errors.New("the load generator does not know this load; its pod may have restarted, so repeat the command with --resume")
	}
	if t.Reset {
		driver.Reset()
	}
	if figures.Loaded, err = driver.Apply(ctx, t.Length); err != nil {
		return figures, err
	}
	driver.Report(&figures.Run)
	return figures, nil
}

func (s *server) close(id int) (none, error) {
	if driver := s.drivers[id]; driver != nil {
		driver.Close()
		delete(s.drivers, id)
	}
	return none{}, nil
}
