//go:build !linux

package logging

// outputIsBroken can tell only on Linux.
func outputIsBroken() bool { return false }
