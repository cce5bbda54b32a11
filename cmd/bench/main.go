// Command bench compares fitprocs' imports with Go's default and with automaxprocs,
// on servers that were written elsewhere, in containers with real limits. It needs Docker,
// and a machine that does nothing else.
//
// The servers are in ./programs, a module outside the workspace.
package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

func main() {
	var o options
	root := &cobra.Command{
		Use:   "bench",
		Short: "Compare fitprocs with Go's default and automaxprocs on real servers; run it again to resume",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := o.plan(cmd.Flags())
			if err != nil {
				return cli.WithStatus(cli.ExitUsage, err)
			}
			return p.run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	o.declare(root.Flags())
	ctx, stop := cli.UntilSignalled(context.Background())
	root.SetContext(ctx)
	status := cli.Run(root, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run reports whatever is saved, even if the measuring stopped early.
func (p *plan) run(ctx context.Context, stdout io.Writer) error {
	var stopped error
	if !p.reportOnly {
		stopped = p.measure(ctx)
	}
	if errors.Is(stopped, errOtherSettings) { // a report of the saved runs would be mistaken for one of the new settings
		return stopped
	}
	return errors.Join(stopped, p.report(stdout))
}
