//go:build !linux

package osinfo

// HasSockets returns false. Only on Linux can that be told cheaply.
func HasSockets() bool { return false }
