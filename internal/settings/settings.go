// Package settings turns a program's Config and the FITPROCS_ variables into
// checked settings. It does no I/O.
package settings

import (
	"fmt"
	"time"

	"github.com/fitprocs/fitprocs/internal/owner"
)

// Mode says what a tuner does. Package fitprocs describes the values.
type Mode string

// The modes.
const (
	Off             Mode = "off"
	Observe         Mode = "observe"
	Once            Mode = "once"
	Follow          Mode = "follow"
	Adaptive        Mode = "adaptive"
	ObserveAdaptive Mode = "observe-adaptive"
)

// Acts reports whether the mode changes the runtime's settings, rather than only
// reporting.
func (m Mode) Acts() bool { return m == Once || m == Follow || m == Adaptive }

// Polls reports whether the mode reads the limits again and again.
func (m Mode) Polls() bool { return m != Off && m != Once }

// Adapts reports whether the mode runs the adaptive controller.
func (m Mode) Adapts() bool { return m == Adaptive || m == ObserveAdaptive }

// Rounding says how a fractional CPU limit becomes a value for GOMAXPROCS.
type Rounding string

// The roundings.
const (
	Up      Rounding = "up"
	Down    Rounding = "down"
	Nearest Rounding = "nearest"
)

// LogLevel is the least important kind of line that is logged.
type LogLevel string

// The levels.
const (
	LogOff   LogLevel = "off"
	LogWarn  LogLevel = "warn"
	LogInfo  LogLevel = "info"
	LogDebug LogLevel = "debug"
)

// MemoryOff is the MemoryRatio that leaves GOMEMLIMIT alone.
const MemoryOff = -1

// The environment variables that other packages name in their messages.
const (
	CPULimitVariable      = "FITPROCS_CPU_LIMIT"
	CPURequestVariable    = "FITPROCS_CPU_REQUEST"
	CPUReserveVariable    = "FITPROCS_CPU_RESERVE"
	HeapBudgetVariable    = "FITPROCS_HEAP_BUDGET"
	HoldoutVariable       = "FITPROCS_HOLDOUT"
	MemoryLimitVariable   = "FITPROCS_MEMORY_LIMIT"
	MemoryRatioVariable   = "FITPROCS_MEMORY_RATIO"
	MemoryReserveVariable = "FITPROCS_MEMORY_RESERVE"
	OverrideVariable      = "FITPROCS_OVERRIDE"
)

// Code holds the settings that a program gives in code: the fields of fitprocs.Config
// that also have an environment variable, not yet checked. Zero means not set.
type Code struct {
	Mode, Round, Override                         string
	Min, Max                                      int
	NoGrow, NoNetworkPolling                      bool
	CPULimit, CPURequest, CPUReserve              float64
	MemoryLimit, MemoryReserve                    int64
	CPULimitFile, CPURequestFile, MemoryLimitFile string
	RequestFactor, MemoryRatio, HeapBudgetRatio   float64
	HeapBudget                                    int64
	Interval                                      time.Duration
}

// Settings are checked, and have their defaults filled in.
type Settings struct {
	Mode     Mode
	Round    Rounding
	Min, Max int // Max 0 means none
	NoGrow   bool
	Override owner.Override

	CPULimit, CPURequest Amount // in CPUs
	MemoryLimit          Amount // in bytes
	CPUReserve           float64
	RequestFactor        float64
	MemoryRatio          float64 // or MemoryOff
	MemoryRatioIsStated  bool
	MemoryReserve        int64
	HeapBudget           HeapBudget
	// These keep the text that the user wrote, to quote it if the value turns out to be
	// bad for the actual memory limit.
	MemoryRatioText, MemoryReserveText string

	NoNetworkPolling bool
	Arm              Arm

	Interval time.Duration
	Log      LogLevel
	LogJSON  bool

	// These are the environment variables that the Go runtime reads.
	GOMAXPROCS, GOMEMLIMIT, GOGC owner.Variable
	// OnECS means that the environment variables of Amazon ECS are set.
	OnECS bool
}

// HeapBudget says how far the heap may grow between garbage collections. One field is
// set, and the zero value is off.
type HeapBudget struct {
	// Default adds a bounded amount of garbage to whatever heap Go would allow.
	Default bool
	// Ratio, a share of the memory limit, and Bytes state a size for the whole heap.
	Ratio float64
	Bytes int64
}

// Amount is a number, or a file that holds one. If both are given, the number is used
// until the file has been read.
type Amount struct {
	Value float64
	File  File
}

// File is a file from Kubernetes' Downward API. It holds the amount divided by a divisor
// from the pod's spec, and does not say which divisor that was.
type File struct {
	Path    string
	Divisor float64 // 0 if the setting does not state it
}

// Defaults returns the settings of a process that sets nothing.
func Defaults() Settings {
	return Settings{Mode: Follow, Round: Up, Min: 1, RequestFactor: 2, MemoryRatio: 0.9, Interval: time.Second, Log: LogInfo}
}

// Error reports a setting that was ignored because of its value.
type Error struct {
	Name  string // the variable, or the Config field
	Value string
	Err   error // says what is accepted
}

func (e *Error) Error() string { return fmt.Sprintf("bad %s=%.80q: %v", e.Name, e.Value, e.Err) }

// Problems lists what was wrong with the settings. None of it stops fitprocs from
// running.
type Problems struct {
	Errors []*Error
	// Warnings has a message for each of Errors, and for settings that are valid but look
	// wrong.
	Warnings []string
}

// Add records a bad setting.
func (p *Problems) Add(name, value string, want error) {
	err := &Error{name, value, want}
	p.Errors, p.Warnings = append(p.Errors, err), append(p.Warnings, err.Error()+"; this setting is ignored")
}

// Warnf records a warning.
func (p *Problems) Warnf(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}
