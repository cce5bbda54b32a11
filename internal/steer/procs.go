// Package steer connects the two controllers, which do no I/O, to the running process.
// [Procs] takes samples of CPU usage for package adaptive, and [Heap] takes samples of
// the garbage collector for package heap. Each keeps its controller's latest choice, for
// the Tuner to apply.
package steer

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/control/adaptive"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/limits/platform"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Params returns the adaptive controller's parameters. It returns the zero value if
// adaptive mode is off, or the limits leave it no choice to make.
func Params(s *settings.Settings, r *limits.Reading, reserve float64, ceiling policy.Ceiling) adaptive.Params {
	if !s.Mode.Adapts() || r.CPU.State != limits.Limited || r.Stale {
		return adaptive.Params{}
	}
	p := adaptive.Params{Quota: r.CPU.Cores, Reserve: reserve, Period: r.CPU.Period, Max: ceiling.Limit(policy.Bound(s, r.CPUs))}
	if p.Min = min(s.Min, p.Max); p.Narrowest() >= p.Widest() {
		return adaptive.Params{}
	}
	return p
}

// Totals are the controller's state and counters. The fields must match
// fitprocs.Adaptive, to which this is converted.
type Totals struct {
	Active               bool
	Width                int
	Narrow, Wide         int
	TimeNarrow, TimeWide time.Duration
	Changes              uint64
	TimeChanging         time.Duration
}

// Procs feeds the adaptive controller with the kernel's CPU counters.
type Procs struct {
	CPUTime  func() (time.Duration, error)
	ReadHeap func() platform.Heap
	Now      func() time.Duration

	Totals
	// Err says why CPU usage cannot be read. The controller is then inactive, and each
	// poll tries again.
	Err error

	inputs     controllerInputs
	controller *adaptive.Controller
	// These are nil if they could not be read when the controller started.
	usage      *cgroup.Meter
	throttling *cgroup.ThrottleMeter

	lastSample, nextSample time.Duration
	isNarrow               bool
}

// controllerInputs is everything that a controller depends on. A change in it starts a
// new one.
type controllerInputs struct {
	params adaptive.Params
	path   string
	cgroup cgroup.CPU
}

// Configure starts, keeps, replaces or stops the controller to match a reading of the
// limits.
func (s *Procs) Configure(params adaptive.Params, r *limits.Reading, process *cgroup.Process) {
	next := controllerInputs{params, r.Path, r.Cgroup}
	if params == (adaptive.Params{}) {
		s.Stop()
		return
	}
	if s.Active && next == s.inputs {
		return
	}
	s.inputs, s.usage, s.throttling = next, nil, nil
	if r.CPULimitIsFromCgroup() {
		params.Burst = process.Burst(r.Cgroup.Level)
		if meter := process.Meter(r.Cgroup.Level); isReadable(meter.Usage()) {
			s.usage = meter
		}
	}
	if meter := process.ThrottleMeter(nil); isReadable(meter.Read()) {
		s.throttling = meter
	}
	sample, err := s.sample()
	if s.Err, s.Active = err, err == nil; s.Active {
		s.controller, s.Narrow, s.Wide = adaptive.New(params), params.Narrowest(), params.Widest()
		s.step(sample)
	}
}

func isReadable[T any](_ T, err error) bool { return err == nil }

// Stop ends the controller.
func (s *Procs) Stop() { s.Active, s.Err, s.controller = false, nil, nil }

// NextSample returns when [Procs.Sample] should next be called. It is valid only while
// Active.
func (s *Procs) NextSample() time.Duration { return s.nextSample }

// Sample takes a sample and updates Width, if one is due. It also does so early during a
// long wait, so that in an idle process samples come to coincide with polls, and cause
// no wake-ups of their own.
func (s *Procs) Sample() error {
	if now := s.Now(); !s.Active || now < s.nextSample && now-s.lastSample < adaptive.IdleWait/4 {
		return nil
	}
	sample, err := s.sample()
	if err != nil {
		s.Active, s.Err = false, err
		return err
	}
	if s.isNarrow {
		s.TimeNarrow += sample.At - s.lastSample
	} else {
		s.TimeWide += sample.At - s.lastSample
	}
	before := s.Width
	if s.step(sample); s.Width != before {
		s.Changes++
	}
	return nil
}

func (s *Procs) step(sample adaptive.Sample) {
	step := s.controller.Next(sample)
	s.Width, s.lastSample, s.nextSample, s.isNarrow = step.Width, sample.At, sample.At+step.Wait, step.Narrow
}

func (s *Procs) sample() (adaptive.Sample, error) {
	own, err := s.CPUTime()
	sample := adaptive.Sample{At: s.Now(), Own: own, Group: own, Work: s.ReadHeap().Objects, Changing: s.TimeChanging}
	if err == nil && s.usage != nil {
		sample.Group, err = s.usage.Usage()
	}
	if err == nil && s.throttling != nil {
		var counts cgroup.Throttling
		counts, err = s.throttling.Read()
		sample.Throttled = counts.ThrottledTime
	}
	return sample, err
}
