package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

func envOverridden(t *target) *Finding {
	const code = "env-overridden"
	if n, ok := t.envProcs(); ok && n != t.GOMAXPROCS.Value && t.GOMAXPROCS.SetBy != ByFitprocs {
		return finding(code, Warning, t.programChange(procsCall),
			"the environment has GOMAXPROCS=%d, but the program itself has changed it to %d", n, t.GOMAXPROCS.Value)
	}
	if _, ok := t.envMemory(); ok && t.GOMEMLIMIT != nil && t.GOMEMLIMIT.SetBy == ByProgram {
		return finding(code, Warning, t.programChange(memoryCall),
			"the environment has GOMEMLIMIT=%s, but the program itself has changed it to %s", t.Env["GOMEMLIMIT"], t.GOMEMLIMIT)
	}
	return nil
}

func envIgnored(t *target) *Finding {
	value := t.Env["GOMAXPROCS"]
	if _, ok := t.envProcs(); ok || value == "" {
		return nil
	}
	severity, change := Warning, unset("GOMAXPROCS", "")
	if t.GOMAXPROCS.SetBy == ByFitprocs {
		severity = Info
	} else if cores, err := quantity.ParseCPU(value); err == nil && cores > 0 {
		if meant, _ := policy.Procs(settings.Defaults(), policy.CPU{Quota: cores}); meant != t.GOMAXPROCS.Value {
			change = set("GOMAXPROCS", meant, "or remove the variable")
		}
	} else if t.links.Automaxprocs && t.GOMAXPROCS.Fit > 0 { // even an empty variable would turn it off
		change = set("GOMAXPROCS", t.GOMAXPROCS.Fit, "or remove the variable")
	}
	return finding("env-ignored", severity, change,
		"Go silently ignores GOMAXPROCS=\"%s\"", value).
		because(", because it is not a positive whole number; the GOMAXPROCS in effect is %s", t.procsText())
}

// envPinsValue reports the variable only if GOMAXPROCS would fit and follow the CPU
// limit without it. In any other process the variable is what we recommend.
func envPinsValue(t *target) *Finding {
	if t.GOMAXPROCS.SetBy != ByEnv || !t.fitsWithoutVariable() {
		return nil
	}
	return finding("env-pins-value", Info, unset("GOMAXPROCS", "keep the variable if you have measured that this value works best"),
		"GOMAXPROCS=%d in the environment keeps the value constant", t.GOMAXPROCS.Value).
		because("; without the variable, GOMAXPROCS would follow the CPU limit when that changes")
}

// librarySetsValues reports whether fitprocs runs in the process, in a mode that sets values.
func (t *target) librarySetsValues() bool {
	flags := t.live.Mark.Flags
	return flags&(mark.Follows|mark.SetsProcs|mark.SetsMemory) != 0 || flags&mark.Running != 0 && t.snapshot.Plan.Settings.Mode == settings.Once
}

func fitprocsOverridden(t *target) *Finding {
	if !t.librarySetsValues() {
		return nil
	}
	plan := &t.snapshot.Plan
	report := func(name, call string, by Setter, value, wanted string) *Finding {
		who := "other code in the program"
		if by != ByProgram {
			who = string(by)
		}
		if value == wanted {
			return finding("fitprocs-overridden", Info, t.programChange(call),
				"the program uses the fitprocs library, but %s has set %s", who, name).
				because(", so fitprocs leaves it alone and it will not follow a change of the limit")
		}
		return finding("fitprocs-overridden", Warning, t.programChange(call),
			"the fitprocs library would set %s to %s, but %s has set it to %s", name, wanted, who, value).because(", so fitprocs leaves it alone")
	}
	if by := t.GOMAXPROCS.SetBy; by.isCode() && plan.Procs.Wanted > 0 {
		return report("GOMAXPROCS", procsCall, by, fmt.Sprint(t.GOMAXPROCS.Value), fmt.Sprint(plan.Procs.Wanted))
	}
	if t.GOMEMLIMIT != nil && t.GOMEMLIMIT.SetBy.isCode() && plan.Memory.Wanted > 0 && t.live.Mark.Flags&mark.MemoryIsOff == 0 {
		return report("GOMEMLIMIT", memoryCall, t.GOMEMLIMIT.SetBy, t.GOMEMLIMIT.String(), quantity.FormatBytes(plan.Memory.Wanted))
	}
	return nil
}

func badSetting(t *target) *Finding {
	var names, messages []string
	for _, bad := range t.snapshot.Plan.BadSettings {
		names, messages = append(names, bad.Name), append(messages, bad.Message)
	}
	if len(names) == 0 {
		return nil
	}
	change := Change{Unset: slices.Compact(slices.Sorted(slices.Values(names))), Advice: "or correct the variable instead of removing it"}
	return finding("bad-setting", Warning, change, "%s", strings.Join(messages, "; "))
}

func (s Setter) isFitprocs() bool { return s == ByFitprocs || s == ByExec }

// isCode reports whether a call in the program, other than fitprocs' own, set the value.
func (s Setter) isCode() bool { return s == ByProgram || s == ByAutomaxprocs || s == ByAutomemlimit }
