// Command opa is Open Policy Agent's server, with a policy that admits or
// refuses pods. It bypasses OPA's command, so that only the candidate tunes it.
package main

import (
	"context"
	_ "embed"
	"log"
	"os"
	"path/filepath"

	"github.com/open-policy-agent/opa/v1/runtime"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/benchmarks/servers/programs/internal/candidate"
)

//go:embed admission.rego
var policy []byte

func main() { candidate.Main(start) }

func start(addr, dir string) error {
	path := filepath.Join(dir, "admission.rego")
	if err := os.WriteFile(path, policy, 0o644); err != nil {
		return err
	}
	params := runtime.NewParams()
	params.Addrs, params.Paths = &[]string{addr}, []string{path}
	params.Logging.Level, params.EnableVersionCheck = "error", false
	agent, err := runtime.NewRuntime(context.Background(), params)
	if err != nil {
		return err
	}
	// Serve takes SIGTERM for itself, and returns on it.
	go func() { log.Fatal("the server stopped: ", agent.Serve(context.Background())) }()
	return nil
}
