// Package heapbudget does all that package auto does, and also spends spare memory to
// save CPU. It suits most services. Import it for its side effect:
//
//	import _ "github.com/fitprocs/fitprocs/heapbudget"
//
// While garbage collection costs a noticeable amount of CPU, it raises GOGC so that
// collections come less often. That adds at most a tenth of the memory limit in garbage,
// and less when anything else needs the memory. GOMAXPROCS does not move with the load.
//
// The import only changes one default, to FITPROCS_HEAP_BUDGET=on. That environment
// variable and [github.com/fitprocs/fitprocs.Start] can still override it.
//
// On Amazon ECS, import [github.com/fitprocs/fitprocs/ecs/auto] as well.
package heapbudget

import (
	_ "github.com/fitprocs/fitprocs/auto"                      // starts the tuner
	_ "github.com/fitprocs/fitprocs/internal/early/heapbudget" // sets the default, before any tuner starts
)
