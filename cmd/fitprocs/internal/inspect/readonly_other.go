//go:build !linux

package inspect

// isReadOnly is true, since any cgroup here is in a copied tree.
func isReadOnly(string) bool { return true }
