//go:build !unix

package host

import "time"

// No runner opens on these systems, so nothing is measured.

// OwnCPU is the CPU time of this process and of its finished children.
func OwnCPU() time.Duration { return 0 }

func kernelRelease() string { return "" }
