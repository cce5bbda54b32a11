// Package launch implements `fitprocs exec` and `fitprocs env`, which set GOMAXPROCS and
// GOMEMLIMIT through the environment, for programs that cannot be rebuilt with the
// library.
package launch

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// ExecCommand returns `fitprocs exec`.
func ExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec -- CMD [ARG...]",
		Short: "Run a program with GOMAXPROCS and GOMEMLIMIT set from its CPU and memory limits",
		Long: `Set the environment variables GOMAXPROCS and GOMEMLIMIT from the CPU and memory
limits, and then run CMD. Use it for a Go program that you cannot rebuild with
the library. A variable that you have already set is left alone.

CMD replaces the fitprocs process, so it keeps the same PID, receives signals
directly, and its exit status is the command's. The values are chosen only once,
so restart the program if its limits change.

Like a shell, exec exits with 127 if CMD is not found, and 126 if it cannot be run.`,
		Example: `  # See what a program would get under a CPU limit of 1
  FITPROCS_CPU_LIMIT=1 fitprocs exec -- printenv GOMAXPROCS

  # In a Dockerfile
  ENTRYPOINT ["/fitprocs", "exec", "--", "/server"]`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cli.Usagef("no command to run: use fitprocs exec -- CMD [ARG...]")
			}
			path, err := findProgram(args[0])
			if err != nil {
				return err
			}
			changes, err := plan(cmd.Context(), cmd.ErrOrStderr(), true)
			if err != nil {
				return err
			}
			for _, c := range changes {
				if err := c.apply(); err != nil {
					return err
				}
			}
			return replaceProcess(path, args)
		},
	}
	cmd.Flags().SetInterspersed(false) // flags after CMD belong to CMD
	return cmd
}

// EnvCommand returns `fitprocs env`.
func EnvCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "env",
		Short: "Print shell commands that set GOMAXPROCS and GOMEMLIMIT from the CPU and memory limits",
		Long: `Print "export" lines for a POSIX shell, which set GOMAXPROCS and GOMEMLIMIT to the
values that "fitprocs exec" would use. Evaluate them in a start-up script, before
it runs your Go program. A variable that you have already set is left alone, and
so is one for which there is no limit.`,
		Example: `  # See what would be set under a CPU limit of 1
  FITPROCS_CPU_LIMIT=1 fitprocs env

  # Set the variables in this shell
  eval "$(fitprocs env)"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			changes, err := plan(cmd.Context(), cmd.ErrOrStderr(), false)
			if err != nil {
				return err
			}
			for _, c := range changes {
				if _, err := fmt.Fprintln(cmd.OutOrStdout(), c.shell()); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
