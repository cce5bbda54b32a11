//go:build !linux && !windows

package osinfo

import "runtime"

// UsableCPUs counts the CPUs that the process could run on when it started.
func UsableCPUs() int { return runtime.NumCPU() }
