//go:build !linux

package host

import "errors"

// usableCores lists the CPUs on which this process may run, where the system tells.
func usableCores() []int { return nil }

func setAffinity(int, []int) error { return errors.ErrUnsupported }

// pinSelf keeps this process, and the children that it starts, on cores.
func pinSelf([]int) error { return errors.ErrUnsupported }
