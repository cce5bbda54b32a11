//go:build linux

// Budgeted is a probe with the blank import that has a heap budget.
package main

import (
	_ "github.com/fitprocs/fitprocs/adaptive"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
)

func main() { probe.Main() }
