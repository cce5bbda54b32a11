// Package adaptive does all that package heapbudget does, and also changes GOMAXPROCS
// with the load. It suits a service whose work comes in parallel bursts. Import it for
// its side effect:
//
//	import _ "github.com/fitprocs/fitprocs/adaptive"
//
// GOMAXPROCS is twice the CPU limit ("wide") under light load, so that bursts finish
// sooner, and close to the limit ("narrow") under heavy load, so that the program is not
// throttled. It starts wide, so a pool that is sized by it can get twice as many workers
// as without the import.
//
// The import only changes two defaults, to FITPROCS_MODE=adaptive and
// FITPROCS_HEAP_BUDGET=on. Those environment variables and
// [github.com/fitprocs/fitprocs.Start] can still override them.
//
// On Amazon ECS, import [github.com/fitprocs/fitprocs/ecs/auto] as well.
package adaptive

import (
	_ "github.com/fitprocs/fitprocs/auto"                    // starts the tuner
	_ "github.com/fitprocs/fitprocs/internal/early/adaptive" // sets the defaults, before any tuner starts
)
