package inspect

import "golang.org/x/sys/unix"

// isReadOnly checks the mount and not the file's permissions, because the user may run
// the fix as root.
func isReadOnly(dir string) bool {
	var mount unix.Statfs_t
	return unix.Statfs(dir, &mount) != nil || mount.Flags&unix.ST_RDONLY != 0
}
