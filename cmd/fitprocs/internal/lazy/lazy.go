// Package lazy delays work until its result is needed. Package variables are
// initialised at every start of the command, which would slow down fitprocs exec.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is [regexp.MustCompile] at the first use.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
