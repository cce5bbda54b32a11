package doctor

import (
	"cmp"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// readSettings works out the runtime's settings and what set them.
func (t *target) readSettings() {
	s := t.snapshot
	t.GoVersion, t.links = s.Binary.GoVersion, s.Binary.Links
	t.Env = make(map[string]string, len(s.Env))
	for name, value := range s.Env {
		t.Env[inspect.Printable(name)] = inspect.Printable(value)
	}
	if s.Live != nil {
		t.live = *s.Live
	}
	t.readRuntime()

	if s.Live == nil {
		t.GOMAXPROCS = t.inferProcs()
	} else {
		t.GOMAXPROCS = &Procs{Value: t.live.Procs, How: Measured, SetBy: t.procsSetter()}
		t.HeapBudget = new(t.live.Mark.HeapBudgetKiB << 10)
	}
	if gogc := t.live.GOGC; gogc != nil {
		t.GOGC = &GCPercent{*gogc, t.gogcSetter(*gogc)}
	}
	if t.Assessed() {
		fit, _ := policy.Procs(settings.Defaults(), policy.CPU{Quota: t.CPU.Cores, Usable: t.CPUs})
		t.GOMAXPROCS.Fit = cmp.Or(fit, t.CPUs)
	}

	switch limit := t.live.MemoryLimit; {
	case t.predatesSoftLimit():
	case limit != nil:
		t.GOMEMLIMIT = softLimit(*limit, Measured, t.memorySetter(*limit))
	default:
		t.GOMEMLIMIT = t.inferMemory()
	}
}

// predatesSoftLimit reports whether the runtime is known to have no GOMEMLIMIT.
func (t *target) predatesSoftLimit() bool { return t.toolchain.Minor > 0 && t.toolchain.Minor < 19 }

// readRuntime works out how the runtime chooses its default GOMAXPROCS. An obfuscator
// hides the Go version and the build's settings. If the process's memory does not give
// them either, the runtime is assumed to be Go 1.25 or later, unless its GOMAXPROCS
// shows that it ignored the CPU limit.
func (t *target) readRuntime() {
	s := t.snapshot
	t.toolchain, t.runtimeKnown = s.Binary.Toolchain, s.Binary.Predictable() || t.live.Runtime != nil
	rules := cmp.Or(t.toolchain, goruntime.Toolchain{Minor: 25})
	t.runtime = rules.Runtime(s.Binary.DefaultGODEBUG, s.Env["GODEBUG"])
	t.asBuilt = rules.Runtime(s.Binary.DefaultGODEBUG, "")
	byVariable := !t.runtime.ReadsQuota
	switch cpus := cmp.Or(t.live.NumCPU, t.CPUs); {
	case t.live.Runtime != nil:
		t.runtime = *t.live.Runtime
	case !t.runtimeKnown && t.live.Procs == cpus && goruntime.GoDefault(s.Limits.LeafQuota, cpus) < cpus:
		t.runtime = goruntime.Runtime{}
	}
	if !byVariable && !t.runtime.ReadsQuota {
		t.asBuilt = t.runtime
	}
}

func (t *target) envProcs() (int, bool)    { return goruntime.ParseGOMAXPROCS(t.Env["GOMAXPROCS"]) }
func (t *target) envMemory() (int64, bool) { return goruntime.ParseGOMEMLIMIT(t.Env["GOMEMLIMIT"]) }

// variableSetter tells whether the user or fitprocs exec set a variable.
func (t *target) variableSetter(name string) Setter {
	if mark.ExecSet(t.Env[mark.ExecVariable], name, t.Env[name]) {
		return ByExec
	}
	return ByEnv
}

func (t *target) defaultSetter() Setter {
	if t.runtime.ReadsQuota {
		return ByGo
	}
	return ByCPUCount
}

func (t *target) procsSetter() Setter {
	live := t.live
	fromEnv, envValid := t.envProcs()
	switch n := live.Procs; {
	case live.Mark.Flags&mark.SetsProcs != 0 && live.Mark.Narrow <= n && n <= live.Mark.Wide:
		return ByFitprocs
	case live.Custom != nil && !*live.Custom:
		return t.defaultSetter()
	case envValid && n == fromEnv:
		return t.variableSetter("GOMAXPROCS")
	case envValid:
		return ByProgram
	case t.links.Automaxprocs && n == goruntime.Automaxprocs(t.snapshot.Limits.LeafQuota):
		return ByAutomaxprocs
	case live.Custom == nil && n == t.runtime.Procs(t.snapshot.Limits.LeafQuota, cmp.Or(live.NumCPU, t.CPUs)):
		return t.defaultSetter()
	case t.snapshot.Env == nil:
		return ByUnknown
	}
	return ByProgram
}

// libraryWouldSet reports whether the program links fitprocs, and its variables allow
// the library to set the value.
func (t *target) libraryWouldSet(plan inspect.Value) bool {
	return t.links.Fitprocs && t.snapshot.Plan.Settings.Mode.Acts() && plan.Owner.IsSetByTuner()
}

// inferProcs assumes that a linked library runs, and that the program makes no
// call of its own. It returns nil if too little is known.
func (t *target) inferProcs() *Procs {
	inferred := func(n int, by Setter) *Procs { return &Procs{Value: n, How: Inferred, SetBy: by} }
	plan, leaf := t.snapshot.Plan.Procs, t.snapshot.Limits.LeafQuota
	switch n, inEnv := t.envProcs(); {
	case t.snapshot.Env != nil && t.libraryWouldSet(plan):
		return inferred(int(plan.AtLaunch), ByFitprocs)
	case inEnv:
		return inferred(n, t.variableSetter("GOMAXPROCS"))
	case t.snapshot.Env == nil || t.CPUs == 0 || t.CPU.State == limits.Unknown:
		return nil
	case t.links.Automaxprocs && leaf > 0:
		return inferred(goruntime.Automaxprocs(leaf), ByAutomaxprocs)
	case !t.runtimeKnown && t.runtime.Procs(leaf, t.CPUs) != t.CPUs:
		t.Notes = append(t.Notes, "its GOMAXPROCS is unknown, because Go's default depends on how the program was built, and the executable does not record that")
		return nil
	}
	return inferred(t.runtime.Procs(leaf, t.CPUs), t.defaultSetter())
}

func softLimit(bytes int64, how How, by Setter) *SoftLimit {
	if bytes == goruntime.NoMemoryLimit {
		return &SoftLimit{nil, how, by}
	}
	return &SoftLimit{&bytes, how, by}
}

func (t *target) memorySetter(limit int64) Setter {
	fromEnv, envValid := t.envMemory()
	switch {
	case t.live.Mark.Flags&mark.SetsMemory != 0:
		return ByFitprocs
	case envValid && limit == fromEnv:
		return t.variableSetter("GOMEMLIMIT")
	case envValid:
		return ByProgram
	case limit == goruntime.NoMemoryLimit:
		return ByGo
	case t.snapshot.Env == nil:
		return ByUnknown
	case t.links.Automemlimit:
		return ByAutomemlimit
	}
	return ByProgram
}

func (t *target) gogcSetter(gogc int) Setter {
	fromEnv, envValid := goruntime.ParseGOGC(t.Env["GOGC"])
	switch {
	case t.live.Mark.Flags&mark.SetsGOGC != 0:
		return ByFitprocs
	case envValid && gogc == max(fromEnv, -1):
		return ByEnv
	case envValid:
		return ByProgram
	case gogc == goruntime.DefaultGOGC:
		return ByGo
	case t.snapshot.Env == nil:
		return ByUnknown
	}
	return ByProgram
}

func (t *target) inferMemory() *SoftLimit {
	plan := t.snapshot.Plan.Memory
	byAutomemlimit := policy.DefaultMemory(t.Memory.Bytes) // its default is 90%, like ours
	switch limit, inEnv := t.envMemory(); {
	case t.snapshot.Env != nil && t.libraryWouldSet(plan):
		return softLimit(plan.AtLaunch, Inferred, ByFitprocs)
	case inEnv:
		return softLimit(limit, Inferred, t.variableSetter("GOMEMLIMIT"))
	case t.snapshot.Env == nil || t.Memory.State == limits.Unknown:
		return nil
	case t.links.Automemlimit && byAutomemlimit > 0:
		return softLimit(byAutomemlimit, Inferred, ByAutomemlimit)
	}
	return softLimit(goruntime.NoMemoryLimit, Inferred, ByGo)
}
