package main

import (
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/serve"
)

func serveCommand() *cobra.Command {
	var (
		listen, reportListen string
		sample               time.Duration
		exporter             serve.Exporter
	)
	cmd := &cobra.Command{
		Use:   "serve [PID...]",
		Short: "Run doctor continuously, and export its findings as Prometheus metrics",
		Long: `Serve repeats the scan of "fitprocs doctor" at an interval, and exports the latest
results as Prometheus metrics at /metrics. /healthz answers 200 as long as scans
keep finishing. There is no authentication, so by default only this machine can
connect; --listen changes that.

With --report-listen it also serves the latest scan in full at /report, in the
format of "doctor --json". "kubectl fitprocs doctor" reads it from there.`,
		Example: `  sudo fitprocs serve                  # then: curl 127.0.0.1:9753/metrics
  sudo fitprocs serve --listen :9753   # let Prometheus connect from another machine`,
	}
	flags := cmd.Flags()
	flags.StringVar(&listen, "listen", "127.0.0.1:9753", "the `address` to listen on")
	flags.StringVar(&reportListen, "report-listen", "", "also serve /report on this loopback `address`, such as 127.0.0.1:9754")
	flags.DurationVar(&exporter.Interval, "interval", 30*time.Second, "the time from one scan to the next")
	flags.DurationVar(&sample, "sample", 5*time.Second, "how long each scan watches CPU use and throttling, at most the interval")
	flags.IntVar(&exporter.MaxGroups, "max-groups", 500, "export metrics for at most this many groups, worst first; a group is one program in one container or service")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if exporter.Interval < 100*time.Millisecond {
			return cli.Usagef("--interval %v would scan without pause; use 100ms or more", exporter.Interval)
		}
		if exporter.MaxGroups < 1 {
			return cli.Usagef("--max-groups %d would export nothing; use 1 or more", exporter.MaxGroups)
		}
		if _, _, err := net.SplitHostPort(listen); err != nil {
			return cli.Usagef("--listen %q is not HOST:PORT; use 127.0.0.1:9753, or :9753 for every interface", listen)
		}
		if reportListen != "" && !serve.IsLoopback(reportListen) {
			return cli.Usagef("--report-listen %q is not a loopback address and port; reports hold details of processes and need no password, so use a local address such as 127.0.0.1:9754", reportListen)
		}
		scanner, err := doctor.NewScanner(args, min(sample, exporter.Interval))
		if err != nil {
			return err
		}
		ctx, stop := cli.UntilSignalled(cmd.Context())
		defer stop()
		listener, err := net.Listen("tcp", listen)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		defer listener.Close()
		fmt.Fprintf(cmd.ErrOrStderr(), "fitprocs: serving http://%s/metrics\n", listener.Addr())
		var reports net.Listener
		if reportListen != "" {
			if reports, err = net.Listen("tcp", reportListen); err != nil {
				return fmt.Errorf("%w; choose another address with --report-listen", err)
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "fitprocs: serving http://%s/report\n", reports.Addr())
		}
		exporter.Scan = scanner.Scan
		if len(args) > 0 {
			exporter.Scan = scanner.ScanAndWarn
		}
		exporter.Warn = func(problem string) { cli.Warnf(cmd.ErrOrStderr(), "%s", problem) }
		return exporter.Serve(ctx, listener, reports)
	}
	return cmd
}
