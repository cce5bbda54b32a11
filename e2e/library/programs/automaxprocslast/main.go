//go:build linux

// Automaxprocslast is a probe in which automaxprocs acts after the blank import.
package main

import (
	"log"

	"go.uber.org/automaxprocs/maxprocs"

	_ "github.com/fitprocs/fitprocs/auto"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
)

func main() { probe.Main() }

// Go orders packages by their paths and imports, so only this is sure to run last.
func init() {
	if _, err := maxprocs.Set(maxprocs.Logger(log.Printf)); err != nil {
		log.Fatal(err)
	}
}
