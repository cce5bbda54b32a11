// Package cli holds what every subcommand shares: exit statuses, error
// reporting and safe output.
package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// Exit statuses. Scripts depend on them.
const (
	ExitOK      = 0
	ExitFailure = 1
	ExitUsage   = 2
	ExitCheck   = 3
)

type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return e.err.Error() }
func (e exitError) Unwrap() error { return e.err }

// WithStatus makes err end the command with the given exit status.
func WithStatus(status int, err error) error { return exitError{status, err} }

// Usagef reports wrong usage: a bad flag, argument or setting.
func Usagef(format string, args ...any) error {
	return WithStatus(ExitUsage, fmt.Errorf(format, args...))
}

// Run executes root, prints any error and returns the exit status.
func Run(root *cobra.Command, args []string, stdout, stderr io.Writer) int {
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SilenceErrors, root.SilenceUsage = true, true

	// Cobra's errors have no type to test for. But every error that it returns before
	// a command starts is a usage error, so we note whether one started.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return ExitOK
	}
	for _, line := range strings.Split(strings.TrimSpace(err.Error()), "\n") {
		line = strings.TrimSpace(line)
		if line != "" {
			fmt.Fprintf(stderr, "fitprocs: %s\n", Printable(line))
		}
	}
	if !started {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return ExitUsage
	}
	var exit exitError
	if errors.As(err, &exit) {
		return exit.status
	}
	return ExitFailure
}
