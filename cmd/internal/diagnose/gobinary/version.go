package gobinary

import (
	"strings"

	"github.com/fitprocs/fitprocs/internal/goruntime"
)

// UnknownVersion is the GoVersion of a program that records no version, or one that
// its code contradicts.
const UnknownVersion = "unknown"

// parseVersion finds the release in a version string, which anyone can set with
// the linker's -X. Real ones include "go1.26.8 X:boringcrypto",
// "go1.24.2-microsoft" and "devel go1.27-abcdef Mon Jan 5".
func parseVersion(recorded string) (string, goruntime.Toolchain) {
	version := strings.TrimPrefix(recorded, "devel ")
	if end := strings.IndexAny(version, " -+_~"); end >= 0 {
		version = version[:end]
	}
	toolchain, _ := goruntime.ParseToolchain(version)
	if !strings.HasPrefix(version, "go1.") || toolchain.Minor <= 0 {
		return UnknownVersion, goruntime.Toolchain{}
	}
	return truncate(version, 32), toolchain
}

// oldestToolchain returns the oldest Go release whose runtime has these functions.
func oldestToolchain(funcs map[string]function) goruntime.Toolchain {
	switch {
	case funcs[procsUpdater].entry != 0:
		return goruntime.Toolchain{Minor: 25}
	case funcs[readMemoryLimit].entry != 0:
		return goruntime.Toolchain{Minor: 19}
	}
	return goruntime.Toolchain{Minor: 18} // the first with this function table
}

// checkVersion discards a version string that contradicts the runtime's code.
func (b *Binary) checkVersion(oldest goruntime.Toolchain) {
	if b.Toolchain.Minor < oldest.Minor || b.Toolchain.CanReadCPULimit() != oldest.CanReadCPULimit() {
		b.GoVersion, b.Toolchain = UnknownVersion, oldest
	}
}
