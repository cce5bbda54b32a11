//go:build linux

// Adaptive is a probe that imports fitprocs/adaptive, and so has a heap budget.
package main

import (
	_ "github.com/fitprocs/fitprocs/adaptive"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
)

func main() { probe.Main() }
