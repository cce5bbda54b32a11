//go:build adaptive

package main

import "github.com/fitprocs/fitprocs"

func init() {
	if _, err := fitprocs.Start(fitprocs.Config{Mode: fitprocs.ModeAdaptive}); err != nil {
		panic(err)
	}
}
