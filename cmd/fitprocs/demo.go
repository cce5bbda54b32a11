package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/demo"
)

func demoCommand() *cobra.Command {
	var c demo.Config
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show in under two minutes what fitprocs changes for a service under a quota",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := cli.UntilSignalled(cmd.Context())
			defer stop()
			return demo.Run(ctx, c, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	fs := cmd.Flags()
	fs.StringVarP(&c.Out, "out", "o", "fitprocs-demo", "`directory` for the results; an earlier demo's are replaced")
	fs.StringVar(&c.Runner, "runner", "auto", "`kind` of runner: auto, cgroup, systemd or docker")
	fs.IntVar(&c.Rounds, "rounds", 6, "runs of each candidate")
	fs.DurationVar(&c.Duration, "duration", 1300*time.Millisecond, "measured time of each load in a run")
	return cmd
}
