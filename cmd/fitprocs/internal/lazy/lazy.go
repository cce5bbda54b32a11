// Package lazy puts off work that a package variable would otherwise do at
// every start of the command, fitprocs exec included.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is [regexp.MustCompile] at the first use.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
