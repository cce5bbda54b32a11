// Package adaptive gets more from a container's limits, as a side effect of
// being imported:
//
//	import _ "github.com/fitprocs/fitprocs/adaptive"
//
// It does all that package auto does. It also moves GOMAXPROCS with the load, and
// lets the heap grow to a quarter of the memory limit where that saves CPU. These
// are the defaults FITPROCS_MODE=adaptive and FITPROCS_HEAP_BUDGET=25%, which the
// variables and fitprocs.Start can still override.
//
// On ECS, import github.com/fitprocs/fitprocs/ecs/auto as well.
package adaptive

import (
	_ "github.com/fitprocs/fitprocs/auto"                      // starts the tuner
	_ "github.com/fitprocs/fitprocs/internal/process/adaptive" // sets the defaults, before any tuner starts
)
