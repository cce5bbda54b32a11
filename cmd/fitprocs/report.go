package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/report"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

func reportCommand() *cobra.Command {
	var goal, check string
	cmd := &cobra.Command{
		Use:   "report DIR",
		Short: "Rebuild a sweep's reports from its results.json",
		Long: `Print a sweep's summary again, and rebuild its reports.

DIR is the --out directory of a sweep. The command reads DIR/results.json, which
it never changes, and writes runs.csv, bench.txt, RESULTS.md, report.html and
charts/ beside it.`,
		Example: "  fitprocs report results\n  fitprocs report results --goal throughput --check 2",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return cli.Usagef("report takes one directory, but was given %d; name the --out directory of a sweep", len(args))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			r, dir, err := results.Find(args[0])
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("goal") {
				r.Plan.Goal = results.Goal(strings.ToLower(strings.TrimSpace(goal)))
				if err := r.Plan.Validate(); err != nil {
					return cli.Usagef("bad --goal: %w", err)
				}
			}
			// The summary is printed first, so that the user sees it even if the directory
			// cannot be written.
			if err := errors.Join(report.Print(cmd.OutOrStdout(), cmd.ErrOrStderr(), r), rebuild(cmd.ErrOrStderr(), dir, r)); err != nil {
				return err
			}
			if cmd.Flags().Changed("check") {
				return report.Check(r, strings.TrimSpace(check))
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&goal, "goal", "", "judge the candidates by p99, p50, throughput, cpu or memory instead of the sweep's own goal")
	cmd.Flags().StringVar(&check, "check", "", "exit with status 3 if another candidate is clearly better than this `candidate`")
	return cmd
}

func rebuild(stderr io.Writer, dir string, r *results.Results) error {
	if inDir, err := results.Load(dir); err == nil && !inDir.Started.Equal(r.Started) {
		cli.Warnf(stderr, "no report was written, because the reports in %s belong to another sweep; copy this results file to a directory of its own, and try again", dir)
		return nil
	}
	if err := report.Rebuild(dir, r); err != nil {
		return err
	}
	fmt.Fprintf(stderr, "Wrote %s\n", cli.Printable(filepath.Join(dir, report.PageName)))
	return nil
}
