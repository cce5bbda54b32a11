package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
)

// The tests of whole scans also check the findings. Package doctor imports this one,
// so they are in package inspect_test, and need these hooks.

func (s *Scanner) SetRoot(root string)        { s.root = root }
func (s *Scanner) SetTimeout(d time.Duration) { s.timeout = d }

// Sampling returns a scanner that calls during instead of sleeping through its sample.
func Sampling(during func()) *Scanner {
	return &Scanner{Sample: time.Second, wait: func(context.Context, time.Duration) error {
		during()
		return nil
	}}
}

// Cached lists the executables that s remembers.
func (s *Scanner) Cached() (all []*gobinary.Binary) {
	for _, generation := range []map[fileStamp][]cachedBinary{s.binaries.current, s.binaries.last} {
		for _, files := range generation {
			for _, file := range files {
				if !slices.Contains(all, file.binary) {
					all = append(all, file.binary)
				}
			}
		}
	}
	return all
}
