package main

import (
	_ "embed"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"
)

// A server is one of ./programs, with its flags and the request that it is sent.
type server struct {
	name, work      string
	program, module string
	args            []string
	hasBackend      bool

	path, body string
	header     http.Header
	isGRPC     bool
	// slowness multiplies the time for each load, so that it spans several collections.
	slowness int
}

func (s server) String() string { return s.name }

func (s server) slowed(d time.Duration) time.Duration { return d * time.Duration(max(s.slowness, 1)) }

const (
	caddyModule = "github.com/caddyserver/caddy/v2"
	etcdModule  = "go.etcd.io/etcd/server/v3"
	opaModule   = "github.com/open-policy-agent/opa"
	// Unlike v1, v0 answers with an error if the policy decides nothing.
	opaPath = "/v0/data/admission/decision"
)

//go:embed pod.json
var pod string

var (
	jsonType = http.Header{"Content-Type": {"application/json"}}

	caddy = server{
		name: "caddy", work: "Caddy renders a Markdown page through templates and gzip",
		program: "caddy", module: caddyModule, path: "/", header: http.Header{"Accept-Encoding": {"gzip"}},
	}
	etcd = server{
		name: "etcd", work: "etcd reads 150 keys through its JSON gateway",
		program: "etcd", module: etcdModule, path: "/v3/kv/range", body: jsonRange("/services/", "/services0"),
	}
	opa = server{
		name: "opa", work: "Open Policy Agent checks a pod against an admission policy",
		program: "opa", module: opaModule, path: opaPath, header: jsonType, body: pod,
	}
	proxy = server{
		name: "proxy", work: "Caddy passes it on to a backend outside the container",
		program: "caddy", module: caddyModule, hasBackend: true, path: "/",
	}
	grpc = server{
		name: "grpc", work: "etcd reads 10 keys through gRPC",
		program: "etcd", module: etcdModule, path: "/etcdserverpb.KV/Range", isGRPC: true,
		body: protobufRange("/services/orders/000", "/services/orders/010"),
	}
	largeHeap = server{
		name: "large-heap", work: "As opa, while it holds several hundred MiB of data",
		program: "opa", module: opaModule, args: []string{"-pods", "250000"}, path: opaPath, header: jsonType, body: pod, slowness: 2,
	}
	hash        = server{name: "hash", work: "A small server of our own hashes 1 MiB", program: "hash", path: "/"}
	unevenHash  = server{name: "uneven", work: "As hash, but 1 request in 20 is twenty times as long as the others", program: "hash", args: []string{"-uneven"}, path: "/"}
	crowdedHash = server{name: "crowded", work: "As hash, beside a process that is always busy", program: "hash", args: []string{"-neighbour"}, path: "/"}

	servers = []server{caddy, etcd, opa, proxy, grpc, largeHeap, hash, unevenHash, crowdedHash}
)

func jsonRange(from, to string) string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`{"key": %q, "range_end": %q}`, encode([]byte(from)), encode([]byte(to)))
}

// protobufRange returns the same request as fields 1 and 2, for keys under 128 bytes.
func protobufRange(from, to string) string {
	return fmt.Sprintf("\x0a%c%s\x12%c%s", len(from), from, len(to), to)
}
