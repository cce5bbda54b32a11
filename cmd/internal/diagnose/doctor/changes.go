package doctor

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

const (
	autoImport = `import _ "github.com/fitprocs/fitprocs/auto"`
	procsCall  = "runtime.GOMAXPROCS"
	memoryCall = "debug.SetMemoryLimit"

	rebuildAdvice = "or run go mod edit -go=1.25.0 and rebuild the program with Go 1.25 or later"
)

func set(name string, value any, advice string) Change {
	return Change{Set: map[string]string{name: fmt.Sprint(value)}, Advice: advice}
}

func unset(name, advice string) Change { return Change{Unset: []string{name}, Advice: advice} }

// restartChange is for a value that fitprocs exec or the admission policy chose, and
// would now choose better.
func restartChange(name string) Change {
	return Change{Restart: true, Advice: name + " was chosen when the program started, and a new start chooses it again from today's limit; " +
		"to have it follow the limit with no restart, add this to the program: " + autoImport}
}

// canOverride reports whether setting FITPROCS_OVERRIDE would let the library overrule
// the program's own calls.
func (t *target) canOverride() bool {
	return t.live.Mark.Flags&mark.Follows != 0 && !t.snapshot.Plan.Settings.Override.Program
}

// programChange returns a change that stops the given call from deciding the value.
func (t *target) programChange(call string) Change {
	if !t.canOverride() {
		return Change{Code: "remove the call to " + call + ", or the flag, setting or import that leads to it"}
	}
	value, given := "program", &t.snapshot.Plan.Settings
	variable := given.GOMAXPROCS
	if call == memoryCall {
		variable = given.GOMEMLIMIT
	}
	if given.Override.Environment || variable.Set && !variable.FromExec {
		value = "env,program"
	}
	return set(settings.OverrideVariable, value, "this lets fitprocs overrule the program; or remove the call to "+call+", or the import that makes it")
}

// fitsWithoutVariable reports whether, with no GOMAXPROCS in its environment, the
// process would get the value that fits its CPU limit, and keep it after a resize.
func (t *target) fitsWithoutVariable() bool {
	if t.CPU.State != limits.Limited || t.quota.sharers > 1 {
		return false
	}
	return t.live.Mark.Flags&mark.Follows != 0 || t.runtimeKnown && t.runtime.ReadsQuota && t.runtime.Updates && t.goDefaultFits()
}

func (t *target) goDefaultFits() bool {
	return !t.CPU.OnParent && !t.links.Automaxprocs && goruntime.GoDefault(t.snapshot.Limits.LeafQuota, t.CPUs) == t.GOMAXPROCS.Fit
}

// procsChange corrects GOMAXPROCS. It prefers a change after which the value follows
// the CPU limit to one that sets a fixed number.
func (t *target) procsChange() Change {
	n := t.GOMAXPROCS.Fit
	switch by := t.GOMAXPROCS.SetBy; {
	case by.isCode() && t.canOverride():
		return t.programChange(procsCall)
	case by == ByProgram:
		return t.procsCallChange(n)
	case by == ByEnv && t.fitsWithoutVariable():
		return unset("GOMAXPROCS", "without the variable, GOMAXPROCS follows the CPU limit automatically")
	case by == ByCPUCount && t.toolchain.CanReadCPULimit() && t.goDefaultFits():
		return t.godebugChange()
	case t.execValueIsStale():
		return restartChange("GOMAXPROCS")
	case by.isFitprocs() || by == ByAutomaxprocs:
		return set("GOMAXPROCS", n, "GOMAXPROCS was set only once, when the program started; to have it follow the CPU limit, add this to the program: "+autoImport)
	}
	return set("GOMAXPROCS", n, t.execAdvice(t.GOMAXPROCS.SetBy))
}

// procsCallChange corrects the program's own call.
func (t *target) procsCallChange(n int) Change {
	return Change{Code: fmt.Sprintf("%s(%d)", procsCall, n), Advice: t.ownCallAdvice("GOMAXPROCS", n)}
}

// ownCallAdvice is for a value that the program has set. Only a variable that is there
// shows whether the call follows it.
func (t *target) ownCallAdvice(name string, value any) string {
	if t.Env[name] == "" {
		return fmt.Sprintf("the program sets %s itself, but some take the value from a flag or from the variable, so try %[1]s=%v first", name, value)
	}
	return "the program sets " + name + " itself, whatever the variable says: correct or remove that call, or the flag that leads to it"
}

// execAdvice offers fitprocs exec in place of a fixed value.
func (t *target) execAdvice(by Setter) string {
	advice := `or, to have it chosen at each start, put "fitprocs exec --" before the program's command`
	if t.ContainerID != "" {
		advice += ", with fitprocs copied into the image"
	}
	if by == ByEnv {
		advice += ", and remove the variable"
	}
	return advice
}

// godebugChange makes Go read and follow the CPU limit. It keeps the other settings in
// GODEBUG.
func (t *target) godebugChange() Change {
	keys := slices.DeleteFunc(strings.Split(t.Env["GODEBUG"], ","), func(key string) bool {
		return key == "" || strings.HasPrefix(key, "containermaxprocs=") || strings.HasPrefix(key, "updatemaxprocs=")
	})
	advice := "these GODEBUG settings make Go read and follow the CPU limit"
	if !t.asBuilt.ReadsQuota {
		advice += "; " + rebuildAdvice
	}
	return set("GODEBUG", strings.Join(append(keys, "containermaxprocs=1", "updatemaxprocs=1"), ","), advice)
}

