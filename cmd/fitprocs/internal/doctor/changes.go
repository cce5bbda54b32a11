package doctor

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/fix"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/inspect"
	"github.com/fitprocs/fitprocs/internal/gorules"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

const (
	autoImport = `import _ "github.com/fitprocs/fitprocs/auto"`
	procsCall  = "runtime.GOMAXPROCS"
	memoryCall = "debug.SetMemoryLimit"
)

func set(name string, value any, advice string) fix.Change {
	return fix.Change{Set: map[string]string{name: fmt.Sprint(value)}, Advice: advice}
}

func unset(name, advice string) fix.Change { return fix.Change{Unset: []string{name}, Advice: advice} }

// canOverride reports whether FITPROCS_OVERRIDE would let the library beat the program's calls.
func (t *target) canOverride() bool {
	return t.live.Mark.Flags&mark.Follows != 0 && !t.snapshot.Plan.Settings.Override.Program
}

// programChange undoes a call that the program makes.
func (t *target) programChange(call string) fix.Change {
	if !t.canOverride() {
		return fix.Change{Code: "remove the call of " + call + ", or the flag, setting or import that leads to it"}
	}
	value, given := "program", &t.snapshot.Plan.Settings
	variable := given.GOMAXPROCS
	if call == memoryCall {
		variable = given.GOMEMLIMIT
	}
	if given.Override.Environment || variable.Set && !variable.FromExec {
		value = "env,program"
	}
	return set(settings.OverrideVariable, value, "or remove the call of "+call+", or the import that makes it")
}

// fitsWithoutVariable reports whether, with no GOMAXPROCS in its environment, the
// process would get the right value and follow its quota.
func (t *target) fitsWithoutVariable() bool {
	if t.CPU.State != Limited || t.quota.sharers > 1 {
		return false
	}
	return t.live.Mark.Flags&mark.Follows != 0 || t.runtimeKnown && t.runtime.ReadsQuota && t.runtime.Updates && t.goDefaultFits()
}

func (t *target) goDefaultFits() bool {
	return !t.CPU.OnParent && !t.links.Automaxprocs && gorules.GoDefault(t.snapshot.Limits.LeafQuota, t.CPUs) == t.GOMAXPROCS.Fit
}

// procsChange prefers a change after which the value follows the quota.
func (t *target) procsChange() fix.Change {
	n := t.GOMAXPROCS.Fit
	switch by := t.GOMAXPROCS.SetBy; {
	case by.isCode() && t.canOverride():
		return t.programChange(procsCall)
	case by == ByProgram:
		return fix.Change{Code: fmt.Sprintf("%s(%d)", procsCall, n), Advice: "the program sets it, which beats the variable: correct that call or its flag, or remove it"}
	case by == ByEnv && t.fitsWithoutVariable():
		return unset("GOMAXPROCS", "the value then follows the quota")
	case by == ByCPUCount && t.toolchain.Recounts() && t.goDefaultFits():
		return t.godebugChange()
	case by.isFitprocs() || by == ByAutomaxprocs:
		return set("GOMAXPROCS", n, "it was set once, at the start; to follow the quota, "+autoImport)
	case by == ByEnv:
		return set("GOMAXPROCS", n, "or remove the variable, and start it with: "+t.execCommand())
	}
	return set("GOMAXPROCS", n, "or start it with: "+t.execCommand())
}

func (t *target) execCommand() string { return "fitprocs exec -- " + cli.ShellQuote(t.Program) }

// godebugChange has the runtime heed the quota, and keeps the variable's other keys.
func (t *target) godebugChange() fix.Change {
	keys := slices.DeleteFunc(strings.Split(t.Env["GODEBUG"], ","), func(key string) bool {
		return key == "" || strings.HasPrefix(key, "containermaxprocs=") || strings.HasPrefix(key, "updatemaxprocs=")
	})
	advice := ""
	if !t.asBuilt.ReadsQuota {
		advice = "or rebuild after: go mod edit -go=1.25.0"
	}
	return set("GODEBUG", strings.Join(append(keys, "containermaxprocs=1", "updatemaxprocs=1"), ","), advice)
}

func (t *target) gogcChange() fix.Change {
	if t.GOGC != nil && t.GOGC.SetBy == ByProgram {
		return fix.Change{Code: "remove the call of debug.SetGCPercent(-1)", Advice: "or set GOMEMLIMIT"}
	}
	return unset("GOGC", "or set GOMEMLIMIT")
}

// memoryChange gives GOMEMLIMIT the usual part of what the process can count on.
// If the process holds more than that already, the limit has to rise.
func (t *target) memoryChange() fix.Change {
	const mebibyte = 1 << 20
	held := t.snapshot.Anonymous
	available, name := t.ceiling()
	var change fix.Change
	if share := t.room.share(held); t.room.limit > 0 && share < available {
		available, name = share, "what others leave of the memory limit"
	}
	change.Advice = "90% of " + name
	if available == 0 && t.room.limit == 0 {
		if available = t.machineMemory(); available == 0 {
			return unset("GOMEMLIMIT", "there is no memory limit to go by")
		}
		change.Advice = "90% of the machine's memory, as there is no limit to go by; less if others need a part"
	}
	if defaultMemoryLimit(available) < held && t.room.limit > 0 && name != "memory.high" && t.room.File != "" {
		available = held + held/2
		change.MemoryLimit = (t.room.others + available*int64(t.room.count) + mebibyte - 1) / mebibyte * mebibyte
		change.OnParent, change.Advice = t.room.onParent, "what it holds now does not fit in 90% of the present limit"
	}
	mebibytes := max(1, available/10*9/mebibyte)
	switch by := t.GOMEMLIMIT.SetBy; {
	case by.isCode() && t.canOverride() && change.MemoryLimit == 0 && t.room.share(held) == t.room.limit && t.room.limit > 0:
		return t.programChange(memoryCall)
	case by == ByProgram:
		change.Code, change.Advice = fmt.Sprintf("%s(%d << 20)", memoryCall, mebibytes), "the program sets it, which beats the variable"
	default:
		change.Set = map[string]string{"GOMEMLIMIT": fmt.Sprint(mebibytes, "MiB")}
	}
	return change
}

// quotaToRaise returns the cgroup whose quota should rise, and to what. It proposes
// half as much again: a throttled process does not show how much it wants.
func (t *target) quotaToRaise() (inspect.CPULevel, float64) {
	level := t.quota.CPULevel
	cores := math.Ceil(level.Cores*15-1e-9) / 10
	if usable := float64(t.CPUs); level.Cores < usable {
		cores = min(cores, usable)
	}
	if t.snapshot.InPod { // a pod's quota follows those of its containers
		return level, cores
	}
	// A quota cannot usefully pass its parent's, and v1 refuses one that does.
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

func (t *target) quotaChange() fix.Change {
	level, cores := t.quotaToRaise()
	switch {
	case cores == 0:
		return fix.Change{Advice: "raise the CPU limit of the pod or other parent; doctor can name it when it runs on the host"}
	case level.AbovePod:
		return fix.Change{Advice: "the quota of " + quantity.FormatCPU(level.Cores) + " is for all the node's pods: move some to another node"}
	}
	return fix.Change{CPULimit: cores, OnParent: t.quota.hidden || level.Path != t.ownCgroup(), Advice: "a first step; then look again"}
}
