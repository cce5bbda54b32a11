// Package auto is the part of the blank import fitprocs/auto that runs early in
// initialisation. See package process.
package auto

import "github.com/fitprocs/fitprocs/internal/process"

func init() { process.Import(func(*process.Shared) {}) }
