// Package fitprocs fits a Go program to its container. It sets GOMAXPROCS and
// GOMEMLIMIT from the limits that really bind the process, and keeps them right
// as those change.
//
// Most programs need only the blank import:
//
//	import _ "github.com/fitprocs/fitprocs/auto"
//
// Package adaptive is the blank import that also moves GOMAXPROCS with the load
// and lets the heap use spare memory.
//
// Call [Start] instead to choose settings in code, or to hear of changes. Every
// setting has a FITPROCS_ variable that overrides it; see [Config]. [Detect]
// reads the limits and changes nothing.
//
// # Promises
//
// The host program never panics, exits or listens because of this package. On
// any doubt it leaves the runtime alone and says why, once.
//
// The user wins, unless [Config.Override] says otherwise. A valid GOMAXPROCS or
// GOMEMLIMIT variable is honoured, and once the program sets either to another
// value, the package lets go of it.
//
// With no limit, the choice stays with the runtime, and so do its own updates.
package fitprocs
