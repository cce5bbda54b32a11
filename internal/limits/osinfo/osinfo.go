// Package osinfo asks the operating system what the cgroup files cannot tell.
package osinfo

import "time"

var epoch = time.Now()

// Now reads a monotonic clock.
func Now() time.Duration { return time.Since(epoch) }
