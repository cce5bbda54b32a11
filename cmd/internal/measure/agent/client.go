package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/runner"
)

// callTimeout is how long a call may take beyond what it asks for.
const callTimeout = time.Minute

// Client calls one agent, by posting a body to it and returning that of the answer.
type Client func(ctx context.Context, body []byte) ([]byte, error)

func (post Client) call(ctx context.Context, c call) (r reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Length+c.Target.Timeout+callTimeout)
	defer cancel()
	body, err := json.Marshal(c)
	if err == nil {
		body, err = post(ctx, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &r)
	}
	if err != nil {
		return r, fmt.Errorf("cannot reach fitprocs in the pod: %w", err)
	}
	return r, r.err()
}

// Ping renews the agent's lease, and returns the CPU time that it has used.
func (post Client) Ping(ctx context.Context) (time.Duration, error) {
	r, err := post.call(ctx, call{Operation: opPing})
	return r.OwnCPU, err
}

// Describe describes the agent's node.
func (post Client) Describe(ctx context.Context) (results.Machine, error) {
	r, err := post.call(ctx, call{Operation: opDescribe})
	return r.Machine, err
}

// Usage reads the counters of the container that the agent is beside.
func (post Client) Usage(ctx context.Context) (runner.Usage, error) {
	r, err := post.call(ctx, call{Operation: opUsage})
	return r.Usage, err
}

// Live reads the settings of that container's program.
func (post Client) Live(ctx context.Context) (*results.Live, error) {
	r, err := post.call(ctx, call{Operation: opLive})
	return r.Live, err
}

// AwaitReady is [load.AwaitReady] from the agent's pod.
func (post Client) AwaitReady(ctx context.Context, t load.Target, timeout time.Duration) error {
	_, err := post.call(ctx, call{Operation: opReady, Target: t.WithoutUser(), Length: timeout})
	return err
}

var lastDriver atomic.Int64

// Driver returns the built-in generator in the agent's pod.
func (post Client) Driver(job load.Job) load.Driver {
	job.Target, job.Mix = job.Target.WithoutUser(), slices.Clone(job.Mix)
	for i := range job.Mix {
		job.Mix[i].Target = job.Mix[i].WithoutUser()
	}
	return &driver{client: post, next: call{Operation: opLoad, Driver: int(lastDriver.Add(1)), Job: &job, Target: load.Target{Timeout: job.Target.Timeout}}}
}

type driver struct {
	client Client
	next   call
	run    results.Run
}

func (d *driver) Reset() { d.next.Reset = true }

func (d *driver) Apply(ctx context.Context, length time.Duration) (time.Duration, error) {
	d.next.Length = length
	r, err := d.client.call(ctx, d.next)
	d.next.Job, d.next.Reset, d.run = nil, false, r.Run
	return r.Loaded, err
}

func (d *driver) Report(run *results.Run) { *run = d.run }

// Close waits only briefly, because after an interrupt the agent may still be busy,
// and its pod is about to be removed anyway.
func (d *driver) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, _ = d.client.call(ctx, call{Operation: opClose, Driver: d.next.Driver})
}
