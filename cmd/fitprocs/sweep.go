package main

import (
	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweepflags"
)

func sweepCommand() *cobra.Command {
	return measuring(sweepflags.Command{}, &cobra.Command{
		Use:   "sweep [flags] [-- PROGRAM [ARG...]]",
		Short: "Measure the best GOMAXPROCS, or other setting, under a real quota",
		Long: `Measure the best GOMAXPROCS, or other setting, under a real quota.

The program is started afresh for each candidate, in shuffled rounds. With --url
it is a server, and is put under load; without, it is timed to its end. Every
run is saved in --out, beside a CSV, benchstat and Markdown file and a web page.`,
		Example: `  fitprocs sweep --cpus 1 --procs 1,2,4,default --url http://127.0.0.1:8080/ -- ./server
  fitprocs sweep --cpus 1 --vary GOGC=100,200,400 --goal cpu --rate 200 --workload json
  fitprocs sweep --cpus 1 --program old=./server-v1 --program new=./server-v2 --url http://127.0.0.1:8080/
  fitprocs sweep --cpus 2 --metric 'rows/s: ([0-9.]+)' --better higher -- ./import data.csv`,
	})
}

func sizeCommand() *cobra.Command {
	return measuring(sweepflags.Command{Size: true}, &cobra.Command{
		Use:   "size --cpus LIMITS --rate RATE --slo OBJECTIVE [flags] [-- PROGRAM [ARG...]]",
		Short: "Find the smallest CPU limit that holds a latency objective",
		Long: `Find the smallest CPU limit that holds a latency objective.

The service is started under real limits and sent requests at --rate. size names
the smallest of --cpus that keeps to --slo, and the best GOMAXPROCS there. It also
reports the rate at which that limit stops holding and the memory that the service
needed, and prints the settings to paste. Every run is saved in --out.`,
		Example: `  fitprocs size --cpus 0.5,1,2 --rate 500 --slo p99=50ms --url http://127.0.0.1:8080/ -- ./server
  fitprocs size --cpus 250m,500m,1 --rate 200 --arrivals poisson --slo p99=100ms --workload json`,
	})
}

// measuring gives cmd the flags and the action that sweep and size share.
func measuring(kind sweepflags.Command, cmd *cobra.Command) *cobra.Command {
	options := sweepflags.Declare(cmd.Flags(), kind)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := options.Parse(sweepflags.Subject{Words: []string{"fitprocs", cmd.Name()}, Args: args})
		if err != nil {
			return err
		}
		ctx, stop := cli.UntilSignalled(cmd.Context())
		defer stop()
		return request.Run(ctx, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}
