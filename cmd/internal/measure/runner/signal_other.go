//go:build !unix

package runner

import "os/exec"

// Open refuses these systems, so there is never a process to signal.

func ownGroup(*exec.Cmd)    {}
func signalGroup(int, bool) {}
func killAll([]int)         {}
func inOurGroup(int) bool   { return true }
func exists(int) bool       { return true }
func tryReap(int) bool      { return true }
func tryReapGroup(int) bool { return true }
func isBusy(error) bool     { return false }
