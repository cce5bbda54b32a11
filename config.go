package fitprocs

import (
	"errors"
	"log/slog"
	"time"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Mode says what a [Tuner] does.
type Mode string

// The modes.
const (
	ModeOff             Mode = "off"              // read nothing, change nothing
	ModeObserve         Mode = "observe"          // decide and report, change nothing
	ModeOnce            Mode = "once"             // set both values at the start
	ModeFollow          Mode = "follow"           // and again whenever a limit changes
	ModeAdaptive        Mode = "adaptive"         // and move GOMAXPROCS with the load
	ModeObserveAdaptive Mode = "observe-adaptive" // report what ModeAdaptive would do
)

// Rounding makes a whole number of Ps from a fractional quota.
type Rounding string

// The roundings. None gives less than 1.
const (
	RoundUp      Rounding = "up"   // strands no CPU that was paid for
	RoundDown    Rounding = "down" // as automaxprocs does
	RoundNearest Rounding = "nearest"
)

// Override says whose values a tuner may replace.
type Override string

// The overrides. A replaced value is put back when the limit goes or the tuner stops.
const (
	OverrideNone        Override = "none"
	OverrideEnvironment Override = "env"     // a variable, such as one that a chart injected
	OverrideProgram     Override = "program" // a call, such as a dependency's automaxprocs
	OverrideBoth        Override = "env,program"
)

// MemoryOff is the [Config.MemoryRatio] that leaves GOMEMLIMIT alone, and the
// [Config.HeapBudgetRatio] that leaves GOGC alone.
const MemoryOff = -1

// Config holds a tuner's settings. The zero value works. The variable named
// beside a field overrides it, so that operators need no rebuild.
type Config struct {
	// Mode defaults to ModeFollow, or with the import fitprocs/adaptive to ModeAdaptive.
	// FITPROCS_MODE.
	Mode Mode
	// Round defaults to RoundUp. FITPROCS_ROUND.
	Round Rounding
	// Min and Max bound the GOMAXPROCS that the tuner sets; 0 means no bound.
	// FITPROCS_MIN, FITPROCS_MAX.
	Min, Max int
	// NoGrow never raises GOMAXPROCS above the first value set, for code that
	// sizes per-P arrays once. FITPROCS_GROW=off.
	NoGrow bool
	// Override defaults to OverrideNone: the user's own values win. Against a
	// program that keeps setting a value, the tuner gives up and warns. FITPROCS_OVERRIDE.
	Override Override
	// CPUReserve is the part of the quota, in CPUs, that is left to sidecars,
	// cgo or child processes. FITPROCS_CPU_RESERVE.
	CPUReserve float64

	// CPULimit, in CPUs, and MemoryLimit, in bytes, are limits that the process
	// cannot see. The tighter limit wins. FITPROCS_CPU_LIMIT, FITPROCS_MEMORY_LIMIT.
	CPULimit    float64
	MemoryLimit int64
	// CPULimitFile and MemoryLimitFile name Downward API files that hold those
	// limits. Such a file is read again at every poll, and its amount replaces the
	// number. Add its divisor after a colon, as in "/etc/podinfo/cpu:1m". The two
	// variables take a path too.
	CPULimitFile, MemoryLimitFile string
	// Platform is like those two, for limits that come with a source of their
	// own, such as the ones that package ecs fetches. PlatformErr says why they
	// are unknown, and becomes a warning. A tuner that replaces this one keeps them.
	Platform    Limits
	PlatformErr error

	// CPURequest, in CPUs, times RequestFactor stands in for a quota where there
	// is none. CPURequestFile names a Downward API file that holds the request,
	// as CPULimitFile does. FITPROCS_CPU_REQUEST takes either.
	CPURequest     float64
	CPURequestFile string
	// RequestFactor defaults to 2. FITPROCS_REQUEST_FACTOR.
	RequestFactor float64

	// MemoryRatio is the share of the memory limit, less MemoryReserve, that
	// becomes GOMEMLIMIT. It defaults to 0.9. FITPROCS_MEMORY_RATIO.
	MemoryRatio float64
	// MemoryReserve is the memory, in bytes, that is left to others in the
	// cgroup. FITPROCS_MEMORY_RESERVE.
	MemoryReserve int64

	// HeapBudget, in bytes, or else HeapBudgetRatio times the memory limit, is how
	// far the heap may grow before a collection, where that saves CPU. The tuner
	// raises GOGC to match, unless the user or the program has set that. It is off
	// by default, and 0.25 with the import fitprocs/adaptive. FITPROCS_HEAP_BUDGET
	// takes either.
	HeapBudget      int64
	HeapBudgetRatio float64

	// Interval is how often limits are read again: from 10ms to 24h, and by
	// default a second. FITPROCS_INTERVAL.
	Interval time.Duration

	// Logger gets one line at the start and one for each change. Nil is silent,
	// unless the program has one of the blank imports, whose logging then goes on.
	Logger *slog.Logger
	// OnChange is called when a limit, a decision or the owner of a setting has
	// changed since Start, but not for adaptive steps or for GOGC's. Calls come one at a time
	// on another goroutine, and a slow callee gets only the latest status.
	// It may call the tuner's methods. A panic in it is logged and dropped.
	OnChange func(Status)
}

// SettingError reports a setting that was ignored because of its value.
type SettingError struct {
	Name  string // the variable, or the Config field
	Value string
	Err   error // says what is accepted
}

func (e *SettingError) Error() string { return (*settings.Error)(e).Error() }

// Unwrap returns e.Err.
func (e *SettingError) Unwrap() error { return e.Err }

func settingErrors(lists ...[]*settings.Error) error {
	var errs []error
	for _, list := range lists {
		for _, err := range list {
			errs = append(errs, (*SettingError)(err))
		}
	}
	return errors.Join(errs...)
}

func (c *Config) code() settings.Code {
	return settings.Code{
		Mode: string(c.Mode), Round: string(c.Round), Override: string(c.Override), Min: c.Min, Max: c.Max, NoGrow: c.NoGrow,
		CPULimit: c.CPULimit, CPURequest: c.CPURequest, CPUReserve: c.CPUReserve, RequestFactor: c.RequestFactor,
		MemoryLimit: c.MemoryLimit, MemoryReserve: c.MemoryReserve, MemoryRatio: c.MemoryRatio,
		CPULimitFile: c.CPULimitFile, CPURequestFile: c.CPURequestFile, MemoryLimitFile: c.MemoryLimitFile,
		HeapBudget: c.HeapBudget, HeapBudgetRatio: c.HeapBudgetRatio, Interval: c.Interval,
	}
}

func (c *Config) platform() limits.Platform {
	cpu, memory := c.Platform.CPU, c.Platform.Memory
	return limits.Platform{
		CPU:    limits.CPU{State: limits.State(cpu.State), Cores: cpu.Cores, Period: cpu.Period, Source: cpu.Source},
		Memory: limits.Memory{State: limits.State(memory.State), Bytes: memory.Bytes, Source: memory.Source},
		Err:    c.PlatformErr,
	}
}
