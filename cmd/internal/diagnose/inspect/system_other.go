//go:build !linux

package inspect

// isReadOnly is always true, because off Linux a cgroup can only be a copy of one.
func isReadOnly(string) bool { return true }

func kernelLog() string { return "" }
