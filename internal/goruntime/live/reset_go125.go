//go:build go1.25

package live

import "runtime"

const builtWithAtLeast = 25

// ResetProcs hands GOMAXPROCS back to the runtime, its own updates included.
func ResetProcs() { runtime.SetDefaultGOMAXPROCS() }
