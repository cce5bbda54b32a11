// Package maxprocs is a drop-in for go.uber.org/automaxprocs/maxprocs. It keeps
// that package's API, rules and log lines, and differs only in finding quotas
// that the original misses, such as one on a parent cgroup.
//
// It acts once, starts no goroutine and leaves memory alone. For more, use
// package fitprocs.
package maxprocs

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/fitprocs/fitprocs/internal/cgroup"
	"github.com/fitprocs/fitprocs/internal/gorules"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// Version is the release of automaxprocs that this package stands in for.
const Version = "1.6.0"

func init() { mark.DropInIsLinked = true }

// Option changes what [Set] does.
type Option interface {
	configure(*settings)
}

type settings struct {
	printf func(string, ...any)
	least  int
	round  func(float64) int
}

type option func(*settings)

func (o option) configure(s *settings) { o(s) }

// Logger has Set and its undo function log through printf. They are otherwise silent.
func Logger(printf func(string, ...any)) Option {
	return option(func(s *settings) {
		if s.printf = printf; printf == nil {
			s.printf = silence
		}
	})
}

// Min sets the least GOMAXPROCS that Set chooses. It is ignored below 1.
func Min(n int) Option {
	return option(func(s *settings) {
		if n > 0 {
			s.least = n
		}
	})
}

// RoundQuotaFunc replaces rounding down as the way from a quota to a whole number.
func RoundQuotaFunc(round func(quota float64) int) Option {
	return option(func(s *settings) { s.round = round })
}

func silence(string, ...any) {}

// Set fits GOMAXPROCS to the CPU quota, unless there is none or the GOMAXPROCS
// variable exists. The undo function is never nil.
func Set(options ...Option) (undo func(), err error) {
	return set(cgroup.Self, options)
}

func set(self func() *cgroup.Process, options []Option) (undo func(), err error) {
	s := settings{printf: silence, least: 1}
	for _, o := range options {
		if o != nil {
			o.configure(&s)
		}
	}
	nothingToUndo := func() { s.printf("maxprocs: No GOMAXPROCS change to reset") }

	if value, exists := os.LookupEnv("GOMAXPROCS"); exists {
		s.printf("maxprocs: Honoring GOMAXPROCS=%q as set in environment", value)
		return nothingToUndo, nil
	}
	quota, err := readQuota(self())
	if err != nil {
		return nothingToUndo, fmt.Errorf("maxprocs: cannot read the CPU quota: %w", err)
	}
	if quota == 0 {
		s.printf("maxprocs: Leaving GOMAXPROCS=%v: CPU quota undefined", runtime.GOMAXPROCS(0))
		return nothingToUndo, nil
	}

	procs := gorules.Floor(quota)
	if s.round != nil {
		procs = s.round(quota)
	}
	if procs < s.least {
		procs = s.least
		s.printf("maxprocs: Updating GOMAXPROCS=%v: using minimum allowed GOMAXPROCS", procs)
	} else {
		s.printf("maxprocs: Updating GOMAXPROCS=%v: determined from CPU quota", procs)
	}
	previous := runtime.GOMAXPROCS(procs)
	return func() {
		s.printf("maxprocs: Resetting GOMAXPROCS to %v", previous)
		runtime.GOMAXPROCS(previous)
	}, nil
}

// readQuota fails only where the original would, since callers often treat the
// error as fatal: looking further than it does must not bring new errors.
func readQuota(p *cgroup.Process) (float64, error) {
	found, err := p.CPU()
	if err == nil {
		return found.Cores, nil
	}
	levels := p.CPULevels()
	if errors.Is(err, cgroup.ErrUnreachable) || (len(levels) > 0 && (levels[0].Err == nil || errors.Is(levels[0].Err, cgroup.ErrZeroPeriod))) {
		return found.Cores, nil
	}
	return 0, err
}
