package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/demo"
)

func demoCommand() *cobra.Command {
	var c demo.Config
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show in under two minutes what fitprocs changes for a service under a CPU limit",
		Long: `Show in under two minutes what fitprocs changes for a service under a CPU limit.

The demo runs a built-in JSON service with Go's defaults, with automaxprocs and
with fitprocs, and compares their latency, throughput and memory. To set the CPU
limit it needs root, systemd or Docker. Without any of them, it compares three
values of GOMAXPROCS with no limit instead.`,
		Example: "  fitprocs demo\n  fitprocs demo --runner docker --out demo-results",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := cli.UntilSignalled(cmd.Context())
			defer stop()
			return demo.Run(ctx, c, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	fs := cmd.Flags()
	fs.StringVarP(&c.Out, "out", "o", "fitprocs-demo", "`directory` for the results, which replace those of an earlier demo")
	fs.StringVar(&c.Runner, "runner", "auto", "`kind` of runner that sets the CPU limit: auto, cgroup, systemd or docker")
	fs.IntVar(&c.Rounds, "rounds", 6, "how many times to run each candidate")
	fs.DurationVar(&c.Duration, "duration", 1300*time.Millisecond, "how long each load is measured in a run")
	return cmd
}
