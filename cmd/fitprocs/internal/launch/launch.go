// Package launch fits programs that cannot be rebuilt, through their environment.
package launch

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/inspect"
	"github.com/fitprocs/fitprocs/internal/logging"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// ExecCommand returns `fitprocs exec`.
func ExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec -- CMD [ARG...]",
		Short: "Run a program with GOMAXPROCS and GOMEMLIMIT fitted to its limits",
		Long: `Set GOMAXPROCS and GOMEMLIMIT, unless they are set already, and become CMD.
The PID, the signals and the exit status are CMD's own. The values are chosen
once, so restart the program after a resize.

Exits 127 if CMD is not found and 126 if it cannot be run, as a shell does.`,
		Example: `  ENTRYPOINT ["/fitprocs", "exec", "--", "/server"]`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cli.Usagef("no command to run: use fitprocs exec -- CMD [ARG...]")
			}
			path, err := find(args[0])
			if err != nil {
				return err
			}
			changes, err := plan(cmd.Context(), cmd.ErrOrStderr(), true)
			if err != nil {
				return err
			}
			for _, c := range changes {
				if err := c.apply(); err != nil {
					return err
				}
			}
			return become(path, args)
		},
	}
	cmd.Flags().SetInterspersed(false) // what follows CMD is CMD's
	return cmd
}

// EnvCommand returns `fitprocs env`.
func EnvCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "env",
		Short:   "Print the variables that exec would set, for a shell",
		Example: `  eval "$(fitprocs env)"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			changes, err := plan(cmd.Context(), cmd.ErrOrStderr(), false)
			if err != nil {
				return err
			}
			for _, c := range changes {
				if _, err := fmt.Fprintln(cmd.OutOrStdout(), c.shell()); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// change sets a variable, or with no value unsets it.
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

// isFromExec reports whether an earlier exec or env has set a variable. That is
// not the user's choice, and may be for other limits.
func isFromExec(name string) bool {
	return mark.ExecSet(os.Getenv(mark.ExecVariable), name, os.Getenv(name))
}

// plan returns the changes to make, and tells stderr why if announce is set.
func plan(ctx context.Context, stderr io.Writer, announce bool) ([]change, error) {
	s := inspect.Launch(ctx)
	p, given := &s.Plan, &s.Plan.Settings
	if err := p.Err(); err != nil {
		return nil, cli.WithStatus(cli.ExitUsage, err)
	}
	if given.Mode == settings.Off {
		return nil, nil
	}
	log := logger(stderr, given)
	if given.Mode == settings.Adaptive {
		p.Warnings = append(p.Warnings, "adaptive mode needs the library inside the program, so the values are set once")
	}
	if given.HeapBudget != (settings.HeapBudget{}) {
		p.Warnings = append(p.Warnings, "a heap budget needs the library inside the program, so GOGC is left alone")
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

// logger follows FITPROCS_LOG and FITPROCS_LOG_FORMAT. A closed pipe must not
// end us before the program has started.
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
		if v.Owner.IsHeld() {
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

func describe(name string, s inspect.Value, source string, observe bool) string {
	switch {
	case s.Owner.IsUsers():
		text := fmt.Sprintf("honouring %s=%s from the environment", name, os.Getenv(name))
		if s.Wanted > 0 {
			text += fmt.Sprintf(" (%s=env would set %d)", settings.OverrideVariable, s.Wanted)
		}
		return text
	case s.Owner.IsHeld():
		verb, reason := "set", s.Reason
		if observe {
			verb = "would set"
		}
		if source != "" {
			reason += ", from " + source
		}
		return fmt.Sprintf("%s %s=%d (%s)", verb, name, s.AtLaunch, reason)
	}
	return fmt.Sprintf("leaving %s to the runtime (%s)", name, s.Reason)
}
