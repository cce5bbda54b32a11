// Package process holds what the blank imports and the tuners of one process
// share, and sets GOMAXPROCS before the first tuner can start.
//
// Go initialises a package once its imports are done, in the order of their
// paths. A tuner needs runtime/debug, which comes late in that order, and by then
// a dependency may have sized a pool from GOMAXPROCS. So each blank import has an
// early half, in a package below this one. Nothing that those import may come
// after path/filepath, which is the last package that automaxprocs waits for.
package process

import (
	"os"
	"sync"

	"github.com/fitprocs/fitprocs/internal/adaptive"
	"github.com/fitprocs/fitprocs/internal/apply"
	"github.com/fitprocs/fitprocs/internal/gorules"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/platform"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
	"github.com/fitprocs/fitprocs/internal/steer"
)

// Shared outlives any one tuner.
type Shared struct {
	// The lock guards the rest, and the working state of every tuner. It is held
	// while GOMAXPROCS changes, which can wait for a collection.
	sync.Mutex
	Env    func() settings.Env
	Reader *limits.Reader
	Procs  apply.Setting

	// What the blank imports have declared.
	Imported bool
	Defaults settings.Settings
	Platform limits.Platform

	// PlatformChanged has the running tuner, if any, act on Platform. Call it without the lock.
	PlatformChanged func()
}

// Self is this process. Its reader notes the cgroup that Go reads before main
// can wait for a move to another.
var Self = &Shared{Env: Env, Reader: limits.Self(), Procs: apply.Setting{Runtime: apply.Procs()}, Defaults: settings.Defaults()}

// Env returns this process's environment.
func Env() settings.Env { return settings.Env{Get: os.Getenv, Entries: os.Environ()} }

// Import is the early half of a blank import. It records what the import
// declares, and sets GOMAXPROCS in silence; the tuner logs it.
func Import(declare func(*Shared)) {
	defer func() { _ = recover() }() // the tuner meets the same fault, and reports it
	Self.Lock()
	defer Self.Unlock()
	Self.Imported = true
	declare(Self)
	// Only runtime/debug can tell whether Go reads the quota, so allow that it may.
	Self.FitProcs(platform.Go(""))
}

// FitProcs sets GOMAXPROCS as a tuner's first tick would, if the limits call for a value.
func (p *Shared) FitProcs(g gorules.Go) {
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
		wanted = int64(params.Widest()) // arrays sized now must suit the widest
	}
	p.Procs.Apply(policy.ProcsRequest(g, &s, &r, ceiling, wanted))
}

// AddPlatform records limits that a blank import has fetched.
func (p *Shared) AddPlatform(fetched limits.Platform) {
	p.Lock()
	p.Platform = fetched.Over(p.Platform)
	changed := p.PlatformChanged
	p.Unlock()
	if changed != nil {
		changed()
	}
}
