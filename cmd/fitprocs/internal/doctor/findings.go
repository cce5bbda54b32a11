package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// patient is a Go process with the Go processes that draw on the same quota,
// itself included.
type patient struct {
	*Process
	sharers
}

type sharers struct{ count, totalProcs int }

// A rule returns its finding, or nil. docs/doctor.md states each in words.
var rules = []func(patient) *Finding{
	procsAboveQuota, procsBelowQuota, envOverridden, envIgnored, envPinsValue,
	oldGoLine, parentLimitMissed, sharedQuota, throttled, noMemoryLimit, memoryLimitTooHigh,
}

// Codes lists the code of every finding, sorted.
func Codes() []string {
	return []string{
		"env-ignored", "env-overridden", "env-pins-value", "memory-limit-too-high", "no-memory-limit", "old-go-line",
		"parent-limit-missed", "procs-above-quota", "procs-below-quota", "shared-quota", "throttled",
	}
}

// diagnose gives each Go process its findings, the most severe first.
func diagnose(processes []*Process) {
	groups := map[string]sharers{}
	for _, p := range processes {
		if key := p.facts.quotaGroup; key != "" && p.GOMAXPROCS != nil {
			groups[key] = sharers{groups[key].count + 1, groups[key].totalProcs + p.procsUnderLoad()}
		}
	}
	for _, p := range processes {
		if p.GOMAXPROCS == nil {
			continue
		}
		for _, rule := range rules {
			if f := rule(patient{p, groups[p.facts.quotaGroup]}); f != nil {
				f.Change = p.change(f)
				p.Findings = append(p.Findings, *f)
			}
		}
		slices.SortStableFunc(p.Findings, func(a, b Finding) int { return cmp.Compare(b.Severity.Rank(), a.Severity.Rank()) })
	}
}

// procsUnderLoad counts an adaptive process at its narrow end, since it runs
// wide only on quota that is to spare.
func (p *Process) procsUnderLoad() int {
	if p.isFollowed() && p.facts.mark.Flags&mark.Adapts != 0 {
		return p.facts.mark.Narrow
	}
	return p.GOMAXPROCS.Value
}

func finding(code string, severity Severity, fix, format string, args ...any) *Finding {
	return &Finding{Code: code, Severity: severity, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// atMost keeps a guess from being called an error.
func (how How) atMost(s Severity) Severity {
	if how == Inferred && s == Error {
		return Warning
	}
	return s
}

func (how How) qualify(value any) string {
	if how == Inferred {
		return fmt.Sprint(value, " (inferred)")
	}
	return fmt.Sprint(value)
}

func envOverridden(p patient) *Finding {
	const code = "env-overridden"
	if n, ok := p.envProcs(); ok && n != p.GOMAXPROCS.Value && p.GOMAXPROCS.SetBy != ByFitprocs {
		return finding(code, Warning, "grep -rnE 'runtime\\.(SetDefault)?GOMAXPROCS\\(' .  # remove the call, or the flag or setting that leads to it",
			"the environment has GOMAXPROCS=%d, but the program has changed it to %d", n, p.GOMAXPROCS.Value)
	}
	if _, ok := p.envMemory(); ok && p.GOMEMLIMIT != nil && p.GOMEMLIMIT.SetBy == ByProgram {
		return finding(code, Warning, "grep -rn 'debug\\.SetMemoryLimit(' .  # remove the call, or the flag or setting that leads to it",
			"the environment has GOMEMLIMIT=%s, but the program has changed it to %s", p.Env["GOMEMLIMIT"], p.GOMEMLIMIT)
	}
	return nil
}

func envIgnored(p patient) *Finding {
	value := p.Env["GOMAXPROCS"]
	if _, ok := p.envProcs(); ok || value == "" {
		return nil
	}
	severity, fix := Warning, "unset GOMAXPROCS"
	if p.GOMAXPROCS.SetBy == ByFitprocs {
		severity = Info
	} else if cores, err := quantity.ParseCPU(value); err == nil && cores > 0 {
		meant, _ := policy.Procs(settings.Defaults(), policy.CPU{Quota: cores})
		fix = fmt.Sprintf("GOMAXPROCS=%d  # or remove the variable", meant)
	}
	return finding("env-ignored", severity, fix,
		"Go silently ignores GOMAXPROCS=\"%s\", which is not a positive whole number; the value is %s", value, p.procs())
}

// envPinsValue speaks only where something would follow the quota otherwise.
// For an older runtime the variable is the cure.
func envPinsValue(p patient) *Finding {
	goFollows := p.facts.runtime.ReadsQuota && p.facts.runtime.Updates && !p.CPU.OnParent
	if p.GOMAXPROCS.SetBy != ByEnv || p.CPU.State != Limited || !goFollows && p.facts.mark.Flags&mark.Follows == 0 {
		return nil
	}
	return finding("env-pins-value", Info, "unset GOMAXPROCS  # unless a measurement chose this value",
		"GOMAXPROCS=%d in the environment keeps the value from following the quota when the container is resized", p.GOMAXPROCS.Value)
}

// noMemoryLimit warns once the heap's next doubling could reach the limit.
func noMemoryLimit(p patient) *Finding {
	if p.Memory.State != Limited || p.GOMEMLIMIT == nil || p.GOMEMLIMIT.Bytes != nil || p.optedOutOfMemoryLimit() {
		return nil
	}
	severity := Info
	if p.RSS >= p.Memory.Bytes/2 {
		severity = Warning
	}
	return finding("no-memory-limit", severity, p.memoryFix(),
		"GOMEMLIMIT is %s, so the collector does not know of the memory limit of %s; %s is resident",
		p.GOMEMLIMIT.How.qualify("not set"), quantity.FormatBytes(p.Memory.Bytes), quantity.FormatBytes(p.RSS))
}

func (p patient) optedOutOfMemoryLimit() bool {
	_, viaExec := p.Env[mark.ExecVariable]
	return p.GOMEMLIMIT.SetBy == ByEnv || p.facts.mark.Flags&mark.MemoryIsOff != 0 || viaExec && p.GOMEMLIMIT.SetBy == ByGo
}

// memoryLimitTooHigh wants the 5% that Go's guide to the collector leaves, at
// least, for memory that the runtime does not count.
func memoryLimitTooHigh(p patient) *Finding {
	if p.Memory.State != Limited || p.GOMEMLIMIT == nil || p.GOMEMLIMIT.Bytes == nil {
		return nil
	}
	const code = "memory-limit-too-high"
	soft, how, limit := *p.GOMEMLIMIT.Bytes, p.GOMEMLIMIT.How, quantity.FormatBytes(p.Memory.Bytes)
	switch {
	case soft > p.Memory.Bytes+maxPageSize: // the kernel rounds its limit down to a page
		return finding(code, how.atMost(Error), p.memoryFix(),
			"GOMEMLIMIT is %s, above the memory limit of %s, so the kernel acts before the collector does", how.qualify(p.GOMEMLIMIT), limit)
	case soft > p.Memory.Bytes/100*95+maxPageSize && !p.GOMEMLIMIT.SetBy.isFitprocs():
		return finding(code, Warning, p.memoryFix(),
			"GOMEMLIMIT is %s, which leaves under 5%% of the memory limit of %s for what Go does not count", how.qualify(p.GOMEMLIMIT), limit)
	}
	return nil
}

const maxPageSize = 64 << 10

func (s Setter) isFitprocs() bool { return s == ByFitprocs || s == ByExec }
