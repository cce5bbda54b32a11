//go:build linux && heapbudget

package main

import _ "github.com/fitprocs/fitprocs/heapbudget"
