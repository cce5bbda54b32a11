//go:build linux

// Allimports is a probe with all the blank imports that start a tuner.
package main

import (
	_ "github.com/fitprocs/fitprocs/adaptive"
	_ "github.com/fitprocs/fitprocs/auto"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
	_ "github.com/fitprocs/fitprocs/ecs/auto"
	_ "github.com/fitprocs/fitprocs/heapbudget"
)

func main() { probe.Main() }
