// Package steer runs the adaptive controller: it takes samples of CPU use when
// the controller wants them, and keeps the width that it chooses.
package steer

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/adaptive"
	"github.com/fitprocs/fitprocs/internal/cgroup"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/platform"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Params returns what to steer within, or the zero value if there is nothing to steer.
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

// Totals are the controller's state and counters. They convert to fitprocs.Adaptive.
type Totals struct {
	Active               bool
	Width                int
	Narrow, Wide         int
	TimeNarrow, TimeWide time.Duration
	Changes              uint64
	TimeChanging         time.Duration
}

// Steering joins the controller to the kernel's counters.
type Steering struct {
	CPUTime  func() (time.Duration, error)
	ReadHeap func() platform.Heap
	Now      func() time.Duration

	Totals
	// Err says why CPU use cannot be read. Each poll then tries again.
	Err error

	target     target
	controller *adaptive.Controller
	// The cgroup's counters are used only if they worked from the start.
	usage      *cgroup.Meter
	throttling *cgroup.ThrottleMeter

	lastSample, nextSample time.Duration
	paced                  bool
}

// target is all that a controller depends on.
type target struct {
	params adaptive.Params
	path   string
	cgroup cgroup.CPU
}

// Follow starts, keeps or ends the controller to suit a reading.
func (s *Steering) Follow(params adaptive.Params, r *limits.Reading, process *cgroup.Process) {
	next := target{params, r.Path, r.Cgroup}
	if params == (adaptive.Params{}) {
		s.Stop()
		return
	}
	if s.Active && next == s.target {
		return
	}
	s.target, s.usage, s.throttling = next, nil, nil
	if r.CgroupBinds() {
		params.Burst = process.Burst(r.Cgroup.Level)
		if meter := process.Meter(r.Cgroup.Level); works(meter.Usage()) {
			s.usage = meter
		}
	}
	if meter := process.ThrottleMeter(nil); works(meter.Read()) {
		s.throttling = meter
	}
	sample, err := s.sample()
	if s.Err, s.Active = err, err == nil; s.Active {
		s.controller, s.Narrow, s.Wide = adaptive.New(params), params.Narrowest(), params.Widest()
		s.step(sample)
	}
}

func works[T any](_ T, err error) bool { return err == nil }

// Stop ends the controller.
func (s *Steering) Stop() { s.Active, s.Err, s.controller = false, nil, nil }

// NextSample returns when [Steering.Sample] should next be called, if Active.
func (s *Steering) NextSample() time.Duration { return s.nextSample }

// Sample lets the controller choose a width, if it is time to. A long wait may
// end early, so that an idle process's samples come to share the poll's wake-ups.
func (s *Steering) Sample() error {
	if now := s.Now(); !s.Active || now < s.nextSample && now-s.lastSample < adaptive.IdleWait/4 {
		return nil
	}
	sample, err := s.sample()
	if err != nil {
		s.Active, s.Err = false, err
		return err
	}
	if s.paced {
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

func (s *Steering) step(sample adaptive.Sample) {
	step := s.controller.Next(sample)
	s.Width, s.lastSample, s.nextSample, s.paced = step.Width, sample.At, sample.At+step.Wait, step.Paced
}

func (s *Steering) sample() (adaptive.Sample, error) {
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
