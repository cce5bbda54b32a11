package inspect

import "golang.org/x/sys/unix"

// isReadOnly checks the mount and not the file's permissions, because the user may run
// the fix as root.
func isReadOnly(dir string) bool {
	var mount unix.Statfs_t
	return unix.Statfs(dir, &mount) != nil || mount.Flags&unix.ST_RDONLY != 0
}

// kernelLog returns the messages that the kernel still has, or "" without the right to read them.
func kernelLog() string {
	size, err := unix.Klogctl(unix.SYSLOG_ACTION_SIZE_BUFFER, nil)
	if err != nil {
		return ""
	}
	text := make([]byte, 2*size) // the size leaves out each line's priority and time
	n, _ := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, text)
	return string(text[:max(0, n)])
}
