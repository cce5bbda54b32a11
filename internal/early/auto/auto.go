// Package auto is the part of the blank import fitprocs/auto that runs early in
// initialisation. See package early.
package auto

import "github.com/fitprocs/fitprocs/internal/early"

func init() { early.Import(func(*early.Shared) {}) }
