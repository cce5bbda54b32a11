package inspect

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// WhatIf holds limits and variables to assume in place of the real ones. A zero field
// assumes nothing.
type WhatIf struct {
	CPUs   float64
	Memory int64
	Env    map[string]string // only for another process
}

// WhatIfSource is the source of an assumed limit.
const WhatIfSource = "the command line"

func (w WhatIf) apply(r *limits.Reading, problems *settings.Problems) {
	if w.CPUs > 0 {
		r.CPU = limits.CPU{State: limits.Limited, Cores: w.CPUs, Source: WhatIfSource}
		r.Cgroup.Leaf = w.CPUs
		r.Errs[limits.CPUCgroup], r.Errs[limits.CPUJob], r.Errs[limits.CPULimitFile] = nil, nil, nil
		if needed, _ := policy.Procs(settings.Defaults(), policy.CPU{Quota: w.CPUs}); needed > r.CPUs {
			problems.Warnf("this assumes a machine with %d usable CPUs; here there are %d", needed, r.CPUs)
			r.CPUs = needed
		}
	}
	if w.Memory > 0 {
		r.Memory, r.MemoryIsShared = limits.Memory{State: limits.Limited, Bytes: w.Memory, Source: WhatIfSource}, false
		r.Errs[limits.MemoryCgroup], r.Errs[limits.MemoryJob], r.Errs[limits.MemoryLimitFile] = nil, nil, nil
	}
}

// sources are where one process's settings and limits come from.
type sources struct {
	env      settings.Env
	reader   *limits.Reader
	platform limits.Platform
	whatIf   WhatIf
}

func envOf(variables map[string]string) settings.Env {
	var entries []string
	for name, value := range variables {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return settings.EnvOf(entries)
}

func resolve(env settings.Env) (settings.Settings, settings.Problems) {
	return settings.Resolve(settings.Defaults(), settings.Code{}, env)
}

// plan reads the limits and decides as the library would at a program's start.
func (s *Snapshot) plan(from sources) *limits.Reading {
	given, problems := resolve(from.env)
	r := from.reader.Read(&given, &from.platform)
	from.whatIf.apply(&r, &problems)
	s.Limits = Limits{CPU: r.CPU, Memory: r.Memory, CPUs: r.CPUs, Request: r.Request, LeafQuota: r.Cgroup.Leaf}
	s.Limits.CPU.Source, s.Limits.Memory.Source = Printable(r.CPU.Source), Printable(r.Memory.Source)

	p := policy.Decide(policy.Inputs{Settings: given, Problems: problems, Reading: r, Platform: from.platform})
	values := p.AtLaunch()
	budget := p.DescribeHeapBudget(values)
	s.Plan = Plan{
		Settings: given,
		Procs:    newValue(p.Procs.Wanted, values.Procs), Memory: newValue(p.Memory.Wanted, values.Memory), GOGC: newValue(p.GOGC.Wanted, values.GOGC),
		HeapBudget: budget.Value, HeapBudgetReason: budget.Reason,
		BadSettings: badSettings(from.env, p.Problems.Errors, &r),
	}
	for _, warning := range p.Warnings(values, policy.Libraries{}) {
		s.Plan.Warnings = append(s.Plan.Warnings, validUTF8(warning))
	}
	return &r
}

func newValue(wanted policy.Wanted, atLaunch owner.InForce) Value {
	return Value{wanted.Value, wanted.Reason, atLaunch.Value, atLaunch.State}
}

var fileSettings = []struct {
	source   limits.Source
	variable string
}{
	{limits.CPULimitFile, settings.CPULimitVariable},
	{limits.MemoryLimitFile, settings.MemoryLimitVariable},
	{limits.RequestFile, settings.CPURequestVariable},
}

func badSettings(env settings.Env, invalid []*settings.Error, r *limits.Reading) (bad []BadSetting) {
	for _, err := range invalid {
		bad = append(bad, BadSetting{err.Name, Printable(err.Error()), true})
	}
	for _, entry := range env.Entries {
		if name, _, _ := strings.Cut(entry, "="); isSetting(name) {
			// Every value is empty here, so the only possible warning is about the
			// name.
			_, problems := resolve(settings.Env{Get: func(string) string { return "" }, Entries: []string{entry}})
			for _, warning := range problems.Warnings {
				bad = append(bad, BadSetting{Name: Printable(name), Message: Printable(warning)})
			}
		}
	}
	for _, setting := range fileSettings {
		// The process may be able to read a file that we could not, or chose not to.
		if err := r.Errs[setting.source]; err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errNotSmallFile) {
			bad = append(bad, BadSetting{Name: setting.variable, Message: Printable(setting.variable + " names a file from which no number can be read: " + err.Error())})
		}
	}
	return bad
}

// Err reports the settings whose values are invalid.
func (p *Plan) Err() error {
	var errs []error
	for _, bad := range p.BadSettings {
		if bad.Invalid {
			errs = append(errs, errors.New(bad.Message))
		}
	}
	return errors.Join(errs...)
}
