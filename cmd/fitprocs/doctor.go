package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/doctor"
)

type doctorOptions struct {
	json, watch, check bool
	failOn             string
	ignore             []string
	sample             time.Duration
}

func doctorCommand() *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor [PID | CONTAINER]...",
		Short: "Find Go processes that do not fit their limits",
		Long: `Doctor lists Go processes, worst first: their limits, the GOMAXPROCS and
GOMEMLIMIT that they really have, what set them, and what to change. Give PIDs,
or the names of Docker containers. With neither it looks at every process that it
can see, those in containers too.

It needs no agent, and never stops, runs or writes to a program. Run it as root
to see other users' processes.`,
		Example: `  sudo fitprocs doctor
  sudo fitprocs doctor --watch $(pidof api)
  sudo fitprocs doctor --check --ignore no-memory-limit my-container`,
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.json, "json", false, "print JSON; with --watch, one document a line")
	flags.BoolVar(&o.watch, "watch", false, "scan again and again, until interrupted")
	flags.BoolVar(&o.check, "check", false, "exit with 3 if there is a warning or an error")
	flags.StringVar(&o.failOn, "fail-on", "", "like --check, from this `severity` up: info, warning or error")
	flags.StringSliceVar(&o.ignore, "ignore", nil, "leave out the findings with this `code`; may be repeated")
	_ = cmd.RegisterFlagCompletionFunc("ignore", cobra.FixedCompletions(doctor.Codes(), cobra.ShellCompDirectiveNoFileComp))
	flags.DurationVar(&o.sample, "sample", time.Second, "how long to watch CPU use and throttling; 0 skips that")
	cmd.MarkFlagsMutuallyExclusive("watch", "check")
	cmd.MarkFlagsMutuallyExclusive("watch", "fail-on")
	return cmd
}

func (o *doctorOptions) run(cmd *cobra.Command, args []string) error {
	failOn := doctor.Severity(cmp.Or(strings.ToLower(strings.TrimSpace(o.failOn)), string(doctor.Warning)))
	if failOn.Rank() == 0 {
		return cli.Usagef("--fail-on %q is not a severity; use info, warning or error", o.failOn)
	}
	for i, code := range o.ignore {
		if o.ignore[i] = strings.ToLower(strings.TrimSpace(code)); !slices.Contains(doctor.Codes(), o.ignore[i]) {
			return cli.Usagef("--ignore %q is not the code of a finding; use %s", code, strings.Join(doctor.Codes(), ", "))
		}
	}
	scanner, err := newScanner(args, o.sample)
	if err != nil {
		return err
	}
	scanner.ignore = o.ignore
	if o.watch {
		return o.watchScans(cmd, scanner)
	}
	report, err := scanner.Scan(cmd.Context())
	if err != nil {
		return err
	}
	if err := o.print(cmd, report); err != nil {
		return err
	}
	if err := allMissing(report); err != nil || !o.check && o.failOn == "" {
		return err
	}
	return checkReport(report, failOn, scanner)
}

func (o *doctorOptions) print(cmd *cobra.Command, report *doctor.Report) error {
	for _, warning := range report.Warnings {
		cli.Warnf(cmd.ErrOrStderr(), "%s", warning)
	}
	switch out := cmd.OutOrStdout(); {
	case o.json && o.watch:
		return json.NewEncoder(out).Encode(report)
	case o.json:
		return cli.WriteJSON(out, report)
	default:
		return report.WriteText(out, cli.UseColor(out))
	}
}

func (o *doctorOptions) watchScans(cmd *cobra.Command, scanner *processScanner) error {
	ctx, stop := cli.UntilSignalled(cmd.Context())
	defer stop()
	ticker := time.NewTicker(time.Second) // paces scans that have nothing to sample
	defer ticker.Stop()
	for ctx.Err() == nil {
		report, err := scanner.Scan(ctx)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
		if out := cmd.OutOrStdout(); !o.json {
			start := "\n"
			if cli.IsTerminal(out) && os.Getenv("TERM") != "dumb" {
				start = "\x1b[H\x1b[2J"
			}
			fmt.Fprintf(out, "%s%s\n", start, time.Now().Format(time.DateTime))
		}
		if err := errors.Join(o.print(cmd, report), allMissing(report)); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
	return nil
}

func allMissing(report *doctor.Report) error {
	if len(report.Processes) == 0 || slices.ContainsFunc(report.Processes, func(p *doctor.Process) bool { return !p.Missing() }) {
		return nil
	}
	return errors.New("no process has any of those PIDs; give PIDs as this PID namespace sees them, or none to list every Go process")
}

// checkReport does not pass what it could not look at.
func checkReport(report *doctor.Report, failOn doctor.Severity, scanner *processScanner) error {
	if n := report.CountAtLeast(failOn); n > 0 {
		return cli.WithStatus(cli.ExitCheck, fmt.Errorf("the check failed: processes with a finding of severity %s or worse: %d", failOn, n))
	}
	if empty := scanner.emptyContainers(report); len(empty) > 0 {
		return fmt.Errorf("no Go process could be checked in %s", strings.Join(empty, ", "))
	}
	if len(scanner.PIDs)+len(scanner.Containers) > 0 {
		for _, p := range report.Processes {
			if !p.Assessed() {
				return errors.New(unchecked(p))
			}
		}
	} else if report.Unreadable > 0 && !slices.ContainsFunc(report.Processes, (*doctor.Process).Assessed) {
		return errors.New("nothing was checked, because no Go process could be read; run as root")
	}
	return nil
}

func unchecked(p *doctor.Process) string {
	return fmt.Sprintf("PID %d could not be checked: %s", p.PID, strings.Join(p.Notes, "; "))
}
