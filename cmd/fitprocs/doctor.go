package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
)

type doctorOptions struct {
	json, watch, verbose bool
	gate                 doctor.Gate
	sample               time.Duration
}

func doctorCommand() *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor [PID | CONTAINER]...",
		Short: "Find Go processes whose settings do not fit their limits, and print fixes",
		Long: `Doctor lists Go processes, worst first, with their CPU and memory limits and the
GOMAXPROCS and GOMEMLIMIT that they are running with. Below the table it names
each problem, called a finding, and gives one fix for each container, with what
that fix is worth. --verbose adds the reasons.

GOMAXPROCS is the number of threads that run Go code at once. A CPU limit allows
a quota of CPU time in each period, usually 100 ms. A process that uses up its
quota is throttled: the kernel stops it until the next period. GOMEMLIMIT is the
amount of memory that Go's garbage collector tries to stay under.

In the table, a "measured" value was read from the process's memory, and an
"inferred" one was worked out from its executable and environment. THROTTLED is
the share of periods in which the process was throttled during the sample, and
IN GC the share of its CPU time that went to the garbage collector.

Give PIDs or the names of Docker containers. With neither, doctor checks every
process that it can see, including those in containers. It only reads, and never
stops or changes a process. Run it as root to see other users' processes.`,
		Example: `  sudo fitprocs doctor
  sudo fitprocs doctor --watch $(pidof api)
  sudo fitprocs doctor --check --ignore no-memory-limit my-container`,
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.json, "json", false, "print JSON; with --watch, one document per line")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "give the reason for each finding, and a fix for each")
	flags.BoolVar(&o.watch, "watch", false, "keep scanning until interrupted")
	o.gate.Declare(flags, "exit with status 3 if a finding is a warning or an error")
	_ = cmd.RegisterFlagCompletionFunc("ignore", cobra.FixedCompletions(doctor.Codes(), cobra.ShellCompDirectiveNoFileComp))
	flags.DurationVar(&o.sample, "sample", time.Second, "how long to watch CPU use and throttling; 0 skips the sample")
	cmd.MarkFlagsMutuallyExclusive("watch", "check")
	cmd.MarkFlagsMutuallyExclusive("watch", "fail-on")
	return cmd
}

func (o *doctorOptions) run(cmd *cobra.Command, args []string) error {
	if err := o.gate.Parse(); err != nil {
		return err
	}
	scanner, err := doctor.NewScanner(args, o.sample)
	if err != nil {
		return err
	}
	scanner.Ignore, scanner.AsksDocker = o.gate.Ignore, true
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
	if err := report.ErrIfAllMissing(); err != nil || !o.gate.Check {
		return err
	}
	return scanner.Check(report, o.gate.FailOn)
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
		return report.WriteText(out, doctor.Style{Color: cli.UseColor(out), Verbose: o.verbose})
	}
}

func (o *doctorOptions) watchScans(cmd *cobra.Command, scanner *doctor.Scanner) error {
	ctx, stop := cli.UntilSignalled(cmd.Context())
	defer stop()
	ticker := time.NewTicker(time.Second) // without a sample, scans would repeat with no pause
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
			if cli.SupportsEscapes(out) {
				start = "\x1b[H\x1b[2J" // clears the screen
			}
			fmt.Fprintf(out, "%s%s\n", start, time.Now().Format(time.DateTime))
		}
		if err := errors.Join(o.print(cmd, report), report.ErrIfAllMissing()); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
	return nil
}
