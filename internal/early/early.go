// Package early holds the state that the blank imports and the tuners of one process
// share. It also sets GOMAXPROCS early in the program's initialisation, before the first
// tuner can start.
//
// Go initialises packages in the order of their import paths, each once its own imports
// are done. A tuner needs runtime/debug, which comes late in that order, and by then a
// dependency may have sized a pool from GOMAXPROCS. So each blank import also imports a
// small package below this one, which sets GOMAXPROCS sooner.
//
// To be as early as automaxprocs, those packages must not import anything that is
// initialised after path/filepath, the last package that automaxprocs waits for.
// Renaming a package can change that order; a test in package auto checks it.
package early

import (
	"sync"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/goruntime/live"
	"github.com/fitprocs/fitprocs/internal/guard"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/osinfo"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Shared is the state that lasts from one tuner to the next.
type Shared struct {
	// The lock guards the other fields, and the working state of every tuner. It is never
	// held while waiting for a garbage collection.
	sync.Mutex
	Env    func() settings.Env
	Reader *limits.Reader
	Procs  owner.Setting

	// The blank imports set these.
	Imported bool
	Defaults settings.Settings
	Platform limits.Platform

	// PlatformChanged tells the running tuner, if any, that Platform has changed. Call it
	// without holding the lock.
	PlatformChanged func()
}

// Self is this process.
var Self = &Shared{
	Env: settings.OwnEnv, Defaults: settings.Defaults(),
	Procs: owner.Setting{Access: owner.Access{
		Read: live.Procs, Write: live.SetProcs, Reset: live.ResetProcs, Wait: new(live.GCDetector).Wait, Now: osinfo.Now,
	}},
}

// The Reader is made this early so that it records the cgroup that the process started
// in, which is the one that Go keeps reading after a move.
func init() {
	_ = guard.Run(func() { Self.Reader = limits.Self() }) // without a Reader the tuner fails, and reports that
}

// Import is called by each blank import's early package. It lets declare change the
// defaults, and then sets GOMAXPROCS. It logs nothing; the tuner does that when it
// starts.
func Import(declare func(*Shared)) {
	Self.Lock()
	defer Self.Unlock()
	Self.Imported = true
	declare(Self)
	// Whether Go reads the CPU limit depends on the build's settings, which only
	// runtime/debug can tell. Assume that it may.
	_ = guard.Run(func() { Self.FitProcs(live.Go("")) }) // the tuner takes the same steps, and reports a bug in them
}

// FitProcs sets GOMAXPROCS as a tuner's first tick would, if the limits call for a value.
// The lock must be held.
func (p *Shared) FitProcs(g goruntime.Go) {
	s, _ := settings.Resolve(p.Defaults, settings.Code{}, p.Env())
	if !s.Mode.Acts() {
		return
	}
	plan := policy.Decide(policy.Inputs{
		Settings: s, Reading: p.Reader.Read(&s, &p.Platform), Platform: p.Platform,
		Go: g, Ceiling: policy.ProcsCeiling(g, &s, max(p.Procs.Highest, p.Procs.Access.Read()), 0),
	})
	if plan.Procs.Value == 0 {
		return
	}
	p.Procs.Start(plan.Procs.Variable, plan.Procs.Defaults)
	p.Procs.Apply(plan.Procs.Request(plan.FirstProcs()))
	p.Procs.Finish(p)
}

// AddPlatform records limits that a blank import has fetched.
func (p *Shared) AddPlatform(fetched limits.Platform) {
	p.Lock()
	p.Platform = fetched.FilledFrom(p.Platform)
	changed := p.PlatformChanged
	p.Unlock()
	if changed != nil {
		changed()
	}
}
