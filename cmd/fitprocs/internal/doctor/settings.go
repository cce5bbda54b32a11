package doctor

import (
	"cmp"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/internal/gorules"
	"github.com/fitprocs/fitprocs/internal/heap"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// facts is what findings need beyond what a report shows.
type facts struct {
	toolchain  gorules.Toolchain
	runtime    gorules.Runtime // as it runs
	asBuilt    gorules.Runtime // without the GODEBUG variable
	mark       mark.Record
	leafQuota  float64
	period     time.Duration
	quotaGroup string // the path of the cgroup whose quota binds
}

// ancestor climbs a cgroup path. It does not clean it, since a path outside our
// cgroup namespace starts with "/..".
func ancestor(path string, levels int) string {
	for range levels {
		path = path[:max(strings.LastIndexByte(path, '/'), 0)]
	}
	return cmp.Or(path, "/")
}

// readSettings works out the runtime's settings and what set them.
func (p *Process) readSettings(img image) {
	p.GoVersion = printable(img.binary.GoVersion)
	p.Env = make(map[string]string, len(img.env))
	for name, value := range img.env {
		p.Env[printable(name)] = printable(value)
	}
	f := &p.facts
	f.toolchain, _ = gorules.ParseToolchain(img.binary.GoVersion)
	f.runtime = f.toolchain.Runtime(img.binary.DefaultGODEBUG, img.env["GODEBUG"])
	f.asBuilt = f.toolchain.Runtime(img.binary.DefaultGODEBUG, "")
	f.mark = img.live.Mark

	if img.envErr != nil {
		p.notef("its environment cannot be read: %s", advise(img.envErr))
	}
	if img.liveErr != nil {
		p.notef("its settings are inferred, since they cannot be read from its memory: %s", advise(img.liveErr))
		p.GOMAXPROCS = p.inferProcs(img)
	} else {
		p.GOMAXPROCS = &Procs{Value: img.live.Procs, How: Measured, SetBy: p.procsSetter(img)}
		p.HeapBudget = new(f.mark.HeapBudgetKiB << 10)
	}
	if gogc := img.live.GOGC; gogc != nil {
		p.GOGC = &GCPercent{*gogc, p.gogcSetter(img, *gogc)}
	}
	if p.Assessed() {
		fit, _ := policy.Procs(settings.Defaults(), policy.CPU{Quota: p.CPU.Cores, Usable: p.CPUs})
		p.GOMAXPROCS.Fit = cmp.Or(fit, p.CPUs)
	}

	switch limit := img.live.MemoryLimit; {
	case f.toolchain.Minor < 19: // there is no such setting
	case limit != nil:
		p.GOMEMLIMIT = softLimit(*limit, Measured, p.memorySetter(img, *limit))
	default:
		p.GOMEMLIMIT = p.inferMemory(img)
	}
}

func (p *Process) envProcs() (int, bool)    { return gorules.ParseGOMAXPROCS(p.Env["GOMAXPROCS"]) }
func (p *Process) envMemory() (int64, bool) { return gorules.ParseGOMEMLIMIT(p.Env["GOMEMLIMIT"]) }

// variableSetter tells who put a variable into the environment.
func (p *Process) variableSetter(name string) Setter {
	if mark.ExecSet(p.Env[mark.ExecVariable], name, p.Env[name]) {
		return ByExec
	}
	return ByEnv
}

func (p *Process) defaultSetter() Setter {
	if p.facts.runtime.ReadsQuota {
		return ByGo
	}
	return ByCPUCount
}

func (p *Process) procsSetter(img image) Setter {
	live := img.live
	fromEnv, envValid := p.envProcs()
	switch n := live.Procs; {
	case live.Mark.Flags&mark.SetsProcs != 0 && live.Mark.Narrow <= n && n <= live.Mark.Wide:
		return ByFitprocs
	case live.Custom != nil && !*live.Custom:
		return p.defaultSetter()
	case envValid && n == fromEnv:
		return p.variableSetter("GOMAXPROCS")
	case envValid:
		return ByProgram
	case img.binary.Links.Automaxprocs && n == gorules.Automaxprocs(p.facts.leafQuota):
		return ByAutomaxprocs
	case live.Custom == nil && n == p.facts.runtime.Procs(p.facts.leafQuota, cmp.Or(live.NumCPU, p.CPUs)):
		return p.defaultSetter()
	case img.envErr != nil:
		return ByUnknown
	}
	return ByProgram
}

// inferProcs assumes that a linked library runs with its defaults, and that the
// program makes no call of its own. It returns nil if the facts do not suffice.
func (p *Process) inferProcs(img image) *Procs {
	if n, ok := p.envProcs(); ok {
		return &Procs{Value: n, How: Inferred, SetBy: p.variableSetter("GOMAXPROCS")}
	}
	procs := &Procs{How: Inferred}
	switch links := img.binary.Links; {
	case img.envErr != nil || p.CPUs == 0 || p.CPU.State == Unknown:
		return nil
	case links.Fitprocs && p.CPU.State == Limited:
		procs.Value, _ = policy.Procs(settings.Defaults(), policy.CPU{Quota: p.CPU.Cores, Usable: p.CPUs})
		procs.SetBy = ByFitprocs
	case links.Automaxprocs && p.facts.leafQuota > 0:
		procs.Value, procs.SetBy = gorules.Automaxprocs(p.facts.leafQuota), ByAutomaxprocs
	default:
		procs.Value, procs.SetBy = p.facts.runtime.Procs(p.facts.leafQuota, p.CPUs), p.defaultSetter()
	}
	return procs
}

// defaultMemoryLimit returns the GOMEMLIMIT that fitprocs sets under a limit, or 0.
func defaultMemoryLimit(limit int64) int64 {
	return policy.Memory(settings.Defaults(), limit, &settings.Problems{}).Value
}

func softLimit(bytes int64, how How, by Setter) *SoftLimit {
	if bytes == gorules.NoMemoryLimit {
		return &SoftLimit{nil, how, by}
	}
	return &SoftLimit{&bytes, how, by}
}

func (p *Process) memorySetter(img image, limit int64) Setter {
	fromEnv, envValid := p.envMemory()
	switch {
	case img.live.Mark.Flags&mark.SetsMemory != 0:
		return ByFitprocs
	case envValid && limit == fromEnv:
		return p.variableSetter("GOMEMLIMIT")
	case envValid:
		return ByProgram
	case limit == gorules.NoMemoryLimit:
		return ByGo
	case img.envErr != nil:
		return ByUnknown
	case img.binary.Links.Automemlimit:
		return ByAutomemlimit
	}
	return ByProgram
}

func (p *Process) gogcSetter(img image, gogc int) Setter {
	fromEnv, envValid := gorules.ParseGOGC(p.Env["GOGC"])
	switch {
	case img.live.Mark.Flags&mark.SetsGOGC != 0:
		return ByFitprocs
	case envValid && gogc == max(fromEnv, -1):
		return ByEnv
	case envValid:
		return ByProgram
	case gogc == heap.Default:
		return ByGo
	case img.envErr != nil:
		return ByUnknown
	}
	return ByProgram
}

func (p *Process) inferMemory(img image) *SoftLimit {
	if limit, ok := p.envMemory(); ok {
		return softLimit(limit, Inferred, p.variableSetter("GOMEMLIMIT"))
	}
	fitted := defaultMemoryLimit(p.Memory.Bytes) // automemlimit takes 90% too
	switch links := img.binary.Links; {
	case img.envErr != nil || p.Memory.State == Unknown:
		return nil
	case links.Fitprocs && fitted > 0:
		return softLimit(fitted, Inferred, ByFitprocs)
	case links.Automemlimit && fitted > 0:
		return softLimit(fitted, Inferred, ByAutomemlimit)
	}
	return softLimit(gorules.NoMemoryLimit, Inferred, ByGo)
}
