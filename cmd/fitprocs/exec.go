package main

import (
	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/launch"
)

func execCommand() *cobra.Command {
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
			return launch.Exec(cmd.Context(), args, cmd.ErrOrStderr())
		},
	}
	cmd.Flags().SetInterspersed(false) // flags after CMD belong to CMD
	return cmd
}

func envCommand() *cobra.Command {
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
			return launch.PrintEnv(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
}
