// Package testbed is where a program runs under a limit and is put under load.
//
// This package has the interface. Package host implements it for this machine, with or without
// Docker, package kube/testbed for Kubernetes, and package fake for tests.
package testbed

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// A Testbed starts programs, one at a time.
type Testbed interface {
	Describe() Description
	// Start starts a program under its limits. The caller must stop it.
	Start(ctx context.Context, l Launch) (Instance, error)
	// Close undoes all that the testbed did.
	Close() error
}

// Description is where the programs run.
type Description struct {
	// Kind names what sets the limits, such as "docker". It is saved as the plan's runner.
	Kind    string
	Machine results.Machine
	// CannotLimitMemory is set if a sweep that is to choose a memory limit could not test one.
	CannotLimitMemory bool
}

// Launch is one start of a program.
type Launch struct {
	// Args go to the entry point of Image, if there is one.
	Args  []string
	Image string
	// Env holds KEY=value entries. The program has no other GOMAXPROCS, unless
	// KeepProcs lets it keep that of its image or its pod.
	Env       []string
	KeepProcs bool
	// Procs is the GOMAXPROCS in Env, or zero.
	Procs int
	// TraceGC adds gctrace=1 to the program's GODEBUG.
	TraceGC bool

	Limits

	// Before is a shell command to run first, outside the limits.
	Before      string
	StopTimeout time.Duration
	// Output gets each line that the program prints, from any goroutine.
	Output func(line []byte)
}

// Limits confine a program. The zero value sets none.
type Limits struct {
	CPUs   float64
	Period time.Duration
	Memory int64 // bytes
	// CPURequest is for a pod that is to have no CPU limit. A host has no use for it.
	CPURequest float64
	// CountMemory asks for a memory cgroup even without a limit.
	CountMemory bool
}

// Largest returns limits that are as large as those of any of the launches.
func Largest(launches []Launch) Limits {
	var largest Limits
	for _, l := range launches {
		largest = Limits{CPUs: max(largest.CPUs, l.CPUs), Period: l.Period, Memory: max(largest.Memory, l.Memory)}
	}
	return largest
}

// An Instance is a program that has been started.
type Instance interface {
	// ProgramID is a digest of the program, or "".
	ProgramID() string
	// Endpoint returns where the load reaches u, which may have no host. For nil
	// it returns the URL of a built-in workload, or nil.
	Endpoint(u *url.URL) *url.URL
	// AwaitReady waits until the program itself answers t.
	AwaitReady(ctx context.Context, t load.Target, timeout time.Duration) error
	// Generate returns a load generator that runs outside the limits.
	Generate(ctx context.Context, job load.Job) (load.Driver, error)
	Usage(ctx context.Context) (Usage, error)
	// Live reads the settings that the program really has. If the only problem is that
	// they cannot be read, the error is an Unverified.
	Live(ctx context.Context) (*results.Live, error)
	// Done is closed when the program has ended.
	Done() <-chan struct{}
	// Exit returns how the program ended, or nil if it is still running. It waits a
	// moment, because requests can start to fail before the exit is reported.
	Exit() *Exit
	// Stop ends it, and passes on the last of its output.
	Stop() error
}

// Exit is how a program ended.
type Exit struct {
	Err     error // nil for status 0
	Elapsed time.Duration
}

// Counters are what a program has used since it started.
type Counters struct {
	// Age is the time from the start to the reading of CPU and Throttle.
	Age time.Duration
	// CPU and Throttle are nil where the system does not count them.
	CPU      *time.Duration
	Throttle *cgroup.Throttling
	// PeakMemory is the most that it had resident, and PeakThreads the most seen at a
	// reading. Both are zero where unknown.
	PeakMemory  int64
	PeakThreads int
	// InUse is the most that was really in use since the reading before. PeakOwn is the most
	// that any process which is still running has held by itself.
	InUse   cgroup.Use
	PeakOwn int64
}

// Usage is every counter at one moment, from the start of the program.
type Usage struct {
	At      time.Duration
	Program Counters
	// Generator is the CPU time that the load generators have used. Machine is that
	// of the whole machine, less any backend server that a built-in workload started.
	// Each is nil if it is not known.
	Generator, Machine *time.Duration
	// Proxied is set if the load goes to a port on which the program does not listen.
	Proxied bool
}

// A Failure is the fault of the program under one candidate, and not the testbed's.
type Failure struct{ Err error }

func (f Failure) Error() string { return f.Err.Error() }
func (f Failure) Unwrap() error { return f.Err }

// Unverified says why a program's settings cannot be read.
type Unverified string

func (u Unverified) Error() string { return string(u) }

// AtHost returns u with another host and the same port.
func AtHost(u *url.URL, host string) *url.URL {
	moved := *u
	_, port, _ := net.SplitHostPort(load.Address(u))
	moved.Host = net.JoinHostPort(host, port)
	return &moved
}

// IsLocal reports whether u has no host, or one that means "this machine".
func IsLocal(u *url.URL) bool {
	ip := net.ParseIP(u.Hostname())
	return u.Hostname() == "" || u.Hostname() == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}

// beforeRunTimeout ends a Launch's Before that hangs.
const beforeRunTimeout = 10 * time.Minute

// RunBefore runs l.Before, if there is one, on this host.
func (l Launch) RunBefore(ctx context.Context) error {
	if l.Before == "" {
		return nil
	}
	var out process.Tail
	err := process.Tool{Args: []string{"/bin/sh", "-c", l.Before}, Stdout: &out, Stderr: &out}.Run(ctx, beforeRunTimeout)
	if err != nil && ctx.Err() == nil {
		return out.Explain(fmt.Errorf("the command of --before-run failed (%w)", err))
	}
	return err
}
