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
	"os"
	"sync"

	"github.com/fitprocs/fitprocs/internal/apply"
	"github.com/fitprocs/fitprocs/internal/control/adaptive"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/platform"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
	"github.com/fitprocs/fitprocs/internal/steer"
)

// Shared is the state that lasts from one tuner to the next.
type Shared struct {
	// The lock guards the other fields, and the working state of every tuner. It is held
	// while GOMAXPROCS changes, which can mean waiting for a garbage collection.
	sync.Mutex
	Env    func() settings.Env
	Reader *limits.Reader
	Procs  apply.Setting

	// The blank imports set these.
	Imported bool
	Defaults settings.Settings
	Platform limits.Platform

	// PlatformChanged tells the running tuner, if any, that Platform has changed. Call it
	// without holding the lock.
	PlatformChanged func()
}

// Self is this process. It is set up during initialisation, so that its Reader records
// the cgroup that the process started in, which is the one that Go keeps reading after a
// move.
var Self = &Shared{Env: Env, Reader: limits.Self(), Procs: apply.Setting{Runtime: apply.Procs()}, Defaults: settings.Defaults()}

// Env returns this process's environment.
func Env() settings.Env { return settings.Env{Get: os.Getenv, Entries: os.Environ()} }

// Import is called by each blank import's early package. It lets declare change the
// defaults, and then sets GOMAXPROCS. It logs nothing; the tuner does that when it
// starts.
func Import(declare func(*Shared)) {
	defer func() { _ = recover() }() // the tuner will hit the same bug, and report it
	Self.Lock()
	defer Self.Unlock()
	Self.Imported = true
	declare(Self)
	// Whether Go reads the CPU limit depends on the build's settings, which only
	// runtime/debug can tell. Assume that it may.
	Self.FitProcs(platform.Go(""))
}

// FitProcs sets GOMAXPROCS as a tuner's first tick would, if the limits call for a value.
func (p *Shared) FitProcs(g goruntime.Go) {
	s, _ := settings.Resolve(p.Defaults, settings.Code{}, p.Env())
	if !s.Mode.Acts() {
		return
	}
	r := p.Reader.Read(&s, &p.Platform)
	decision := policy.Decide(s, &r, &p.Platform)
	wanted := decision.Procs.Value
	if wanted == 0 {
		return
	}
	p.Procs.Start(s.GOMAXPROCS, policy.ProcsDefaults(g, &r))
	ceiling := policy.ProcsCeiling(g, &s, p.Procs.Highest, 0)
	if params := steer.Params(&s, &r, decision.CPUReserve, ceiling); params != (adaptive.Params{}) {
		wanted = int64(params.Widest()) // arrays that are sized now must be large enough for the highest value
	}
	p.Procs.Apply(policy.ProcsRequest(g, &s, &r, ceiling, wanted))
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
