//go:build !unix

package launch

import (
	"os"
	"os/exec"
	"os/signal"
)

// replaceProcess runs the program as a child and exits with its status, because a
// Windows process cannot replace itself.
func replaceProcess(path string, args []string) error {
	cmd := &exec.Cmd{Path: path, Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	// The console sends Ctrl-C to the program too. Ignore it here, so as to pass on the
	// program's exit status.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	if err := cmd.Run(); cmd.ProcessState == nil {
		return cannotRun(path, err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}
