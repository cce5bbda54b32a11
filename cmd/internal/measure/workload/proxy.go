package workload

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

func proxyFlags(fs *pflag.FlagSet) Program {
	s := serverFlags(fs)
	given := fs.StringArray("backend", nil, "`URL` of a backend; repeat it for several, which are taken in turn")
	return func(ctx context.Context, stdout, stderr io.Writer) error {
		backends, err := parseBackends(*given)
		if err != nil {
			return err
		}
		if len(backends) == 0 {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return fmt.Errorf("cannot start a backend: %w; name one with --backend", err)
			}
			defer listener.Close()
			go func() { _ = serve(ctx, listener, &hasher{}) }() // a failure shows as 502s
			backends = append(backends, &url.URL{Scheme: "http", Host: listener.Addr().String()})
			cli.Warnf(stderr, "with no --backend, the backend runs in this process and shares its CPU limit; 'fitprocs sweep --workload proxy' keeps it outside")
		}
		return s.run(ctx, stdout, newBalancer(backends))
	}
}

func parseBackends(given []string) ([]*url.URL, error) {
	var backends []*url.URL
	for i, text := range given {
		u, err := url.Parse(text)
		if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			// The text is left out, since it may hold a password.
			return nil, cli.Usagef("--backend number %d is not an HTTP URL; give one such as http://127.0.0.1:9000", i+1)
		}
		backends = append(backends, u)
	}
	return backends, nil
}

func newBalancer(backends []*url.URL) http.Handler {
	var turn atomic.Uint64
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(backends[turn.Add(1)%uint64(len(backends))])
		},
		// With the default of two idle connections, this would measure connect(2).
		Transport:  &http.Transport{MaxIdleConnsPerHost: 4096, DisableCompression: true},
		BufferPool: &buffers{},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
}

// buffers spares each request the 32 KiB that ReverseProxy would allocate.
type buffers struct{ pool sync.Pool }

type buffer [32 << 10]byte

func (b *buffers) Get() []byte {
	if buf, ok := b.pool.Get().(*buffer); ok {
		return buf[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(buf []byte) { b.pool.Put((*buffer)(buf)) }
