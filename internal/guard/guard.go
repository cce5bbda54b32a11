// Package guard keeps a bug in this library from crashing the program that imports it.
// Every way into the library goes through it: a call, an import, a timer or a finalizer.
package guard

import "fmt"

// Run calls f, and returns a panic in it as an error.
func Run(f func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("an internal error in fitprocs; please report this bug: %v", cause)
		}
	}()
	f()
	return nil
}
