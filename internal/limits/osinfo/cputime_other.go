//go:build !unix && !windows

package osinfo

import (
	"errors"
	"time"
)

// CPUTime is not available on this system.
func CPUTime() (time.Duration, error) { return 0, errors.ErrUnsupported }
