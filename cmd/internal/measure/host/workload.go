package host

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/workload"
)

// prepareWorkload settles a built-in workload's command and where it listens. It
// returns the URL of its backend, if it has one.
func (h *host) prepareWorkload() (backend *url.URL, err error) {
	builtin := h.spec.Builtin()
	if builtin.Name == "" {
		return nil, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find this program, which holds the workloads: %w", err)
	}
	urls, err := FreeURLs(2)
	if err != nil {
		return nil, err
	}
	var addr string
	if builtin.HTTP {
		h.url = cmp.Or(h.url, urls[0])
		addr = load.Address(h.url)
		if h.spec.Network != "" {
			addr = load.Address(testbed.AtHost(h.url, "")) // the container's own address is not known yet
		}
	}
	if builtin.Backend {
		backend = urls[1]
	}
	h.command = append([]string{self}, builtin.Args(addr, urls[1].Host, h.spec.Duration)...)
	return backend, nil
}

// FreeURLs returns loopback URLs on n different ports that nothing uses.
func FreeURLs(n int) ([]*url.URL, error) {
	var urls []*url.URL
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, fmt.Errorf("cannot find a free port for the workload: %w", err)
		}
		defer l.Close()
		urls = append(urls, &url.URL{Scheme: "http", Host: l.Addr().String(), Path: "/"})
	}
	return urls, nil
}

// startBackend starts the process behind the proxy workload, outside the CPU limit.
func (h *host) startBackend(ctx context.Context, at *url.URL) (err error) {
	if at == nil {
		return nil
	}
	var out process.Tail
	args := append([]string{h.command[0]}, workload.BackendArgs(at.Host)...)
	if h.backend, err = (process.Tool{Args: args, Stderr: &out}).Start(ctx); err != nil {
		return err
	}
	if err := load.AwaitReady(ctx, load.Target{URL: at, Method: http.MethodGet}, time.Minute); err != nil {
		return out.Explain(fmt.Errorf("the workload's backend did not start: %w", err))
	}
	return nil
}
