package flags

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

const (
	// maxProcs keeps a typing mistake from setting GOMAXPROCS to millions.
	maxProcs       = 4096
	procsForms     = "values of GOMAXPROCS, default (which leaves it unset), or NAME:KEY=value,KEY=value for any variables"
	candidateForms = "a candidate is a number from 1 to 4096, default, or NAME:KEY=value,KEY=value"
)

var (
	envEntry = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	named    = regexp.MustCompile(`(?s)^([^:=]+):\s*([A-Za-z_]\w*=.*)$`)
	// missingComma matches a second variable after any separator but a comma, which
	// would otherwise become part of the first variable's value.
	missingComma = regexp.MustCompile(`[\s;+:&][A-Z_][A-Z0-9_]*=`)
)

// ParseCandidates reads the values of --procs. After a named environment, an
// upper-case KEY=value is a further variable, and a lower-case one continues
// the last value, as in GODEBUG=a=1,b=2.
func ParseCandidates(lists []string) ([]results.Candidate, error) {
	var all []results.Candidate
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		item = strings.TrimSpace(item)
		switch {
		case item == "":
		case len(all) > results.MaxCandidates:
			return nil, fmt.Errorf("there are over %d candidates; sweep fewer at a time", results.MaxCandidates)
		case !envEntry.MatchString(item):
			c, err := parseCandidate(item)
			if err != nil {
				return nil, err
			}
			all = append(all, c)
		case len(all) == 0 || all[len(all)-1].Env == nil:
			return nil, fmt.Errorf("%.60q has no name; write it as NAME:%.60s", item, item)
		default:
			last := &all[len(all)-1]
			if key, _, _ := strings.Cut(item, "="); key == strings.ToUpper(key) {
				last.Env = append(last.Env, item)
			} else {
				last.Env[len(last.Env)-1] += "," + item
			}
		}
	}
	for i := range all {
		if err := readEnv(&all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func parseCandidate(item string) (results.Candidate, error) {
	if keyword(item) == "default" {
		return results.Candidate{Name: "default"}, nil
	}
	if n, ok := parseProcs(item); ok {
		return numbered(n), nil
	}
	match := named.FindStringSubmatch(item)
	if match == nil {
		return results.Candidate{}, fmt.Errorf("cannot read %.60q: %s", item, candidateForms)
	}
	name := strings.TrimSpace(match[1])
	if _, err := strconv.Atoi(name); err == nil || keyword(name) == "default" {
		return results.Candidate{}, fmt.Errorf("the name %q would be confused with the candidate that sets only GOMAXPROCS; choose another name", name)
	}
	return results.Candidate{Name: name, Env: []string{match[2]}}, nil
}

func parseProcs(s string) (int, bool) {
	n, err := strconv.Atoi(s)
	return n, err == nil && n >= 1 && n <= maxProcs
}

func numbered(n int) results.Candidate {
	return results.Candidate{Name: strconv.Itoa(n), GOMAXPROCS: n}
}

// readEnv checks a named environment, and notes a GOMAXPROCS in it.
func readEnv(c *results.Candidate) error {
	for _, entry := range c.Env {
		if missingComma.MatchString(entry) {
			return fmt.Errorf("%.60q seems to hold two variables; put a comma between them", entry)
		}
		if value, ok := strings.CutPrefix(entry, "GOMAXPROCS="); ok {
			c.GOMAXPROCS, ok = parseProcs(value)
			if !ok {
				return fmt.Errorf("%.60q is not a number from 1 to %d", entry, maxProcs)
			}
		}
	}
	return nil
}

// defaultCandidates returns at least five values of GOMAXPROCS: the CPU limit
// rounded down and up, a value on either side, multiples that show the cost of too
// high a value, and the number of CPUs, which is what Go chose before 1.25.
func defaultCandidates(cpuLimit float64, cpus int) []results.Candidate {
	if cpuLimit == 0 {
		cpuLimit = float64(cpus)
	}
	up := int(math.Ceil(cpuLimit))
	values := []int{max(1, up/2), max(1, int(cpuLimit)), up, up + 1, 2 * up, max(1, cpus)}
	for factor := 4; ; factor *= 2 {
		slices.Sort(values)
		values = slices.Compact(values)
		if len(values) >= 5 {
			break
		}
		values = append(values, factor*up)
	}
	return allNumbered(values)
}

func allNumbered(values []int) []results.Candidate {
	candidates := make([]results.Candidate, len(values))
	for i, n := range values {
		candidates[i] = numbered(n)
	}
	return candidates
}
