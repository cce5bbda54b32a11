// Package adaptive does all that package auto does, and also tunes the program to get
// more throughput from the same CPU limit, at the cost of more memory. Import it for its
// side effect:
//
//	import _ "github.com/fitprocs/fitprocs/adaptive"
//
// It adds two things:
//
//   - Adaptive mode. GOMAXPROCS is high ("wide") under light load, so that bursts finish
//     sooner, and close to the CPU limit ("narrow") under heavy load, so that the
//     program is not throttled.
//   - A heap budget. While garbage collection costs a noticeable amount of CPU, GOGC is
//     raised so that the heap may grow to a quarter of the memory limit.
//
// The import only changes two defaults, to FITPROCS_MODE=adaptive and
// FITPROCS_HEAP_BUDGET=25%. Those environment variables and
// [github.com/fitprocs/fitprocs.Start] can still override them.
//
// On Amazon ECS, import [github.com/fitprocs/fitprocs/ecs/auto] as well.
package adaptive

import (
	_ "github.com/fitprocs/fitprocs/auto"                    // starts the tuner
	_ "github.com/fitprocs/fitprocs/internal/early/adaptive" // sets the defaults, before any tuner starts
)