func (t *target) gogcChange() Change {
	const advice = "or set GOMEMLIMIT, so that the garbage collector runs when memory use nears it"
	if t.GOGC != nil && t.GOGC.SetBy == ByProgram {
		return Change{Code: "remove the call to debug.SetGCPercent(-1)", Advice: advice}
	}
	return unset("GOGC", advice)
}

// memoryChange sets GOMEMLIMIT to 90% of the memory that the process can count on. If
// the process already uses more than that, it raises the memory limit too.
func (t *target) memoryChange() Change {
	held := max(t.snapshot.Anonymous, t.neededEarlier())
	if t.isThrashing() { // it holds so little only because it is squeezed
		held = max(held, t.Collector.LiveBytes) + t.Collector.LiveBytes/roomParts
	}
	available, name := t.lowestMemoryLimit()
	var change Change
	if share := t.memoryGroup.share(t.snapshot.Anonymous); t.memoryGroup.limit > 0 && share < available {
		available, name = share, "this process's share of the memory limit"
	}
	change.Advice = "this GOMEMLIMIT is 90% of " + name
	if available == 0 && t.memoryGroup.limit == 0 {
		available = t.machineMemory()
		if available == 0 {
			return unset("GOMEMLIMIT", "there is no memory limit from which to work out a better value")
		}
		change.Advice = "there is no memory limit, so this GOMEMLIMIT is 90% of the machine's memory; choose less if other programs need some"
	}
	if policy.DefaultMemory(available) < held && t.memoryGroup.limit > 0 && name != memoryHighName && t.memoryGroup.File != "" {
		available = held + held/2
		change.MemoryLimit = (t.memoryGroup.others + available*int64(t.memoryGroup.count) + mebibyte - 1) / mebibyte * mebibyte
		change.OnParent, change.Advice = t.memoryGroup.onParent, "the memory limit must rise too, because the process has needed more than 90% of what is available to it"
	}
	mebibytes := max(1, available/10*9/mebibyte)
	wanted := t.snapshot.Plan.Memory.Wanted
	wantedFits := change.MemoryLimit == 0 && wanted > held && wanted/mebibyte <= mebibytes
	switch by := t.GOMEMLIMIT.SetBy; {
	case t.isThrashing() && mebibytes*mebibyte < held:
		return Change{Advice: "raise the memory limit to " + quantity.FormatBytes(held+held/2) + " wherever that is set, and any GOMEMLIMIT of your own with it"}
	case by == ByFitprocs && t.followsMemoryUse() && change.MemoryLimit > 0:
		change.Advice = "fitprocs then raises GOMEMLIMIT by itself"
	case by == ByExec && wantedFits && wanted != t.softLimit():
		return restartChange("GOMEMLIMIT")
	case by.isCode() && t.canOverride() && change.MemoryLimit == 0 && t.memoryGroup.share(t.snapshot.Anonymous) == t.memoryGroup.limit && t.memoryGroup.limit > 0:
		return t.programChange(memoryCall)
	case by == ByProgram:
		change.Code = fmt.Sprintf("%s(%d << 20)", memoryCall, mebibytes)
		change.Advice = t.ownCallAdvice("GOMEMLIMIT", fmt.Sprint(mebibytes, "MiB"))
	default:
		change.Set = map[string]string{"GOMEMLIMIT": fmt.Sprint(mebibytes, "MiB")}
		if wantedFits && (by == ByEnv || by == ByGo) {
			change.Advice += "; " + t.execAdvice(by)
		}
	}
	return change
}

// quotaToRaise returns the cgroup whose CPU limit should rise, and the new limit. That
// is at least 1.5 times the old one, which is a guess, because a throttled process does
// not show how much CPU it would use.
func (t *target) quotaToRaise() (inspect.CPULevel, float64) {
	level := t.quota.CPULevel
	cores := math.Ceil(10*max(1.5*level.Cores, t.burstDemand())-1e-9) / 10
	if usable := float64(t.CPUs); level.Cores < usable {
		cores = min(cores, usable)
	}
	if t.snapshot.InPod { // Kubernetes raises the pod's limit along with the container's
		return level, cores
	}
	// A limit above the parent's would have no effect, and cgroup v1 refuses it.
	for _, above := range t.snapshot.Limits.CPUChain {
		switch {
		case len(above.Path) >= len(level.Path) || above.Cores == 0:
		case above.Cores == level.Cores:
			level = above
		default:
			cores = min(cores, above.Cores)
		}
	}
	return level, cores
}

func (t *target) quotaChange() Change {
	level, cores := t.quotaToRaise()
	switch {
	case cores == 0:
		return Change{Advice: "raise the CPU limit of the pod or other parent cgroup; to find out which, run fitprocs doctor on the host"}
	case level.AbovePod:
		return Change{Advice: "all the pods on the node share the CPU limit of " + quantity.FormatNumber(level.Cores) + ", so move some of them to another node"}
	}
	return Change{
		CPULimit: cores, OnParent: t.quota.hidden || level.Path != t.ownCgroup(),
		Advice: "the new limit is a first guess, so run doctor again afterwards",
	}
}
