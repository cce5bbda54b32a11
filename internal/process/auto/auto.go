// Package auto is the early half of the blank import fitprocs/auto.
package auto

import "github.com/fitprocs/fitprocs/internal/process"

func init() { process.Import(func(*process.Shared) {}) }
