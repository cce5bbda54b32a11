// Package bench holds what the benchmarks share: running sweeps that can be
// resumed, and setting out their ratios in Markdown.
package bench

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/load"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweep"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweepdir"
)

// Main runs a benchmark's command, whose context ends on an interrupt, and exits.
func Main(root *cobra.Command) {
	ctx, stop := cli.UntilSignalled(context.Background())
	root.SetContext(ctx)
	status := cli.Run(root, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// Sweep sweeps into dir with a kind of runner, going on from any runs that are
// there. `fitprocs report` makes that directory's own reports.
func Sweep(ctx context.Context, dir, runner string, spec sweep.Spec) (*results.Results, error) {
	command := func(int64) []string { return os.Args }
	return sweepdir.Job{Spec: spec, Command: command, Runner: runner, Pin: true, Out: dir, Resume: true, RunsOnly: true}.Run(ctx, io.Discard, os.Stderr)
}

// Request returns a load of one request: a GET or, with a body, a POST.
func Request(addr, path string, header http.Header, body string) []load.Weighted {
	t := load.Target{URL: &url.URL{Scheme: "http", Host: addr, Path: path}, Method: http.MethodGet, Header: header, Body: []byte(body)}
	if body != "" {
		t.Method = http.MethodPost
	}
	return []load.Weighted{{Target: t, Weight: 1}}
}
