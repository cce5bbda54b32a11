package launch

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/logging"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

const automemlimitVariable = "AUTOMEMLIMIT"

// change sets an environment variable, or unsets it if value is empty.
type change struct{ name, value string }

func (c change) apply() error {
	if c.value == "" {
		return os.Unsetenv(c.name)
	}
	return os.Setenv(c.name, c.value)
}

func (c change) shell() string {
	if c.value == "" {
		return "unset " + c.name
	}
	return "export " + c.name + "=" + cli.ShellQuote(c.value)
}

// isFromExec reports whether an earlier exec or env set a variable. Such a value is not
// the user's choice, and may have been chosen for other limits.
func isFromExec(name string) bool {
	return mark.ExecSet(os.Getenv(mark.ExecVariable), name, os.Getenv(name))
}

// plan returns the changes to make to the environment. It logs warnings to stderr and,
// if announce is set, the values and the reasons for them.
func plan(ctx context.Context, stderr io.Writer, announce bool) ([]change, error) {
	s, _ := inspect.Self(ctx, inspect.WhatIf{}) // a file that was refused is among the warnings
	p, given := &s.Plan, &s.Plan.Settings
	if err := p.Err(); err != nil {
		return nil, cli.WithStatus(cli.ExitUsage, err)
	}
	if given.Mode == settings.Off {
		return nil, nil
	}
	// The package automemlimit does nothing where GOMEMLIMIT is set.
	if os.Getenv(automemlimitVariable) != "" && p.Memory.Owner.IsSetByTuner() && !given.Override.Environment {
		p.Memory = inspect.Value{Owner: owner.Runtime, Reason: automemlimitVariable + " is set, so the program chooses it"}
		s.Limits.Memory.Source = ""
	}
	log := logger(stderr, given)
	if given.Mode == settings.Adaptive {
		p.Warnings = append(p.Warnings, "adaptive mode needs the library inside the program, so GOMAXPROCS is set only once; to use it, import github.com/fitprocs/fitprocs/adaptive")
	}
	if given.HeapBudget != (settings.HeapBudget{}) {
		p.Warnings = append(p.Warnings, "a heap budget needs the library inside the program, so GOGC is left alone; to use one, import github.com/fitprocs/fitprocs/heapbudget")
	}
	for _, warning := range p.Warnings {
		log(slog.LevelWarn, warning)
	}
	observe := !given.Mode.Acts()
	if announce || observe {
		log(slog.LevelInfo, describe("GOMAXPROCS", p.Procs, s.Limits.CPU.Source, observe)+"; "+describe("GOMEMLIMIT", p.Memory, s.Limits.Memory.Source, observe))
	}
	if observe {
		return nil, nil
	}
	return changes(p), nil
}

// logger returns a function that logs as FITPROCS_LOG and FITPROCS_LOG_FORMAT say. If
// stderr is a closed pipe it drops the line, because SIGPIPE would end this process
// before the program has started.
func logger(stderr io.Writer, s *settings.Settings) func(slog.Level, string) {
	stderr = logging.NoSIGPIPE(stderr)
	return func(level slog.Level, text string) {
		switch {
		case level < logging.Level(s.Log):
		case s.LogJSON:
			slog.New(slog.NewJSONHandler(stderr, nil)).Log(context.Background(), level, "fitprocs: "+text)
		case level == slog.LevelWarn:
			cli.Warnf(stderr, "%s", text)
		default:
			fmt.Fprintln(stderr, "fitprocs:", text)
		}
	}
}

func changes(p *inspect.Plan) []change {
	var all []change
	var marked []string
	add := func(name string, v inspect.Value) {
		if v.Owner.IsSetByTuner() {
			value := strconv.FormatInt(v.AtLaunch, 10)
			all, marked = append(all, change{name, value}), append(marked, name+"="+value)
		} else if isFromExec(name) {
			all = append(all, change{name: name})
		}
	}
	add("GOMAXPROCS", p.Procs)
	add("GOMEMLIMIT", p.Memory)
	if len(all) > 0 {
		all = append(all, change{mark.ExecVariable, strings.Join(marked, ",")})
	}
	return all
}

func describe(name string, v inspect.Value, source string, observe bool) string {
	value, wanted := fmt.Sprint(name, "=", v.AtLaunch), ""
	if v.Wanted > 0 {
		wanted = strconv.FormatInt(v.Wanted, 10)
	}
	if source != "" {
		v.Reason += ", from " + source
	}
	if !v.Owner.IsSetByUser() && (observe || !v.Owner.IsSetByTuner()) {
		value, v.Owner = name, owner.Runtime
	}
	return policy.Sentence(value, v.Owner, wanted, v.Reason, "to let fitprocs set it, add "+settings.OverrideVariable+"=env")
}
