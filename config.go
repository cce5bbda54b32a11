package fitprocs

import (
	"errors"
	"log/slog"
	"time"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Mode says whether a [Tuner] sets GOMAXPROCS and GOMEMLIMIT, and when.
type Mode string

// The values of [Config.Mode].
const (
	ModeOff             Mode = "off"              // do not read the limits, and change nothing
	ModeObserve         Mode = "observe"          // report what ModeFollow would set, but change nothing
	ModeOnce            Mode = "once"             // set GOMAXPROCS and GOMEMLIMIT once, at the start
	ModeFollow          Mode = "follow"           // set them at the start and whenever a limit changes
	ModeAdaptive        Mode = "adaptive"         // like ModeFollow, and also change GOMAXPROCS with the load
	ModeObserveAdaptive Mode = "observe-adaptive" // report what ModeAdaptive would set, but change nothing
)

// Rounding says how a fractional CPU limit, such as 1.5, becomes a value for GOMAXPROCS.
type Rounding string

// The values of [Config.Round]. The result is always at least 1.
const (
	RoundUp      Rounding = "up"      // 1.5 becomes 2, so the program can use all of its limit
	RoundDown    Rounding = "down"    // 1.5 becomes 1, as with automaxprocs
	RoundNearest Rounding = "nearest" // 1.4 becomes 1, and 1.5 becomes 2
)

// Override says whether a [Tuner] may replace a GOMAXPROCS or GOMEMLIMIT that something
// else has set. The original value is put back when the limit is removed or the Tuner
// stops.
type Override string

// The values of [Config.Override].
const (
	OverrideNone        Override = "none"        // replace nothing
	OverrideEnvironment Override = "env"         // replace a value from an environment variable, as a Helm chart may set
	OverrideProgram     Override = "program"     // replace a value from a call, as a dependency on automaxprocs makes
	OverrideBoth        Override = "env,program" // replace either
)

// MemoryOff turns a memory setting off. As [Config.MemoryRatio], it makes fitprocs leave
// GOMEMLIMIT alone. As [Config.HeapBudgetRatio], it makes fitprocs leave GOGC alone.
const MemoryOff = -1

// Config holds the settings for [Start]. The zero value gives the defaults.
//
// Most fields have an environment variable, named at the end of the field's comment. The
// variable overrides the field, so that an operator can change a setting without a new
// build.
type Config struct {
	// Mode defaults to ModeFollow, or to ModeAdaptive if the program imports
	// fitprocs/adaptive. Variable: FITPROCS_MODE.
	Mode Mode
	// Round defaults to RoundUp. Variable: FITPROCS_ROUND.
	Round Rounding
	// Min and Max are the lowest and highest GOMAXPROCS that fitprocs may set; 0 means no
	// bound. They do not bound the value that the Go runtime chooses when there is no
	// limit. Adaptive mode goes up to twice the CPU limit or, with a Max, up to eight times.
	// Variables: FITPROCS_MIN and FITPROCS_MAX.
	Min, Max int
	// NoGrow keeps GOMAXPROCS from ever rising above the first value that fitprocs sets.
	// Use it if some code sizes an array from GOMAXPROCS once, and would break if the
	// value grew. Variable: FITPROCS_GROW=off.
	NoGrow bool
	// Override defaults to OverrideNone, which leaves your own values alone. If the
	// program keeps setting a value that fitprocs has replaced, fitprocs gives up and logs
	// a warning. Variable: FITPROCS_OVERRIDE.
	Override Override
	// CPUReserve is subtracted from the CPU limit before GOMAXPROCS is worked out, to
	// leave that many CPUs for sidecars, cgo or child processes. Variable:
	// FITPROCS_CPU_RESERVE.
	CPUReserve float64

	// CPULimit, in CPUs, and MemoryLimit, in bytes, state limits that the process cannot
	// see for itself. If its cgroup has a limit too, the lower one applies. Variables:
	// FITPROCS_CPU_LIMIT and FITPROCS_MEMORY_LIMIT.
	CPULimit    float64
	MemoryLimit int64
	// CPULimitFile and MemoryLimitFile name files that hold those limits, as written by
	// Kubernetes' Downward API. Each file is read again at every Interval, and once it has
	// been read, its value replaces CPULimit or MemoryLimit. If the pod's spec gives the
	// file a divisor, add that after a colon, as in "/etc/podinfo/cpu:1m". The two
	// variables above accept such a path too.
	CPULimitFile, MemoryLimitFile string
	// Platform holds limits that were fetched from a service, as package ecs does. They
	// count like CPULimit and MemoryLimit, but keep their own Source. If they could not be
	// fetched, PlatformErr says why and is logged as a warning. A later call of Start
	// keeps these limits.
	Platform    Limits
	PlatformErr error

	// CPURequest is the container's CPU request, in CPUs. It is used only if there is no
	// CPU limit: GOMAXPROCS then comes from CPURequest times RequestFactor. CPURequestFile
	// names a file that holds the request, in the same way as CPULimitFile. Variable:
	// FITPROCS_CPU_REQUEST, which takes an amount or a path.
	CPURequest     float64
	CPURequestFile string
	// RequestFactor defaults to 2. Variable: FITPROCS_REQUEST_FACTOR.
	RequestFactor float64

	// MemoryRatio is the share of the memory limit that becomes GOMEMLIMIT, and MemoryOff
	// leaves GOMEMLIMIT alone. By default GOMEMLIMIT starts at 0.9 of the limit, and then
	// moves so that all the memory in use stops near there. With a MemoryRatio or a
	// MemoryReserve it stays put. Variable: FITPROCS_MEMORY_RATIO.
	MemoryRatio float64
	// MemoryReserve, in bytes, is subtracted from the memory limit before MemoryRatio is
	// applied, to leave room for other processes under the same limit. Variable:
	// FITPROCS_MEMORY_RESERVE.
	MemoryReserve int64

	// HeapBudget is the size, in bytes, to which the heap may grow between garbage
	// collections. fitprocs raises GOGC within that budget while doing so saves CPU,
	// unless the GOGC variable or the program has set GOGC. HeapBudgetRatio gives the
	// budget as a share of the memory limit instead. A budget needs a memory limit, and is
	// never more than half of it.
	//
	// By default there is no budget. If the program imports fitprocs/heapbudget or
	// fitprocs/adaptive, the default is one that adds at most a tenth of the memory limit
	// to the heap that Go would have. Variable: FITPROCS_HEAP_BUDGET, which is on for that
	// one, or takes either form, as in 128Mi or 25%.
	HeapBudget      int64
	HeapBudgetRatio float64

	// NoNetworkPolling turns network polling off. With a GOMAXPROCS of 1, Go hardly reads
	// the network while it frees the garbage after a collection, so requests wait. By
	// default fitprocs has it read the network meanwhile. Variable:
	// FITPROCS_NETWORK_POLLING=off.
	NoNetworkPolling bool

	// Interval is how often the limits are read again, from 10ms to 24h. It defaults to
	// one second. Variable: FITPROCS_INTERVAL.
	Interval time.Duration

	// Logger gets one line at the start, one for each change, and each warning once. If it
	// is nil, nothing is logged, unless the program has one of the blank imports: lines
	// then go to the default logger of log/slog.
	Logger *slog.Logger
	// OnChange is called after Start whenever a limit changes, fitprocs chooses a new
	// value, or something else takes over a setting. It is not called for changes that
	// follow the load or the memory in use, such as those of adaptive mode and the heap budget.
	//
	// Calls come one at a time, on another goroutine. If several changes happen during one
	// call, the next call gets only the latest Status. OnChange may call the Tuner's
	// methods. If it panics, the panic is logged and fitprocs carries on.
	OnChange func(Status)
}

// SettingError reports a setting that was ignored because its value is not valid.
type SettingError struct {
	Name  string // the environment variable or Config field, such as "FITPROCS_MAX" or "Config.Max"
	Value string
	Err   error // says which values are accepted
}

func (e *SettingError) Error() string { return (*settings.Error)(e).Error() }

// Unwrap returns e.Err.
func (e *SettingError) Unwrap() error { return e.Err }

func settingErrors(list []*settings.Error) error {
	var errs []error
	for _, err := range list {
		errs = append(errs, (*SettingError)(err))
	}
	return errors.Join(errs...)
}

func (c *Config) code() settings.Code {
	return settings.Code{
		Mode: string(c.Mode), Round: string(c.Round), Override: string(c.Override), Min: c.Min, Max: c.Max, NoGrow: c.NoGrow,
		CPULimit: c.CPULimit, CPURequest: c.CPURequest, CPUReserve: c.CPUReserve, RequestFactor: c.RequestFactor,
		MemoryLimit: c.MemoryLimit, MemoryReserve: c.MemoryReserve, MemoryRatio: c.MemoryRatio,
		CPULimitFile: c.CPULimitFile, CPURequestFile: c.CPURequestFile, MemoryLimitFile: c.MemoryLimitFile,
		HeapBudget: c.HeapBudget, HeapBudgetRatio: c.HeapBudgetRatio, NoNetworkPolling: c.NoNetworkPolling, Interval: c.Interval,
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
