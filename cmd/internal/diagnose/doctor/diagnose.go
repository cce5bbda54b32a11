package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
)

// A rule looks for one kind of problem, and returns nil if the process does not have
// it. docs/reference/findings.md describes each rule.
type rule func(*target) *Finding

var (
	// procsRules run only for a process whose GOMAXPROCS is known.
	procsRules = []rule{
		procsAboveQuota, procsBelowQuota, envOverridden, envIgnored, envPinsValue, fitprocsOverridden,
		goIgnoresLimit, parentLimitMissed, sharedQuota, throttled, throttledEarlier, procsAboveRequest,
	}
	otherRules = []rule{
		oomKilled, gcThrashing, gcOff, noMemoryLimit, memoryLimitTooHigh, memoryLimitTooLow, memoryPeak, badSetting,
		restarted, waitingForCPU, noHeapBudget,
	}
)

// Codes lists the code of every finding, sorted.
func Codes() []string {
	return []string{
		"bad-setting", "env-ignored", "env-overridden", "env-pins-value", "fitprocs-overridden", "gc-off", "gc-thrashing",
		"memory-limit-too-high", "memory-limit-too-low", "memory-peak", "no-heap-budget", "no-memory-limit", "old-go-line", "oom-killed",
		"parent-limit-missed", "procs-above-quota", "procs-above-request", "procs-below-quota", "restarted", "shared-quota",
		"throttled", "throttled-earlier", "waiting-for-cpu",
	}
}

// Diagnose turns snapshots into a report, without the findings that have one of
// the codes to ignore.
func Diagnose(scan *inspect.Result, ignore ...string) *Report {
	report := &Report{Schema: cli.Schema, Processes: []*Process{}, Unreadable: scan.Unreadable, Warnings: append([]string{}, scan.Warnings...)}
	var targets []*target
	for _, snapshot := range scan.Snapshots {
		t := newTarget(snapshot)
		report.Processes = append(report.Processes, t.Process)
		if snapshot.Binary != nil {
			targets = append(targets, t)
		}
	}
	countQuotaSharers(targets)
	findMemoryGroups(targets)
	markLargest(targets)
	for _, members := range byContainer(targets) {
		report.containers = append(report.containers, diagnoseContainer(members, ignore))
	}
	for _, p := range report.Processes {
		report.Worth = report.Worth.Plus(WorthOf(p.Findings))
	}
	slices.SortFunc(report.Processes, worstFirst)
	slices.SortStableFunc(report.containers, func(a, b *container) int { return worstFirst(a.processes[0], b.processes[0]) })
	return report
}

func (t *target) applyRules(ignore []string) {
	rules := otherRules
	if t.GOMAXPROCS != nil {
		rules = slices.Concat(procsRules, otherRules)
	}
	for _, rule := range rules {
		if f := rule(t); f != nil && !slices.Contains(ignore, f.Code) {
			t.Findings = append(t.Findings, *f)
		}
	}
	slices.SortStableFunc(t.Findings, worstFindingFirst)
}

func worstFindingFirst(a, b Finding) int { return cmp.Compare(b.Severity.Rank(), a.Severity.Rank()) }

func finding(code string, severity Severity, change Change, format string, args ...any) *Finding {
	summary := fmt.Sprintf(format, args...)
	return &Finding{Code: code, Severity: severity, Summary: summary, Message: summary, Change: change}
}

// because continues the message past its summary, with the reason.
func (f *Finding) because(format string, args ...any) *Finding {
	f.Message += fmt.Sprintf(format, args...)
	return f
}

func (f *Finding) worth(w Worth) *Finding {
	f.Worth = w
	return f
}

// capSeverity turns an error into a warning if the value is only inferred, since the
// inference may be wrong.
func (how How) capSeverity(s Severity) Severity {
	if how == Inferred && s == Error {
		return Warning
	}
	return s
}

// annotate formats a value for a message, and marks it if it is inferred.
func (how How) annotate(value any) string {
	if how == Inferred {
		return fmt.Sprint(value, " (inferred)")
	}
	return fmt.Sprint(value)
}
