package fitprocs

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/early"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/goruntime/collector"
	"github.com/fitprocs/fitprocs/internal/goruntime/live"
	"github.com/fitprocs/fitprocs/internal/goruntime/netpoll"
	"github.com/fitprocs/fitprocs/internal/goruntime/runqueue"
	"github.com/fitprocs/fitprocs/internal/guard"
	"github.com/fitprocs/fitprocs/internal/limits/osinfo"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
)

// system is everything that a Tuner reads or changes outside itself. Tests use a fake
// one.
type system struct {
	*early.Shared
	memory, gogc owner.Setting
	current      atomic.Pointer[Tuner]

	goRules   goruntime.Go
	libraries policy.Libraries

	// These are safe for concurrent use, unlike their like in gogc and process.
	networkPolls func() uint64
	readGOGC     func() int64
	readHeap     func() goruntime.Heap

	process       func() control.Process
	releaseMemory func()
	pollNetwork   func()
	serveQueue    func()
	afterEachGC   func(func())
	now           func() time.Duration
	afterFunc     func(time.Duration, func()) *time.Timer
}

var liveSystem = sync.OnceValue(func() *system {
	sys := &system{
		Shared:   early.Self,
		memory:   owner.Setting{Access: owner.Access{Read: collector.MemoryLimit, Write: debug.SetMemoryLimit, Now: osinfo.Now}},
		gogc:     owner.Setting{Access: owner.Access{Read: collector.GOGCReader(), Write: collector.SetGOGC, Now: osinfo.Now}},
		readGOGC: func() int64 { return collector.GOGCReader()() },
		readHeap: func() goruntime.Heap { return new(collector.HeapReader).Read() },
		process: func() control.Process {
			return control.Process{
				Now: osinfo.Now, Heap: new(collector.HeapReader).Read, CPUTime: osinfo.CPUTime,
				MaxOpenFiles: osinfo.MaxOpenFiles, HasSockets: osinfo.HasSockets, Cgroups: early.Self.Reader.Process,
			}
		},
		releaseMemory: collector.Release,
		pollNetwork:   netpoll.DuringSweep,
		serveQueue:    runqueue.ServeGlobal,
		networkPolls:  netpoll.Polls,
		afterEachGC:   collector.AfterEach,
		now:           osinfo.Now,
		afterFunc:     time.AfterFunc,
	}
	// Without what the build says, Go is taken to have its usual defaults.
	_ = guard.Run(func() {
		sys.goRules = live.Go("")
		sys.readBuildInfo()
	})
	return sys
})

func (sys *system) readBuildInfo() {
	if mark.DropInIsLinked {
		sys.libraries.Procs = "fitprocs/automaxprocs"
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return
	}
	for _, setting := range info.Settings {
		if setting.Key == "DefaultGODEBUG" {
			sys.goRules = live.Go(setting.Value)
		}
	}
	for _, module := range info.Deps {
		switch module.Path {
		case goruntime.AutomaxprocsModule:
			sys.libraries.Procs = module.Path
		case goruntime.AutomemlimitModule:
			sys.libraries.Memory = module.Path
		}
	}
}
