package testbed

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/runner"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/tail"
)

// hostInstance is a program on this host.
type hostInstance struct {
	*runner.Process
	host           *host
	id             string
	stdout, stderr *tail.Lines
	proxied        bool

	started                    time.Time
	generatorBase, machineBase time.Duration
}

func (i *hostInstance) ProgramID() string { return i.id }

func (i *hostInstance) Endpoint(u *url.URL) *url.URL {
	return endpoint(cmp.Or(u, i.host.URL), i.Address())
}

func (i *hostInstance) AwaitReady(ctx context.Context, t load.Target, timeout time.Duration) error {
	if err := load.AwaitReady(ctx, t, timeout); err != nil {
		return Failure{err}
	}
	if i.host.inDocker() { // what runs in a container cannot leave it
		return nil
	}
	i.proxied = i.host.URL != nil && checkListener(i.PIDs(), i.host.URL) != nil
	return checkListener(i.PIDs(), t.URL)
}

func (i *hostInstance) Generate(_ context.Context, job load.Job) (load.Driver, error) {
	return load.NewDriver(job)
}

func (i *hostInstance) Usage(context.Context) (Usage, error) {
	u := Usage{Program: i.Process.Usage(), At: time.Since(i.started), Proxied: i.proxied}
	server := i.host.ReadyURL != nil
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

func (i *hostInstance) Live(ctx context.Context) (*results.Live, error) {
	pids := i.PIDs()
	if i.host.ReadyURL == nil {
		if err := checkNoContainerEngine(pids); err != nil {
			return nil, err
		}
	}
	return ReadLive(ctx, &i.host.scanner, pids)
}

func (i *hostInstance) Exit() *runner.Exit {
	lag := 50 * time.Millisecond
	if i.host.inDocker() {
		lag = time.Second
	}
	select {
	case <-i.Done():
		return new(i.Wait())
	case <-time.After(lag):
		return nil
	}
}

func (i *hostInstance) Stop() error {
	err := i.Process.Stop()
	i.stdout.Flush()
	i.stderr.Flush()
	return err
}
