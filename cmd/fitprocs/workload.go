package main

import (
	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/workload"
)

func workloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "workload NAME",
		Short: "Run a built-in workload from the published experiments",
		Long: `Run a built-in workload from the published experiments.

Workloads are small programs to try fitprocs on. To measure one, run
'fitprocs sweep --workload NAME'.

A workload runs with Go's default GOMAXPROCS and GOGC. If FITPROCS_MODE or
FITPROCS_HEAP_BUDGET is set, it starts the fitprocs library first. With
WORKLOAD_AUTOMAXPROCS=1, it uses fitprocs' drop-in for automaxprocs.`,
		Example: "  GOMAXPROCS=1 fitprocs workload cpu\n  FITPROCS_MODE=adaptive fitprocs workload hash --addr 127.0.0.1:8080",
		// Reached only when no workload's name matched.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cli.Usagef("no workload was named; 'fitprocs workload --help' lists them")
			}
			_, err := workload.Lookup(args[0])
			if err == nil {
				return cli.Usagef("the workload's name must come before its flags: fitprocs workload %s [flags]", args[0])
			}
			return cli.WithStatus(cli.ExitUsage, err)
		},
	}
	for _, w := range workload.All() {
		sub := &cobra.Command{Use: w.Name, Short: w.Summary, Args: cobra.NoArgs}
		program := w.Flags(sub.Flags())
		sub.RunE = func(cmd *cobra.Command, _ []string) error {
			ctx, stop := cli.UntilSignalled(cmd.Context())
			defer stop()
			return program.RunTuned(ctx, cmd.OutOrStdout(), cmd.ErrOrStderr())
		}
		cmd.AddCommand(sub)
	}
	return cmd
}
