// Package fake is a testbed for tests. It runs nothing and takes no time: a model
// says what each load would have measured.
package fake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// Figures are what a program does under a load.
type Figures struct {
	RPS, P99Ms, Cores float64
	// ErrorShare of the requests fail.
	ErrorShare, GeneratorLagMs float64
	MemoryBytes                int64
	// Memory, if it is set, takes the place of MemoryBytes. It gives what is held after some
	// time under the load, and the heap at a collection, if there is one.
	Memory func(time.Duration) (held int64, heap *results.Heap)
	// Queued means that every request waits for a connection.
	Queued bool
	// Crash ends the program under the load.
	Crash error
}

// Testbed is a simulated machine.
type Testbed struct {
	Model func(testbed.Launch, results.LoadSpec) Figures
	// Live gives a program's settings. Without it, GOMAXPROCS is as launched, or 2.
	Live      func(testbed.Launch) *results.Live
	ProgramID string
	// ToolStart is the time that passes before each load begins.
	ToolStart time.Duration

	// Launches are all the starts so far, and Running counts those not stopped.
	Launches []testbed.Launch
	Running  int
}

// Describe implements [testbed.Testbed].
func (*Testbed) Describe() testbed.Description {
	return testbed.Description{Kind: "fake", Machine: results.Machine{OS: "simulated", CPUs: 64, Runner: "simulated", GeneratorCPUs: "48-63"}}
}

// Start implements [testbed.Testbed].
func (t *Testbed) Start(ctx context.Context, l testbed.Launch) (testbed.Instance, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	t.Launches, t.Running = append(t.Launches, l), t.Running+1
	return &instance{bed: t, launch: l, done: make(chan struct{})}, nil
}

// Close implements [testbed.Testbed].
func (t *Testbed) Close() error {
	if t.Running != 0 {
		return errors.New("a program was not stopped")
	}
	return nil
}

type instance struct {
	bed    *Testbed
	launch testbed.Launch

	clock, cpu   time.Duration
	held, memory int64
	exit         *testbed.Exit
	done         chan struct{}
}

func (i *instance) ProgramID() string                                            { return i.bed.ProgramID }
func (i *instance) Endpoint(u *url.URL) *url.URL                                 { return u }
func (i *instance) AwaitReady(context.Context, load.Target, time.Duration) error { return nil }
func (i *instance) Done() <-chan struct{}                                        { return i.done }
func (i *instance) Exit() *testbed.Exit                                          { return i.exit }

func (i *instance) Stop() error {
	i.bed.Running--
	return nil
}

func (i *instance) Usage(context.Context) (testbed.Usage, error) {
	return testbed.Usage{At: i.clock, Program: testbed.Counters{Age: i.clock, CPU: new(i.cpu), PeakMemory: i.memory, PeakThreads: 1, InUse: cgroup.Use{Held: i.held}, PeakOwn: i.memory}}, nil
}

func (i *instance) Live(context.Context) (*results.Live, error) {
	if i.bed.Live != nil {
		return i.bed.Live(i.launch), nil
	}
	return &results.Live{GOMAXPROCS: cmp.Or(i.launch.Procs, 2), Fitprocs: results.SettingProcs}, nil
}

func (i *instance) Generate(_ context.Context, job load.Job) (load.Driver, error) {
	return &driver{instance: i, figures: i.bed.Model(i.launch, job.Spec)}, nil
}

type driver struct {
	instance *instance
	figures  Figures
	applied  time.Duration
}

func (d *driver) Reset() { d.applied = 0 }
func (d *driver) Close() {}

func (d *driver) Apply(ctx context.Context, length time.Duration) (time.Duration, error) {
	i := d.instance
	if d.figures.Crash != nil {
		i.exit = &testbed.Exit{Err: d.figures.Crash}
		return 0, errors.New("connection refused")
	}
	d.applied += length
	i.clock += i.bed.ToolStart + length
	i.cpu += time.Duration(d.figures.Cores * float64(length))
	i.held = d.figures.MemoryBytes
	if d.figures.Memory != nil {
		var heap *results.Heap
		if i.held, heap = d.figures.Memory(i.clock); heap != nil && i.launch.TraceGC {
			i.launch.Output(fmt.Appendf(nil, "gc 1 @1s 1%%: 0+1+0 ms clock, 0+0/1/0+0 ms cpu, %d->%[1]d->%d MB", heap.Bytes>>20, heap.LiveBytes>>20))
		}
	}
	i.memory = max(i.memory, i.held)
	if i.launch.Memory > 0 && i.held > i.launch.Memory {
		i.exit = &testbed.Exit{Err: errors.New("killed for going over the memory limit")}
		return 0, errors.New("connection reset")
	}
	return length, context.Cause(ctx)
}

func (d *driver) Report(run *results.Run) {
	f := d.figures
	requests := math.Ceil(f.RPS * d.applied.Seconds())
	run.Requests, run.Errors = new(int64(requests)), new(int64(requests*f.ErrorShare))
	if f.Queued {
		run.Queued = *run.Requests
	}
	run.RPS, run.P50Ms, run.P99Ms, run.GeneratorLagMs = new(f.RPS*(1-f.ErrorShare)), new(f.P99Ms/3), &f.P99Ms, &f.GeneratorLagMs
}

// Service is a model of a service whose requests each take some CPU time.
type Service struct {
	Cost time.Duration
	// Noise is the standard deviation of a run's latency, on a log scale. That of
	// its CPU time is a fifth as much.
	Noise  float64
	Random *rand.Rand
}

// TypicalP99Ms is the latency without noise. It grows without bound as the
// service nears the CPU that it can use.
func (s Service) TypicalP99Ms(l testbed.Launch, rate float64) float64 {
	return s.Cost.Seconds() * 1000 * 3 / max(1-rate*s.Cost.Seconds()/usable(l), 0.005)
}

func usable(l testbed.Launch) float64 { return min(cmp.Or(l.CPUs, 64), float64(cmp.Or(l.Procs, 64))) }

// Model serves as a [Testbed]'s.
func (s Service) Model(l testbed.Launch, spec results.LoadSpec) Figures {
	noise := func(size float64) float64 { return math.Exp(size * s.Random.NormFloat64()) }
	cost := s.Cost.Seconds() * noise(s.Noise/5)
	rate := min(cmp.Or(spec.Rate, math.Inf(1)), usable(l)/cost)
	return Figures{RPS: rate, Cores: rate * cost, P99Ms: s.TypicalP99Ms(l, cmp.Or(spec.Rate, rate)) * noise(s.Noise), MemoryBytes: 40 << 20}
}
