package agent

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// Client calls one agent, by posting a body to a path and returning that of the answer.
type Client func(ctx context.Context, path string, body []byte) ([]byte, error)

// Ping renews the agent's lease, and returns the CPU time that it has used.
func (c Client) Ping(ctx context.Context) (time.Duration, error) {
	return pingCall.send(ctx, c, none{}, 0)
}

// Describe describes the agent's node.
func (c Client) Describe(ctx context.Context) (results.Machine, error) {
	return describeCall.send(ctx, c, none{}, 0)
}

// Counters reads those of the container that the agent is beside.
func (c Client) Counters(ctx context.Context) (testbed.Counters, error) {
	return countersCall.send(ctx, c, none{}, 0)
}

// Live reads the settings of that container's program.
func (c Client) Live(ctx context.Context) (*results.Live, error) {
	return liveCall.send(ctx, c, none{}, 0)
}

// AwaitReady is [load.AwaitReady] from the agent's pod.
func (c Client) AwaitReady(ctx context.Context, t load.Target, timeout time.Duration) error {
	_, err := readyCall.send(ctx, c, probe{t.WithoutUser(), timeout}, timeout+t.Timeout)
	return err
}

var lastDriver atomic.Int64

// Driver returns the built-in generator in the agent's pod.
func (c Client) Driver(job load.Job) load.Driver {
	job.Targets = slices.Clone(job.Targets)
	for i, t := range job.Targets {
		job.Targets[i] = t.WithoutUser()
	}
	return &driver{client: c, timeout: job.Targets[0].Timeout, next: turn{Driver: int(lastDriver.Add(1)), Job: &job}}
}

type driver struct {
	client  Client
	timeout time.Duration // of a request
	next    turn
	run     results.Run
}

func (d *driver) Reset() { d.next.Reset = true }

func (d *driver) Apply(ctx context.Context, length time.Duration) (time.Duration, error) {
	d.next.Length = length
	figures, err := loadCall.send(ctx, d.client, d.next, length+d.timeout)
	d.next.Job, d.next.Reset, d.run = nil, false, figures.Run
	return figures.Loaded, err
}

func (d *driver) Report(run *results.Run) { *run = d.run }

// Close waits only briefly, because after an interrupt the agent may still be busy,
// and its pod is about to be removed anyway.
func (d *driver) Close() {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, _ = closeCall.send(ctx, d.client, d.next.Driver, 0)
}
