//go:build !go1.25

package live

import "runtime"

const builtWithAtLeast = 21

// ResetProcs returns GOMAXPROCS to the runtime's choice, which never changes.
func ResetProcs() { runtime.GOMAXPROCS(runtime.NumCPU()) }
