package cli

import (
	"cmp"
	"runtime/debug"
)

// linkedVersion is set by the linker, in `make build` and `make dist`.
var linkedVersion string

// Version returns the version of this build, or "(devel)" for a build that has none.
func Version() string {
	var installed string // by go install
	if info, ok := debug.ReadBuildInfo(); ok {
		installed = info.Main.Version
	}
	return cmp.Or(linkedVersion, installed, "(devel)")
}
