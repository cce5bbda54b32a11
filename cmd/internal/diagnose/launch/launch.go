// Package launch sets GOMAXPROCS and GOMEMLIMIT through the environment, for programs
// that cannot be rebuilt with the library.
package launch

import (
	"context"
	"fmt"
	"io"
)

// Exec sets the variables, and replaces this process with the command in args. It
// returns only if that fails.
func Exec(ctx context.Context, args []string, stderr io.Writer) error {
	path, err := findProgram(args[0])
	if err != nil {
		return err
	}
	changes, err := plan(ctx, stderr, true)
	if err != nil {
		return err
	}
	for _, c := range changes {
		if err := c.apply(); err != nil {
			return err
		}
	}
	return replaceProcess(path, args)
}

// PrintEnv prints shell commands that set the variables as [Exec] would.
func PrintEnv(ctx context.Context, stdout, stderr io.Writer) error {
	changes, err := plan(ctx, stderr, false)
	if err != nil {
		return err
	}
	for _, c := range changes {
		if _, err := fmt.Fprintln(stdout, c.shell()); err != nil {
			return err
		}
	}
	return nil
}
