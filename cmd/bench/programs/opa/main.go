// Command opa is Open Policy Agent's server, with a policy that admits or
// refuses pods. It bypasses OPA's command, so that only the candidate tunes it.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/open-policy-agent/opa/v1/runtime"
	"github.com/open-policy-agent/opa/v1/storage"

	"github.com/fitprocs/fitprocs/cmd/bench/programs/internal/candidate"
)

//go:embed admission.rego
var policy []byte

var pods = flag.Int("pods", 0, "how many pods to hold as data, as a copy of a cluster's state does")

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
	if err := storage.WriteOne(context.Background(), agent.Store, storage.AddOp, storage.Path{"pods"}, inventory()); err != nil {
		return err
	}
	// Serve takes SIGTERM for itself, and returns on it.
	go func() { log.Fatal("the server stopped: ", agent.Serve(context.Background())) }()
	return nil
}

func inventory() map[string]any {
	all := make(map[string]any, *pods)
	for i := range *pods {
		name := fmt.Sprintf("orders-%07d", i)
		all[name] = map[string]any{
			"name": name, "node": fmt.Sprintf("node-%04d", i%1000),
			"labels":     map[string]any{"app": "orders", "version": fmt.Sprint("v", i%50)},
			"containers": []any{map[string]any{"name": "app", "image": fmt.Sprint("registry.example/orders:v1.2.", i%50)}},
		}
	}
	return all
}
