package workload

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// server holds the settings that every HTTP workload shares.
type server struct {
	addr     *string
	duration *time.Duration
}

func serverFlags(fs *pflag.FlagSet) server {
	return server{
		addr:     fs.String("addr", "127.0.0.1:8080", "host:port to listen on; port 0 takes a free one"),
		duration: durationFlag(fs, "duration", 0, "stop after this long, instead of at Ctrl-C"),
	}
}

// run serves handler until ctx is done or the duration has passed.
func (s server) run(ctx context.Context, stdout io.Writer, handler http.Handler) error {
	listener, err := net.Listen("tcp", *s.addr)
	if err != nil {
		return fmt.Errorf("cannot serve: %w; choose a free host:port with --addr", err)
	}
	if *s.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, *s.duration)
		defer cancel()
	}
	fmt.Fprintf(stdout, "listening on http://%s/\n", listener.Addr())
	return serve(ctx, listener, handler)
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	return cli.Serve(ctx, &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10}, listener)
}
