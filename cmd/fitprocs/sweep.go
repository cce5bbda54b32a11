package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/flags"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/host"
)

func sweepCommand() *cobra.Command {
	return withSweepFlags(flags.Sweep, &cobra.Command{
		Use:   "sweep [flags] [-- PROGRAM [ARG...]]",
		Short: "Find the best GOMAXPROCS, or other setting, by measuring under a CPU limit",
		Long: `Find the best GOMAXPROCS, or other setting, by measuring under a CPU limit.

A candidate is one setting to test, such as GOMAXPROCS=2. A run starts the
program with one candidate and measures it. A round is one run of each candidate,
in random order.

With --url, the program is a server, and is sent requests: at full load (each
connection sends a request as soon as it has its last answer), or at a fixed
--rate. Without --url, the program is timed until it exits.

Every run is saved in --out, with reports in CSV, benchstat, Markdown and HTML.
To set a CPU limit, the command needs root, systemd or Docker.`,
		Example: `  # Try it on a built-in server.
  fitprocs sweep --cpus 1 --procs 1,2,4 --duration 1s --workload hash

  # Compare values of GOMAXPROCS for your own server.
  fitprocs sweep --cpus 1 --procs 1,2,4,default --url http://127.0.0.1:8080/ -- ./server

  # Find the GOGC that takes the least CPU time at 200 requests a second.
  fitprocs sweep --cpus 1 --vary GOGC=100,200,400 --goal cpu --rate 200 --workload json

  # See what each import would gain, in a build that has one of them.
  fitprocs sweep --adopt --cpus 1 --memory 512Mi --rate 200 --url http://127.0.0.1:8080/ -- ./server

  # Compare two builds.
  fitprocs sweep --cpus 1 --program old=./server-v1 --program new=./server-v2 --url http://127.0.0.1:8080/

  # Judge a batch program by a number that it prints.
  fitprocs sweep --cpus 2 --metric 'rows/s: ([0-9.]+)' --better higher -- ./import data.csv`,
	})
}

func sizeCommand() *cobra.Command {
	return withSweepFlags(flags.Size, &cobra.Command{
		Use:   "size --cpus LIMITS --slo OBJECTIVE [--rate RATE --url URL] [flags] [-- PROGRAM [ARG...]]",
		Short: "Find the CPU and memory that a service or a batch job needs",
		Long: `Find the CPU and memory that a service or a batch job needs.

The objective is a latency target: --slo p99=50ms means that 99% of requests are
answered within 50 ms. A CPU limit holds if the service meets that target under it.

The command starts the service under the limits in --cpus, and sends it requests
at --rate. It names the smallest limit that holds and the best GOMAXPROCS there,
and the rate at which that limit stops holding. It then watches memory until that
stops rising, chooses a memory limit, and tests it. Last, it prints the settings
for Kubernetes and Docker.

Without --url, the program is a batch job, and --slo time=5m is its deadline.

Every run is saved in --out. To set the limits, the command needs root, systemd
or Docker.`,
		Example: `  # Try it on a built-in server.
  fitprocs size --cpus 250m,500m,1 --rate 200 --arrivals poisson --slo p99=100ms --workload json

  # Size your own server.
  fitprocs size --cpus 0.5,1,2 --rate 500 --slo p99=50ms --url http://127.0.0.1:8080/ -- ./server

  # Size a batch job that must end within 5 minutes.
  fitprocs size --cpus 0.5,1,2 --slo time=5m -- ./import data.csv`,
	})
}

// withSweepFlags gives cmd the flags and the action that sweep and size share.
func withSweepFlags(declare func(*pflag.FlagSet, flags.Place) *flags.Parser, cmd *cobra.Command) *cobra.Command {
	parser := declare(cmd.Flags(), flags.OnHost)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := parser.Parse(flags.Subject{Words: []string{"fitprocs", cmd.Name()}, Args: args})
		if err != nil {
			return err
		}
		ctx, stop := cli.UntilSignalled(cmd.Context())
		defer stop()
		return request.Run(ctx, host.Open, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}
