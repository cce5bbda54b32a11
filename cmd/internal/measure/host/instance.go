package host

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// How long after a program's end its exit may be reported.
const reportLag, containerReportLag = 50 * time.Millisecond, time.Second

// An instance is one start of a program on this host.
type instance struct {
	host           *host
	launch         testbed.Launch
	id             string
	stdout, stderr *process.Lines
	done           chan struct{}
	proxied        bool

	launched                   time.Time
	generatorBase, machineBase time.Duration

	// The runner fills in the rest, and closes done.
	Meter
	exit    testbed.Exit // valid once done is closed
	address string       // on a network of its own, or "" on the host's
	stop    func() error
}

func (i *instance) Done() <-chan struct{} { return i.done }

func (i *instance) ProgramID() string { return i.id }

func (i *instance) Endpoint(u *url.URL) *url.URL {
	return endpoint(cmp.Or(u, i.host.url), i.address)
}

func (i *instance) AwaitReady(ctx context.Context, t load.Target, timeout time.Duration) error {
	if err := load.AwaitReady(ctx, t, timeout); err != nil {
		return testbed.Failure{Err: err}
	}
	if i.host.inDocker() { // what runs in a container cannot leave it
		return nil
	}
	i.proxied = i.host.url != nil && checkListener(i.PIDs(), i.host.url) != nil
	return checkListener(i.PIDs(), t.URL)
}

func (i *instance) Generate(_ context.Context, job load.Job) (load.Driver, error) {
	return load.NewDriver(job)
}

func (i *instance) Usage(context.Context) (testbed.Usage, error) {
	u := testbed.Usage{Program: i.Read(), At: time.Since(i.launched), Proxied: i.proxied}
	server := i.host.readyURL != nil
	if server {
		u.Generator = new(OwnCPU() - i.generatorBase)
	}
	// A batch program is measured from its start, so under Docker the machine's CPU
	// time would include the engine's work to start the container.
	if now := i.host.machineCPU(); now > 0 && (server || !i.host.inDocker()) {
		u.Machine = new(now - i.machineBase)
	}
	return u, nil
}

func (i *instance) Live(ctx context.Context) (*results.Live, error) {
	pids := i.PIDs()
	if i.host.readyURL == nil {
		if err := checkNoContainerEngine(pids); err != nil {
			return nil, err
		}
	}
	return ReadLive(ctx, &i.host.scanner, pids)
}

func (i *instance) Exit() *testbed.Exit {
	lag := reportLag
	if i.host.inDocker() {
		lag = containerReportLag
	}
	select {
	case <-i.Done():
		return &i.exit
	case <-time.After(lag):
		return nil
	}
}

func (i *instance) Stop() error {
	err := i.stop()
	i.stdout.Flush()
	i.stderr.Flush()
	if err != nil {
		return fmt.Errorf("cannot clean up after the program: %w; the next sweep will try again", err)
	}
	return nil
}

// PIDs lists the processes of an instance that this package started.
func PIDs(started testbed.Instance) []int { return started.(*instance).PIDs() }
