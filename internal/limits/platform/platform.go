// Package platform asks the operating system, and the Go runtime, what the
// cgroup files cannot tell.
package platform

import (
	"os"
	"runtime"
	"time"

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

var epoch = time.Now()

// Now reads a monotonic clock.
func Now() time.Duration { return time.Since(epoch) }
