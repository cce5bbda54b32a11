// Command kubectl-fitprocs is a kubectl plugin that finds the Go workloads of a
// cluster that do not fit their limits, and measures what they need. It is a program
// of its own so that fitprocs, which starts other programs, links no Kubernetes client.
package main

import (
	"os"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // the kubeconfig providers that kubectl has

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
)

func main() {
	os.Exit(cli.Run(newRoot(), os.Args[1:], os.Stdout, os.Stderr))
}
