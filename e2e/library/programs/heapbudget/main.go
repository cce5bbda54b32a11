//go:build linux

// Heapbudget is a probe that imports fitprocs/heapbudget, and so has a heap budget.
package main

import (
	"github.com/fitprocs/fitprocs/e2e/library/probe"
	_ "github.com/fitprocs/fitprocs/heapbudget"
)

func main() { probe.Main() }
