package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/flags"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/report"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

var defaultTolerance = fmt.Sprint(100*analysis.DefaultTolerance, "%")

type compareOptions struct {
	tolerances, figures                        []string
	check, failInconclusive, useJSON, markdown bool
}

func compareCommand() *cobra.Command {
	var o compareOptions
	cmd := &cobra.Command{
		Use:   "compare [flags] OLD_DIR [NEW_DIR]",
		Short: "Tell from saved sweeps whether a build got slower",
		Long: `Tell from saved sweeps whether a build got slower.

Given two directories, it compares the latency, throughput, CPU time and memory
of the candidates and loads that both sweeps measured. Given one sweep of two
programs or images, it compares the second with the first. That is the more
reliable check for CI: the two builds ran in turns, so any change in the
machine's speed affected both.`,
		Example: `  # Measure two builds in one sweep, and fail if the new one is clearly worse.
  fitprocs sweep --out builds --cpus 1 --program old=./server-v1 --program new=./server-v2 --url http://127.0.0.1:8080/
  fitprocs compare --check --tolerance 10% --figures cpu,throughput builds

  # Compare the --out directories of two separate sweeps.
  fitprocs compare before after`,
		Args: cobra.RangeArgs(1, 2),
		RunE: o.run,
	}
	fs := cmd.Flags()
	fs.StringSliceVar(&o.tolerances, "tolerance", []string{defaultTolerance}, "the largest `change` to ignore; add a figure's name to give it its own, as in 5%,p99=20%")
	fs.StringSliceVar(&o.figures, "figures", nil, "the `figures` to compare, from "+strings.Join(analysis.ChangeFigures, ", ")+" (default: the goal, p99, throughput, cpu and memory)")
	fs.BoolVar(&o.check, "check", false, "exit with status 3 if the new build is clearly worse, and with 1 if there are too few runs to tell")
	fs.BoolVar(&o.failInconclusive, "fail-inconclusive", false, "like --check, but also exit with status 3 if the runs cannot rule out that the new build is worse")
	fs.BoolVar(&o.useJSON, "json", false, "print the comparison as JSON")
	fs.BoolVar(&o.markdown, "markdown", false, "print the comparison as Markdown, for a pull request or a job's summary")
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	return cmd
}

func (o *compareOptions) run(cmd *cobra.Command, args []string) error {
	options, err := o.parse()
	if err != nil {
		return cli.WithStatus(cli.ExitUsage, err)
	}
	before, after, err := loadPair(args)
	if err != nil {
		return err
	}
	changes, err := analysis.CompareResults(before, after, options)
	if err != nil {
		return err
	}
	for _, warning := range changes.Warnings {
		cli.Warnf(cmd.ErrOrStderr(), "%s", warning)
	}
	switch {
	case o.useJSON:
		err = cli.WriteJSON(cmd.OutOrStdout(), report.NewComparison(changes))
	case o.markdown:
		err = report.PrintChangesMarkdown(cmd.OutOrStdout(), changes)
	default:
		err = report.PrintChanges(cmd.OutOrStdout(), changes)
	}
	switch outcome := changes.Outcome(); {
	case err != nil || !o.check && !o.failInconclusive:
		return err
	case outcome == analysis.Worse || outcome == analysis.Inconclusive && o.failInconclusive:
		return cli.WithStatus(cli.ExitCheck, errors.New("check failed. "+report.ChangesVerdict(changes)))
	case outcome == analysis.TooFewRuns:
		return errors.New("cannot check. " + report.ChangesVerdict(changes))
	}
	return nil
}

func (o *compareOptions) parse() (options analysis.ChangeOptions, err error) {
	figure := func(flag, text string) (string, error) {
		name := strings.ToLower(strings.TrimSpace(text))
		if !slices.Contains(analysis.ChangeFigures, name) {
			return "", fmt.Errorf("--%s names %.40q, which is not a figure that can be compared; choose from %s", flag, text, strings.Join(analysis.ChangeFigures, ", "))
		}
		return name, nil
	}
	for _, text := range o.figures {
		name, err := figure("figures", text)
		if err != nil {
			return options, err
		}
		options.Figures = append(options.Figures, name)
	}
	options.Tolerances = map[string]float64{}
	for _, text := range slices.Concat([]string{defaultTolerance}, o.tolerances) {
		name := ""
		if typed, share, named := strings.Cut(text, "="); named {
			if name, err = figure("tolerance", typed); err != nil {
				return options, err
			}
			text = share
		}
		if options.Tolerances[name], err = flags.ParsePercent(text); err != nil {
			return options, fmt.Errorf("--tolerance: %w", err)
		}
	}
	return options, nil
}

func loadPair(paths []string) (before, after *results.Results, err error) {
	if before, _, err = results.Find(paths[0]); err != nil {
		return nil, nil, err
	}
	if len(paths) == 2 {
		after, _, err = results.Find(paths[1])
		return before, after, err
	}
	if before, after, err = analysis.SplitBuilds(before); err != nil {
		return nil, nil, cli.Usagef("cannot compare within %s: %w", paths[0], err)
	}
	return before, after, nil
}
