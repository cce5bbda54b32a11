package main

import (
	_ "embed"
	"encoding/base64"
	"fmt"
	"net/http"
)

// addr is fixed, since a resumed sweep must have the same command.
const addr = "127.0.0.1:18432"

// A server is one of ./programs, with the request that it is sent.
type server struct {
	name, module, work string
	path, body         string
	header             http.Header
}

func (s server) String() string { return s.name }

//go:embed pod.json
var pod string

var servers = []server{
	{
		name: "caddy", module: "github.com/caddyserver/caddy/v2", work: "renders a Markdown page through templates and gzip",
		path: "/", header: http.Header{"Accept-Encoding": {"gzip"}},
	},
	{
		name: "etcd", module: "go.etcd.io/etcd/server/v3", work: "reads a range of keys through its JSON gateway",
		path: "/v3/kv/range", body: rangeRequest("/services/", "/services0"),
	},
	{
		// Unlike v1, v0 answers with an error if the policy decides nothing.
		name: "opa", module: "github.com/open-policy-agent/opa", work: "checks a pod against an admission policy",
		path: "/v0/data/admission/decision", header: http.Header{"Content-Type": {"application/json"}}, body: pod,
	},
}

func rangeRequest(from, to string) string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`{"key": %q, "range_end": %q}`, encode([]byte(from)), encode([]byte(to)))
}
