//go:build linux

// Auto is a probe that imports fitprocs/auto.
package main

import (
	_ "github.com/fitprocs/fitprocs/auto"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
)

func main() { probe.Main() }
