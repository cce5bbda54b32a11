//go:build !linux

package runner

import "errors"

func adoptOrphans(bool) {}

// UsableCores lists the CPUs on which this process may run, where the system tells.
func UsableCores() []int { return nil }

func setAffinity(int, []int) error { return errors.ErrUnsupported }

// PinSelf keeps this process, and the children that it starts, on cores.
func PinSelf([]int) error { return errors.ErrUnsupported }
