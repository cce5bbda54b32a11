// Package agent does a sweep's work inside a cluster. In a pod of its own it
// generates the load, and beside the program under test it reads that program's
// counters and settings. It listens only on loopback, where a port-forward reaches it.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/runner"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

const (
	// Command is the subcommand of fitprocs that runs the agent. Raise its number
	// whenever the calls change, so that an image from an incompatible release fails
	// to start.
	Command = "sweep-agent-1"
	// Port is that of Address.
	Port = 9755
	// Address is where it listens.
	Address = "127.0.0.1:9755"
	// Lease is how long it keeps running after the last call.
	Lease = time.Minute

	maxCallBytes = 256 << 20
)

type operation string

const (
	opPing     operation = "ping"
	opDescribe operation = "describe"
	opUsage    operation = "usage"
	opLive     operation = "live"
	opReady    operation = "ready"
	opLoad     operation = "load"
	opClose    operation = "close"
)

// A call has the fields that its operation needs.
type call struct {
	Operation operation
	Target    load.Target
	Length    time.Duration
	// Driver tells one generator from another. Job comes with its first load, and
	// Reset with the first after its warm-up.
	Driver int
	Job    *load.Job
	Reset  bool
}

type reply struct {
	Error, Failure string
	Unverified     testbed.Unverified

	OwnCPU, Loaded time.Duration
	Machine        results.Machine
	Usage          runner.Usage
	Live           *results.Live
	Run            results.Run
}

type server struct {
	mu      sync.Mutex // a load holds it, and so does every call but a ping
	drivers map[int]load.Driver
	target  func() *runner.Process
	scanner inspect.Scanner
}

// Serve answers calls until ctx ends, or none has come for the length of lease.
func Serve(ctx context.Context, listener net.Listener, lease time.Duration) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	expiry := time.AfterFunc(lease, cancel)
	defer expiry.Stop()
	s := &server{drivers: map[int]load.Driver{}, target: sync.OnceValue(runner.TargetContainer)}
	web := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expiry.Reset(lease)
		var c call
		var answer reply
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCallBytes)).Decode(&c)
		if err == nil && c.Operation != opPing {
			// Not the request's context: a generator's connections outlive the call that opens them.
			err = s.answer(ctx, c, &answer)
		}
		answer.setError(err)
		answer.OwnCPU = testbed.OwnCPU()
		_ = json.NewEncoder(w).Encode(answer)
	})}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *server) answer(ctx context.Context, c call, r *reply) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c.Operation {
	case opDescribe:
		r.Machine = testbed.DescribeMachine()
	case opUsage:
		r.Usage = s.target().Usage()
	case opLive:
		r.Live, err = testbed.ReadLive(ctx, &s.scanner, s.target().PIDs())
	case opReady:
		if err := load.AwaitReady(ctx, c.Target, c.Length); err != nil {
			return testbed.Failure{Err: err}
		}
	case opLoad:
		return s.load(ctx, c, r)
	case opClose:
		if driver := s.drivers[c.Driver]; driver != nil {
			driver.Close()
			delete(s.drivers, c.Driver)
		}
	default:
		return fmt.Errorf("there is no call %q", c.Operation)
	}
	return err
}

func (s *server) load(ctx context.Context, c call, r *reply) (err error) {
	if c.Job != nil {
		c.Job.Driver = load.DriverBuiltin // no caller gets to run a command here
		if s.drivers[c.Driver], err = load.NewDriver(*c.Job); err != nil {
			return err
		}
	}
	driver := s.drivers[c.Driver]
	if driver == nil {
		return errors.New("the load generator does not know this load; its pod may have restarted, so repeat the command with --resume")
	}
	if c.Reset {
		driver.Reset()
	}
	if r.Loaded, err = driver.Apply(ctx, c.Length); err == nil {
		driver.Report(&r.Run)
	}
	return err
}

func (r *reply) setError(err error) {
	_, failed := errors.AsType[testbed.Failure](err)
	reason, unverified := errors.AsType[testbed.Unverified](err)
	switch {
	case failed:
		r.Failure = err.Error()
	case unverified:
		r.Unverified = reason
	case err != nil:
		r.Error = err.Error()
	}
}

func (r *reply) err() error {
	switch {
	case r.Failure != "":
		return testbed.Failure{Err: errors.New(r.Failure)}
	case r.Unverified != "":
		return r.Unverified
	case r.Error != "":
		return errors.New(r.Error)
	}
	return nil
}
