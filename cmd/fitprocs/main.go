// Command fitprocs shows a container's limits, finds Go processes whose settings do
// not fit theirs, and measures how much CPU a service needs.
package main

import (
	"os"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

func main() {
	os.Exit(cli.Run(newRoot(), os.Args[1:], os.Stdout, os.Stderr))
}
