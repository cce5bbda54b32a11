// Package fitprocs sets GOMAXPROCS and GOMEMLIMIT from the CPU and memory limits of the
// container that the program runs in, and updates them when the limits change.
//
// A GOMAXPROCS far above the CPU limit gets a busy program throttled: it uses up its
// quota of CPU time early in each period, and the kernel stops it until the next.
// Without a GOMEMLIMIT, the heap can grow past the memory limit before the garbage
// collector runs, and the kernel kills the program.
//
// # Getting started
//
// Most programs need only a blank import:
//
//	import _ "github.com/fitprocs/fitprocs/auto"
//
// With a CPU limit of 1.5 and a memory limit of 1000 MiB, that sets GOMAXPROCS to 2 (the
// limit, rounded up) and GOMEMLIMIT to 900 MiB (90% of the limit). It logs one line that
// says so, and checks the limits again every second. GOMEMLIMIT goes down if C code, tmpfs
// or other processes take memory, and up for heap that is never touched.
//
// There are three other blank imports. [github.com/fitprocs/fitprocs/heapbudget]
// also uses spare memory to collect garbage less often, and suits most services.
// [github.com/fitprocs/fitprocs/adaptive] does that and changes GOMAXPROCS with the
// load. [github.com/fitprocs/fitprocs/ecs/auto] is for Amazon ECS and Fargate.
//
// # Using it from code
//
//   - [Start] takes settings in a [Config], and can call you when a limit changes.
//     FITPROCS_ environment variables override the Config.
//   - [Tuner.Status] reports the limits, the values that were set, and why. [Current]
//     returns the Tuner that a blank import started.
//   - [Detect] reads the limits, and [Plan] works out the values. Neither changes
//     anything.
//
// # What you can rely on
//
// This package never makes the program panic or exit, and never opens a port. If it
// cannot tell what a limit is, it leaves the setting alone and logs why, once.
//
// Your own values come first. If the GOMAXPROCS or GOMEMLIMIT environment variable holds
// a valid value, or the program calls [runtime.GOMAXPROCS] or
// [runtime/debug.SetMemoryLimit] with a new value, fitprocs leaves that setting alone.
// [Config.Override] changes this. A value that the program saves and later puts back is
// fitprocs' again.
//
// If there is no limit, the Go runtime chooses the value as usual, and its automatic
// updates of GOMAXPROCS keep working.
package fitprocs
