//go:build linux

// Automaxprocsfirst is a probe in which automaxprocs is initialised before the blank import.
package main

import (
	_ "github.com/fitprocs/fitprocs/auto"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
	_ "go.uber.org/automaxprocs"
)

func main() { probe.Main() }
