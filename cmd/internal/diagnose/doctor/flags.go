package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// ParseIgnore checks the codes given to --ignore, and returns them in lower case.
func ParseIgnore(given []string) ([]string, error) {
	codes := make([]string, len(given))
	for i, code := range given {
		codes[i] = strings.ToLower(strings.TrimSpace(code))
		if !slices.Contains(Codes(), codes[i]) {
			return nil, cli.Usagef("--ignore %q is not the code of a finding; use one of %s", code, strings.Join(Codes(), ", "))
		}
	}
	return codes, nil
}

// ParseFailOn reads --fail-on, which is Warning if it was not given.
func ParseFailOn(given string) (Severity, error) {
	severity := cmp.Or(Severity(strings.ToLower(strings.TrimSpace(given))), Warning)
	if severity.Rank() == 0 {
		return "", cli.Usagef("--fail-on %q is not a severity; use info, warning or error", given)
	}
	return severity, nil
}
