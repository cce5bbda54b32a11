//go:build linux

// Automaxprocs is a probe that imports go.uber.org/automaxprocs.
package main

import (
	"github.com/fitprocs/fitprocs/e2e/library/probe"
	_ "go.uber.org/automaxprocs"
)

func main() { probe.Main() }
