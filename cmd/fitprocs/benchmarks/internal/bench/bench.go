// Package bench holds what the benchmarks share: running sweeps that can be
// resumed, and setting out their ratios in Markdown.
package bench

import (
	"context"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweep"
)

// Main runs a benchmark's command, whose context ends on an interrupt, and exits.
func Main(root *cobra.Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	root.SetContext(ctx)
	status := cli.Run(root, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// Sweep sweeps a program with the given flags into dir, going on from any runs
// that are there. `fitprocs report` makes that directory's own reports.
func Sweep(ctx context.Context, dir string, args, program []string) (*results.Results, error) {
	args = slices.Concat(args, []string{"--out", dir})
	if saved, err := results.Load(dir); err == nil && len(saved.Runs) > 0 {
		args = append(args, "--resume")
	}
	flags := pflag.NewFlagSet("sweep", pflag.ContinueOnError)
	settings := sweep.Flags(flags)
	settings.RunsOnly = true
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if err := sweep.Run(ctx, settings, program, io.Discard, os.Stderr); err != nil {
		return nil, err
	}
	return results.Load(dir)
}
