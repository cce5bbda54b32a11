//go:build !man

// Command fitprocs explains a container's limits, finds misfitted Go
// processes, and measures how much CPU a service needs.
package main

import (
	"os"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
)

func main() {
	os.Exit(cli.Run(newRoot(), os.Args[1:], os.Stdout, os.Stderr))
}
