// Command kubectl-fitprocs is a kubectl plugin that finds the Go workloads of a
// cluster that do not fit their limits, and measures what they need. It is a separate
// program because the Kubernetes client is large, and fitprocs is copied into images.
package main

import (
	"os"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // the kubeconfig providers that kubectl has

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

func main() {
	os.Exit(cli.Run(newRoot(), os.Args[1:], os.Stdout, os.Stderr))
}
