// Command adaptive compares adaptive mode with fixed values, Go's default and
// the real automaxprocs, under real CPU limits, and prints the table of
// docs/benchmarks-adaptive.md. It needs root or Docker, and a machine that does nothing else.
//
// It has a module of its own so that fitprocs does not depend on automaxprocs.
package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/benchmarks/internal/bench"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/runner"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweep"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweepflags"
)

// "twin" has the same settings as "adaptive", so the difference between the two
// shows how noisy the machine is.
const candidates = "adaptive:FITPROCS_MODE=adaptive,twin:FITPROCS_MODE=adaptive,1,2,24,default,automaxprocs:" + automaxprocsVariable + "=1"

type options struct {
	out, candidates  string
	only             []string
	rounds           int
	duration, warmUp time.Duration
}

func main() {
	var o options
	root := &cobra.Command{
		Use:   "adaptive",
		Short: "Compare adaptive mode with fixed values of GOMAXPROCS; run it again to add rounds",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), cmd.OutOrStdout()) },
	}
	root.Flags().StringVar(&o.out, "out", "results/adaptive", "directory for the sweeps")
	root.Flags().StringVar(&o.candidates, "procs", candidates, "candidates, as for sweep")
	root.Flags().StringSliceVar(&o.only, "only", nil, "run just these loads")
	root.Flags().IntVar(&o.rounds, "rounds", 8, "runs of each candidate")
	root.Flags().DurationVar(&o.duration, "duration", 3*time.Second, "how long a run is measured")
	root.Flags().DurationVar(&o.warmUp, "warmup", 500*time.Millisecond, "how long to send load before measuring")
	root.AddCommand(serveCommand(), spinCommand())
	bench.Main(root)
}

func (o *options) run(ctx context.Context, stdout io.Writer) error {
	blocks, err := o.calibration()
	if err != nil {
		return err
	}
	var rows []row
	for _, l := range loads(blocks) {
		if len(o.only) > 0 && !slices.Contains(o.only, l.name) {
			continue
		}
		fmt.Fprintln(os.Stderr, "load:", l.name)
		saved, err := o.sweep(ctx, l)
		if err != nil {
			return fmt.Errorf("%s: %w", l.name, err)
		}
		rows = append(rows, rowsOf(l, saved)...)
	}
	if len(rows) == 0 {
		return cli.Usagef("--only %v does not name any of this benchmark's loads", o.only)
	}
	return writeTables(stdout, rows)
}

// calibration returns how many blocks make a request, the same for every round
// that goes into one directory.
func (o *options) calibration() (int, error) {
	path := filepath.Join(o.out, "blocks")
	if saved, err := os.ReadFile(path); err == nil {
		return strconv.Atoi(string(saved))
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return 0, err
	}
	blocks := blocksPerRequest()
	return blocks, os.WriteFile(path, []byte(strconv.Itoa(blocks)), 0o644)
}

func (o *options) sweep(ctx context.Context, l load) (*results.Results, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Fixed, since a resumed sweep must have the same command.
	addr := net.JoinHostPort("127.0.0.1", "18431")
	candidates, err := sweepflags.ParseCandidates([]string{o.candidates})
	if err != nil {
		return nil, cli.Usagef("--procs: %w", err)
	}
	return bench.Sweep(ctx, filepath.Join(o.out, l.name), runner.Auto, sweep.Spec{
		Args: slices.Concat([]string{self, "serve"}, l.server, []string{"--addr", addr}), Candidates: candidates, CPUs: l.cpuLimit,
		Loads: l.specs, Requests: bench.Request(addr, "/", nil, ""), Rounds: o.rounds,
		Duration: max(o.duration, l.minDuration), Warmup: o.warmUp + l.extraWarmUp, Alternate: l.turn,
	})
}
