// Command caddy is Caddy, rendering a Markdown page through its templates and gzip, or as
// a reverse proxy. It bypasses Caddy's command, which calls automaxprocs and automemlimit.
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/encode/gzip"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/templates"

	"github.com/fitprocs/fitprocs/cmd/bench/programs/internal/candidate"
)

const config = `{
  "admin": {"disabled": true, "config": {"persist": false}},
  "logging": {"logs": {"default": {"level": "ERROR"}}},
  "apps": {
    "tls": {"disable_storage_check": true, "disable_storage_clean": true},
    "http": {"servers": {"page": {
      "listen": [%q],
      "automatic_https": {"disable": true},
      "routes": [{"handle": [%s]}]
    }}}
  }
}`

// The page is held in a variable, so that no request reads a file.
const pageHandlers = `
  {"handler": "vars", "page": %s},
  {"handler": "encode", "encodings": {"gzip": {}}},
  {"handler": "templates"},
  {
    "handler": "static_response",
    "headers": {"Content-Type": ["text/html; charset=utf-8"]},
    "body": "<!doctype html><title>{{.Host}}</title><main>{{placeholder \"http.vars.page\" | markdown}}</main>"
  }`

// With the default of 32 idle connections, a backlog would have it open one for each request.
const proxyHandlers = `{
  "handler": "reverse_proxy", "upstreams": [{"dial": %q}],
  "transport": {"protocol": "http", "keep_alive": {"max_idle_conns_per_host": 256}}
}`

var backend = flag.String("backend", "", "address to pass requests on to, in place of rendering the page")

//go:embed page.md
var page string

func main() { candidate.Main(start) }

func start(addr, _ string) error {
	quoted, err := json.Marshal(strings.Repeat(page, 2))
	if err != nil {
		return err
	}
	handlers := fmt.Sprintf(pageHandlers, quoted)
	if *backend != "" {
		handlers = fmt.Sprintf(proxyHandlers, *backend)
	}
	return caddy.Load(fmt.Appendf(nil, config, addr, handlers), true)
}
