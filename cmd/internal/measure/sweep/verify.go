package sweep

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/settings"
)

var errOverridden = errors.New("the candidate did not take effect")

var errNoImport = errors.New(`--adopt needs a build that has the import, since no variable does all that it does; ` +
	`add import _ "github.com/fitprocs/fitprocs/auto" to package main and build again. The sweep turns it off to measure the program as it is today`)

// withLive adds to runs the settings that the program had, or the reason why they
// are not known. It refuses the runs if those are not the candidate's.
func (s *session) withLive(t trial, runs []results.Run, live *results.Live, err error) ([]results.Run, error) {
	reason, unverified := errors.AsType[testbed.Unverified](err)
	if err != nil && !unverified {
		return nil, err
	}
	if live != nil {
		if s.Adopt && t.candidate > 0 && !live.HasImport() {
			return nil, errNoImport
		}
		if err := checkSettings(s.launch(t), *live); err != nil {
			return nil, testbed.Failure{Err: err}
		}
	}
	for i := range runs {
		runs[i].Live, runs[i].Unverified = live, string(reason)
	}
	return runs, nil
}

func checkSettings(l testbed.Launch, live results.Live) error {
	env := map[string]string{}
	for _, entry := range l.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	running := live.HasImport()
	given, _ := settings.Resolve(settings.Defaults(), settings.Code{}, settings.Env{Get: func(name string) string { return env[name] }})
	if running && given.Override.Environment { // it was told to replace them
		return nil
	}
	for _, setting := range [][3]string{
		{"GOMAXPROCS", env["GOMAXPROCS"], strconv.Itoa(live.GOMAXPROCS)},
		{"GOMEMLIMIT", asLive(env["GOMEMLIMIT"], goruntime.ParseGOMEMLIMIT), live.GOMEMLIMIT},
		{"GOGC", asLive(env["GOGC"], goruntime.ParseGOGC), live.GOGC},
	} {
		if name, want, got := setting[0], setting[1], setting[2]; want != "" && got != "" && want != got {
			return fmt.Errorf("%w: it sets %s=%s, but the program ran with %s; look for an entry script that exports it, or for code in the program that sets it",
				errOverridden, name, env[name], got)
		}
	}
	switch {
	case given.Mode != settings.Adaptive || l.Procs > 0:
	case !running:
		return errors.New("the candidate sets FITPROCS_MODE=adaptive, but fitprocs does not run in the program; import fitprocs/auto there, or leave that candidate out")
	case live.Fitprocs == results.Running && l.CPUs > 0:
		return errors.New("the candidate sets FITPROCS_MODE=adaptive, but something else has set GOMAXPROCS; run fitprocs doctor on the program to see what")
	}
	return nil
}

// asLive writes a variable's value in the form that results.Live has.
func asLive[T int | int64](text string, parse func(string) (T, bool)) string {
	if value, ok := parse(text); ok {
		return results.FormatSetting(int64(value))
	}
	return text
}
