package fitprocs

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fitprocs/fitprocs/internal/apply"
	"github.com/fitprocs/fitprocs/internal/early"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits/platform"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// system is everything that a Tuner reads or changes outside itself. Tests use a fake
// one.
type system struct {
	*early.Shared
	memory, gogc apply.Setting
	current      atomic.Pointer[Tuner]

	goRules   goruntime.Go
	libraries libraries

	readGOGC      func() int64 // safe for concurrent use, unlike gogc.Runtime.Read
	releaseMemory func()
	newHeapReader func() func() platform.Heap
	cpuTime       func() (time.Duration, error)
	now           func() time.Duration
	afterFunc     func(time.Duration, func()) *time.Timer
}

// libraries names other libraries in the program that set GOMAXPROCS or GOMEMLIMIT, so
// that log lines can point to them. A field is "" if there is none.
type libraries struct{ procs, memory string }

var liveSystem = sync.OnceValue(func() *system {
	sys := &system{
		Shared: early.Self,
		memory: apply.Setting{Runtime: apply.Runtime{
			Read: func() int64 { return debug.SetMemoryLimit(-1) }, Write: debug.SetMemoryLimit, Now: platform.Now,
		}},
		gogc: apply.Setting{Runtime: apply.Runtime{
			Read: platform.GOGCReader(), Write: func(n int64) int64 { return int64(debug.SetGCPercent(int(n))) }, Now: platform.Now,
		}},
		readGOGC:      func() int64 { return platform.GOGCReader()() },
		releaseMemory: releaseMemory,
		newHeapReader: func() func() platform.Heap { return new(platform.HeapReader).Read },
		cpuTime:       platform.CPUTime,
		now:           platform.Now,
		afterFunc:     time.AfterFunc,
	}
	if mark.DropInIsLinked {
		sys.libraries.procs = "fitprocs/automaxprocs"
	}
	defaultGODEBUG := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "DefaultGODEBUG" {
				defaultGODEBUG = setting.Value
			}
		}
		for _, module := range info.Deps {
			switch module.Path {
			case goruntime.AutomaxprocsModule:
				sys.libraries.procs = module.Path
			case goruntime.AutomemlimitModule:
				sys.libraries.memory = module.Path
			}
		}
	}
	sys.goRules = platform.Go(defaultGODEBUG)
	return sys
})

var releasing atomic.Bool

// releaseMemory returns unused memory to the kernel. It does so in the background,
// because that takes a whole garbage collection.
func releaseMemory() {
	if releasing.CompareAndSwap(false, true) {
		go func() {
			defer releasing.Store(false)
			debug.FreeOSMemory()
		}()
	}
}
