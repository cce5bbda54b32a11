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
		goIgnoresLimit, parentLimitMissed, sharedQuota, throttled,
	}
	otherRules = []rule{gcThrashing, gcOff, noMemoryLimit, memoryLimitTooHigh, memoryLimitTooLow, badSetting}
)

// Codes lists the code of every finding, sorted.
func Codes() []string {
	return []string{
		"bad-setting", "env-ignored", "env-overridden", "env-pins-value", "fitprocs-overridden", "gc-off", "gc-thrashing",
		"memory-limit-too-high", "memory-limit-too-low", "no-memory-limit", "old-go-line",
		"parent-limit-missed", "procs-above-quota", "procs-below-quota", "shared-quota", "throttled",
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
	changes := map[string][]*Change{}
	for _, t := range targets {
		t.applyRules(ignore)
		// The processes of a container or a service get their variables from one
		// place, so their fixes must not contradict one another.
		key := cmp.Or(t.ContainerID, t.serviceCgroup(), fmt.Sprint(t.PID))
		for i := range t.Findings {
			changes[key] = append(changes[key], &t.Findings[i].Change)
		}
	}
	for _, together := range changes {
		reconcile(together...)
	}
	for _, t := range targets {
		for i := range t.Findings {
			t.Findings[i].Fix = t.Findings[i].Change.Render(t.place())
		}
	}
	slices.SortFunc(report.Processes, worstFirst)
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
	slices.SortStableFunc(t.Findings, func(a, b Finding) int { return cmp.Compare(b.Severity.Rank(), a.Severity.Rank()) })
}

func finding(code string, severity Severity, change Change, format string, args ...any) *Finding {
	return &Finding{Code: code, Severity: severity, Message: fmt.Sprintf(format, args...), Change: change}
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
