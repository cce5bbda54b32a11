package main

import (
	"errors"
	"log"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/automaxprocs/maxprocs"
	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/workload"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/settings"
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
		sub.RunE = func(cmd *cobra.Command, _ []string) error { return runWorkload(cmd, program) }
		cmd.AddCommand(sub)
	}
	return cmd
}

func runWorkload(cmd *cobra.Command, program workload.Program) error {
	// This command always links the drop-in. Unless the drop-in is really used, the
	// library must not take it for another library that sets GOMAXPROCS.
	mark.DropInIsLinked = os.Getenv(workload.AutomaxprocsVariable) == "1"
	if mark.DropInIsLinked {
		if _, err := maxprocs.Set(maxprocs.Logger(log.Printf)); err != nil {
			return err
		}
	}
	if isSet("FITPROCS_MODE") || isSet(settings.HeapBudgetVariable) {
		tuner, err := fitprocs.Start(fitprocs.Config{Logger: slog.Default()})
		if tuner != nil {
			defer tuner.Stop()
		}
		if _, bad := errors.AsType[*fitprocs.SettingError](err); bad {
			return cli.WithStatus(cli.ExitUsage, err)
		}
		if err != nil {
			return err
		}
	}
	ctx, stop := cli.UntilSignalled(cmd.Context())
	defer stop()
	return program(ctx, cmd.OutOrStdout(), cmd.ErrOrStderr())
}

func isSet(variable string) bool { return strings.TrimSpace(os.Getenv(variable)) != "" }
