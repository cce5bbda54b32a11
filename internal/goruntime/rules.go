// Package goruntime holds what is known of Go's runtime, version by version: how it and
// automaxprocs read their variables and choose their defaults, and how it paces garbage
// collection. It does no I/O; packages live and collector touch the running program.
package goruntime

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/internal/quantity"
)

// The modules of other libraries that set GOMAXPROCS and GOMEMLIMIT.
const (
	AutomaxprocsModule = "go.uber.org/automaxprocs"
	AutomemlimitModule = "github.com/KimMachineGun/automemlimit"
)

// GoDefault returns the GOMAXPROCS that Go 1.25 and later choose. leafQuota is the CPU
// limit of the process's own cgroup, or 0 for none. Older releases always choose usable.
func GoDefault(leafQuota float64, usable int) int {
	if leafQuota <= 0 {
		return usable
	}
	return int(min(max(math.Ceil(leafQuota), 2), float64(usable)))
}

// Automaxprocs returns the GOMAXPROCS that automaxprocs chooses from the CPU limit of
// the process's own cgroup, or 0 if it leaves the value alone.
func Automaxprocs(leafQuota float64) int {
	if leafQuota <= 0 {
		return 0
	}
	return max(Floor(leafQuota), 1)
}

// Floor rounds a CPU limit down, and keeps the result small enough for a 32-bit int.
func Floor(quota float64) int { return int(min(quota, quantity.MaxCPUs)) }

// ParseGOMAXPROCS reads the variable as the runtime does, which silently
// ignores all but a positive decimal int32.
func ParseGOMAXPROCS(value string) (int, bool) {
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil || n <= 0 {
		return 0, false
	}
	return int(n), true
}

// NoMemoryLimit is the runtime's value for no limit.
const NoMemoryLimit = math.MaxInt64

// ParseGOMEMLIMIT reads the variable as the runtime does, which crashes at
// start on anything else that is not empty. "off" is NoMemoryLimit.
func ParseGOMEMLIMIT(value string) (int64, bool) {
	if value == "off" {
		return NoMemoryLimit, true
	}
	shift := 0
	for i, suffix := range [...]string{"TiB", "GiB", "MiB", "KiB", "B"} {
		if digits, ok := strings.CutSuffix(value, suffix); ok {
			value, shift = digits, 10*(4-i)
			break
		}
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64>>shift {
		return 0, false
	}
	return n << shift, true
}

// ParseGOGC reads the variable as the runtime does, which silently ignores all
// but "off" and a decimal int32. Off, and any negative number, is -1.
func ParseGOGC(value string) (int, bool) {
	if value == "off" {
		return -1, true
	}
	n, err := strconv.ParseInt(value, 10, 32)
	return max(int(n), -1), err == nil
}

// Toolchain is a Go release: 1.24.6 is {24, 6}.
type Toolchain struct{ Minor, Patch int }

// ParseToolchain reads a version such as "go1.24.6", "go1.25rc1" or
// "devel go1.26-abcdef".
func ParseToolchain(version string) (Toolchain, bool) {
	var t Toolchain
	_, numbers, _ := strings.Cut(version, "go1.")
	n, _ := fmt.Sscanf(numbers, "%d.%d", &t.Minor, &t.Patch)
	return t, n > 0
}

// GrowsSafely reports whether GOMAXPROCS may rise above its highest value so far. That
// makes the runtime replace its array of Ps, and older releases could free the old array
// while the scheduler was still reading it. Up to the highest value the array is reused,
// which is safe.
func (t Toolchain) GrowsSafely() bool {
	return t.Minor >= 25 || (t.Minor == 24 && t.Patch >= 6) || (t.Minor == 23 && t.Patch >= 12)
}

// CanReadCPULimit reports whether the runtime can choose GOMAXPROCS from the CPU limit,
// and choose it again after the program has started, as it can since Go 1.25.
func (t Toolchain) CanReadCPULimit() bool { return t.Minor >= 25 }

// NeedsNetworkPolling reports whether package netpoll is known to help: on one P a sweep
// keeps the network waiting, and restarting the world reads it. Add a release only once
// that package's tests have passed on it.
func (t Toolchain) NeedsNetworkPolling() bool { return t.Minor == 26 || t.Minor == 27 }

// HasKnownCollector reports whether the commands know where the collector keeps its figures.
// Add a release only once e2e/doctor's test of them has passed on it.
func (t Toolchain) HasKnownCollector() bool { return t.Minor == 26 || t.Minor == 27 }

// Go describes one program's runtime.
type Go struct {
	Toolchain Toolchain
	Runtime
	NumCPU int
}

// Runtime says how a program's runtime chooses GOMAXPROCS by itself.
type Runtime struct {
	ReadsQuota bool // GODEBUG containermaxprocs
	Updates    bool // GODEBUG updatemaxprocs
}

// Runtime returns the behaviour that follows from the build's DefaultGODEBUG and the
// GODEBUG variable, which overrides it.
func (t Toolchain) Runtime(defaultGODEBUG, godebug string) Runtime {
	if !t.CanReadCPULimit() {
		return Runtime{}
	}
	r := Runtime{ReadsQuota: true, Updates: true}
	for _, setting := range strings.Split(defaultGODEBUG+","+godebug, ",") {
		key, value, _ := strings.Cut(setting, "=")
		n, err := strconv.Atoi(value)
		switch {
		case err != nil:
		case key == "containermaxprocs":
			r.ReadsQuota = n > 0
		case key == "updatemaxprocs":
			r.Updates = n != 0
		}
	}
	return r
}

// Procs returns the runtime's own choice.
func (r Runtime) Procs(leafQuota float64, usable int) int {
	if r.ReadsQuota {
		return GoDefault(leafQuota, usable)
	}
	return usable
}
