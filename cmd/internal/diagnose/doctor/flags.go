package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// Gate holds the flags with which doctor, on a host or in a cluster, gates a pipeline.
type Gate struct {
	Check  bool
	FailOn Severity
	Ignore []string
}

// Declare adds the flags to fs.
func (g *Gate) Declare(fs *pflag.FlagSet, aboutCheck string) {
	fs.BoolVar(&g.Check, "check", false, aboutCheck)
	fs.StringVar((*string)(&g.FailOn), "fail-on", "", "like --check, for findings of this `severity` or worse: info, warning or error")
	fs.StringSliceVar(&g.Ignore, "ignore", nil, "leave out the findings with this `code`, such as throttled; may be repeated")
}

// Parse checks the values as they were typed, and fills in what they imply.
func (g *Gate) Parse() error {
	typed := string(g.FailOn)
	g.Check, g.FailOn = g.Check || typed != "", cmp.Or(Severity(strings.ToLower(strings.TrimSpace(typed))), Warning)
	if g.FailOn.Rank() == 0 {
		return cli.Usagef("--fail-on %q is not a severity; use info, warning or error", typed)
	}
	for i, code := range g.Ignore {
		g.Ignore[i] = strings.ToLower(strings.TrimSpace(code))
		if !slices.Contains(Codes(), g.Ignore[i]) {
			return cli.Usagef("--ignore %q is not the code of a finding; use one of %s", code, strings.Join(Codes(), ", "))
		}
	}
	return nil
}
