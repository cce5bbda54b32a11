package inspect

import "golang.org/x/sys/unix"

// isReadOnly asks the mount, since permissions say nothing of what root could do.
func isReadOnly(dir string) bool {
	var mount unix.Statfs_t
	return unix.Statfs(dir, &mount) != nil || mount.Flags&unix.ST_RDONLY != 0
}
