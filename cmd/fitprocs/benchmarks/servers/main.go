// Command servers compares fitprocs with Go's default and with automaxprocs on
// servers that were written elsewhere, under real CPU limits. It needs root, and a
// machine that does nothing else.
//
// The servers are in ./programs, a module outside the workspace.
package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/benchmarks/internal/bench"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
)

func main() {
	var o options
	root := &cobra.Command{
		Use:   "servers",
		Short: "Compare fitprocs with Go's default and automaxprocs on real servers; run it again to add rounds",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := o.plan(cmd.Flags())
			if err != nil {
				return cli.WithStatus(cli.ExitUsage, err)
			}
			return run(cmd.Context(), p, cmd.OutOrStdout())
		},
	}
	o.declare(root.Flags())
	bench.Main(root)
}

// run reports whatever is saved, even if the measuring stopped early.
func run(ctx context.Context, p *plan, stdout io.Writer) error {
	var stopped error
	if !p.reportOnly {
		stopped = p.measure(ctx)
	}
	if errors.Is(stopped, errOtherSettings) { // a report of the saved runs would be mistaken for one of the new settings
		return stopped
	}
	return errors.Join(stopped, p.report(stdout))
}
