// Package maxprocs is a drop-in replacement for go.uber.org/automaxprocs/maxprocs, with
// the same API, rules and log lines. The only difference is that it finds CPU limits
// that the original misses, such as one on a parent cgroup.
//
// It sets GOMAXPROCS once, starts no goroutine and leaves GOMEMLIMIT alone. For more
// than that, use [github.com/fitprocs/fitprocs].
package maxprocs

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/guard"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// Version is the release of automaxprocs whose behaviour this package matches.
const Version = "1.6.0"

func init() { mark.DropInIsLinked = true }

// Option changes what [Set] does.
type Option interface {
	configure(*settings)
}

type settings struct {
	printf   func(string, ...any)
	minProcs int
	round    func(float64) int
}

type option func(*settings)

func (o option) configure(s *settings) { o(s) }

// Logger makes [Set] and its undo function log through printf. Without it they log
// nothing.
func Logger(printf func(string, ...any)) Option {
	return option(func(s *settings) {
		s.printf = printf
		if printf == nil {
			s.printf = discardLog
		}
	})
}

// Min sets the lowest GOMAXPROCS that [Set] may choose. A value below 1 is ignored.
func Min(n int) Option {
	return option(func(s *settings) {
		if n > 0 {
			s.minProcs = n
		}
	})
}

// RoundQuotaFunc sets the function that turns the CPU limit, such as 1.5, into a value
// for GOMAXPROCS. The default rounds down.
func RoundQuotaFunc(round func(quota float64) int) Option {
	return option(func(s *settings) { s.round = round })
}

func discardLog(string, ...any) {}

// Set sets GOMAXPROCS from the CPU limit, and returns a function that restores the
// previous value. It changes nothing if there is no CPU limit, or if the GOMAXPROCS
// environment variable exists. The undo function is never nil, even with an error.
func Set(options ...Option) (undo func(), err error) {
	return set(cgroup.Self, options)
}

func set(self func() *cgroup.Process, options []Option) (undo func(), err error) {
	s := settings{printf: discardLog, minProcs: 1}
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
	var quota float64
	if bug := guard.Run(func() { quota, err = readQuota(self()) }); bug != nil {
		err = bug
	}
	if err != nil {
		return nothingToUndo, fmt.Errorf("maxprocs: cannot read the CPU limit: %w", err)
	}
	if quota == 0 {
		s.printf("maxprocs: Leaving GOMAXPROCS=%v: CPU quota undefined", runtime.GOMAXPROCS(0))
		return nothingToUndo, nil
	}

	procs := goruntime.Floor(quota)
	if s.round != nil {
		procs = s.round(quota)
	}
	if procs < s.minProcs {
		procs = s.minProcs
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

// readQuota returns the CPU limit, or 0 if there is none. Callers of Set often treat an
// error as fatal, so it fails only where automaxprocs would: a parent cgroup that cannot
// be read, which automaxprocs never looks at, is not an error.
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
