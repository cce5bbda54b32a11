// Package live reads this program's own runtime. It can be imported early in
// initialisation (see package early), so what needs runtime/debug is in package collector.
package live

import (
	"os"
	"runtime"

	"github.com/fitprocs/fitprocs/internal/goruntime"
)

// Go describes the runtime of this program, given its build's DefaultGODEBUG.
func Go(defaultGODEBUG string) goruntime.Go {
	toolchain, ok := goruntime.ParseToolchain(runtime.Version())
	if !ok || toolchain.Minor < builtWithAtLeast {
		toolchain = goruntime.Toolchain{Minor: builtWithAtLeast}
	}
	return goruntime.Go{Toolchain: toolchain, Runtime: toolchain.Runtime(defaultGODEBUG, startGODEBUG), NumCPU: runtime.NumCPU()}
}

// The runtime reads containermaxprocs and updatemaxprocs only at the start, so later
// changes to GODEBUG must not count.
var startGODEBUG = os.Getenv("GODEBUG")

// Procs returns GOMAXPROCS.
func Procs() int64 { return int64(runtime.GOMAXPROCS(0)) }

// SetProcs sets GOMAXPROCS, after any running collection, and returns the old value.
func SetProcs(n int64) int64 { return int64(runtime.GOMAXPROCS(int(n))) }
