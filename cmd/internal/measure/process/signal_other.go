//go:build !unix

package process

import "os/exec"

// No testbed opens on these systems, so there is never a process to signal.

func ownGroup(*exec.Cmd)    {}
func signalGroup(int, bool) {}
func inOurGroup(int) bool   { return true }
func tryReap(int) bool      { return true }
func tryReapGroup(int) bool { return true }

// KillAll does nothing here.
func KillAll([]int) {}

// Exists cannot tell here.
func Exists(int) bool { return true }
