package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type protocol struct{ http2, tls bool }

var protocols = map[string]protocol{"HTTP1": {}, "HTTP1-TLS": {tls: true}, "HTTP2": {http2: true}, "HTTP2-TLS": {true, true}}

type connKey struct{}

// serve starts a server that speaks only this protocol.
func (p protocol) serve(t *testing.T, handler http.HandlerFunc) (*httptest.Server, Target) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.Protocols, server.Config.ErrorLog = p.http2, new(http.Protocols), log.New(io.Discard, "", 0)
	server.Config.Protocols.SetHTTP1(!p.http2)
	server.Config.Protocols.SetHTTP2(p.http2)
	server.Config.Protocols.SetUnencryptedHTTP2(p.http2)
	server.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	if p.tls {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	target := targetOf(t, server.URL)
	target.HTTP2, target.Insecure, target.Timeout = p.http2, true, time.Hour
	return server, target
}

// cut closes a request's connection with no warning.
func cut(r *http.Request) {
	c := r.Context().Value(connKey{}).(net.Conn)
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	c.Close()
}

// A faultyServer drops, stalls and closes at random, and counts what it does.
type faultyServer struct {
	mu                              sync.Mutex
	random                          *rand.Rand
	read, answered, dropped, closes atomic.Int64
}

func (s *faultyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	s.read.Add(1)
	s.mu.Lock()
	fault := s.random.IntN(500)
	s.mu.Unlock()
	switch {
	case fault < 4:
		s.dropped.Add(1)
		if fault < 2 {
			cut(r)
		}
		panic(http.ErrAbortHandler)
	case fault == 4:
		time.Sleep(20 * time.Millisecond)
	case fault == 5:
		w.Header().Set("Connection", "close") // in HTTP/2, a GOAWAY
		s.closes.Add(int64(r.ProtoMajor - 1))
	case fault == 6 && r.ProtoMajor == 1:
		w.Header().Set("Content-Length", "0")
		_ = http.NewResponseController(w).Flush()
		s.closes.Add(1)
		s.answered.Add(1)
		cut(r)
		panic(http.ErrAbortHandler) // or the next request may be answered from TLS's buffer, to nobody
	}
	s.answered.Add(1)
}

func TestCountsAgreeWithTheServers(t *testing.T) {
	requests := int64(5000)
	if os.Getenv("SLOW_TESTS") != "" {
		requests = 100_000
	}
	for name, p := range protocols {
		t.Run(name, func(t *testing.T) {
			s := &faultyServer{random: rand.New(rand.NewPCG(1, 1))}
			server, get := p.serve(t, s.ServeHTTP)
			post := get
			get.Weight, post.Weight, post.Method, post.Body = 1, 1, http.MethodPost, []byte("an order")
			run := apply(t, generator(t, Job{Targets: []Target{get, post}, Spec: atRate(float64(requests), 16)}), time.Second)
			server.Close()
			// A request that the server never read must have crossed a close on the wire.
			crossed := *run.Requests - s.read.Load()
			t.Logf("the server read %d, answered %d, dropped %d and closed %d connections; %d crossed a close",
				s.read.Load(), s.answered.Load(), s.dropped.Load(), s.closes.Load(), crossed)
			if *run.Requests != requests || *run.Requests-*run.Errors != s.answered.Load() || *run.Errors != s.dropped.Load()+crossed ||
				crossed < 0 || crossed > s.closes.Load() || s.dropped.Load() == 0 {
				t.Errorf("the run has %d requests and %d errors", *run.Requests, *run.Errors)
			}
		})
	}
}

func TestEachRequestHasItsOwnFigures(t *testing.T) {
	t.Parallel()
	const slow = 20 * time.Millisecond
	for name, p := range protocols {
		_, cheap := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); r.ProtoMajor == 2 != p.http2 || r.Method == http.MethodPut && len(body) != 2*maxJoinedBody {
				t.Errorf("%s: got %d bytes in %s", name, len(body), r.Proto)
			}
			switch r.Method {
			case http.MethodPut:
				time.Sleep(slow)
			case http.MethodDelete:
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		cheap.Weight = 1
		costly, refused := cheap, cheap
		costly.Method, costly.Body, refused.Method = http.MethodPut, make([]byte, 2*maxJoinedBody), http.MethodDelete
		each := apply(t, generator(t, Job{Targets: []Target{cheap, costly, refused}, Spec: atRate(300, 8)}), 100*time.Millisecond).ByRequest
		if len(each) != 3 || each[0].Requests+each[1].Requests+each[2].Requests != 30 || each[0].Errors+each[1].Errors != 0 ||
			*each[1].P50Ms < float64(slow.Milliseconds()) || each[2].Errors != each[2].Requests || each[2].FirstError != "status 401" || each[2].P50Ms != nil {
			t.Errorf("%s: %+v", name, each)
		}
	}
}

func TestAServerWithoutHTTP2IsCalledThat(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"HTTP1", "HTTP1-TLS"} {
		_, target := protocols[name].serve(t, http.NotFound)
		target.HTTP2 = true
		if err := cmp.Or(AwaitReady(t.Context(), target, time.Second), io.EOF); !strings.Contains(err.Error(), "HTTP/2") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
