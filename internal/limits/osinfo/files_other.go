//go:build !linux

package osinfo

// MaxOpenFiles returns 0, for unknown. Only on Linux can the open ones be counted cheaply.
func MaxOpenFiles() int64 { return 0 }
