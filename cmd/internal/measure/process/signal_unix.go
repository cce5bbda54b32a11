//go:build unix

package process

import (
	"errors"
	"os/exec"
	"syscall"
)

// ownGroup gives the program its own process group. That also keeps the terminal's
// Ctrl-C from reaching it, which would look like a crash.
func ownGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func signalGroup(pgid int, kill bool) {
	signal := syscall.SIGTERM
	if kill {
		signal = syscall.SIGKILL
	}
	_ = syscall.Kill(-pgid, signal)
}

// KillAll sends SIGKILL to each process.
func KillAll(pids []int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

func inOurGroup(pid int) bool {
	pgid, err := syscall.Getpgid(pid)
	return err == nil && pgid == syscall.Getpgrp()
}

// Exists reports whether there is a process or a thread with that ID.
func Exists(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

// tryReap collects a dead orphan, and reports whether pid is no longer our child.
func tryReap(pid int) bool {
	got, err := syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
	return got > 0 || errors.Is(err, syscall.ECHILD)
}

// tryReapGroup collects a group's dead orphans, and reports whether none is left.
func tryReapGroup(pgid int) bool {
	for {
		if got, err := syscall.Wait4(-pgid, nil, syscall.WNOHANG, nil); got <= 0 {
			return errors.Is(err, syscall.ECHILD)
		}
	}
}
