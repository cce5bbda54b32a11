package flags

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// readSettings reads --procs, and the dimensions that each of its settings is combined with.
func (p *Parser) readSettings() ([]results.Candidate, []dimension, error) {
	settings, err := ParseCandidates(p.procs)
	if err != nil {
		return nil, nil, fmt.Errorf("--procs: %w", err)
	}
	dimensions, err := p.dimensions()
	return settings, dimensions, err
}

// A dimension is a list of values, each as what it adds to a candidate.
type dimension []results.Candidate

func (p *Parser) dimensions() (all []dimension, err error) {
	combinations, varied := 1, map[string]bool{}
	for _, text := range p.vary {
		name, values, _ := strings.Cut(text, "=")
		name = strings.TrimSpace(name)
		var d dimension
		for value := range strings.SplitSeq(values, ",") {
			value = strings.TrimSpace(value)
			if value == "" {
				continue
			}
			if err := checkValue(name, value); err != nil {
				return nil, err
			}
			d = append(d, results.Candidate{Name: name + "=" + value, Env: []string{name + "=" + value}})
		}
		combinations *= len(d)
		switch {
		case !variableName.MatchString(name) || len(d) == 0:
			return nil, fmt.Errorf("--vary %.40q must be KEY=a,b,c, such as GOGC=100,200,400", text)
		case varied[name]:
			return nil, fmt.Errorf("--vary names %s twice; list all its values in one", name)
		case combinations > results.MaxCandidates:
			return nil, fmt.Errorf("--vary gives over %d combinations; sweep fewer at a time", results.MaxCandidates)
		}
		all, varied[name] = append(all, d), true
	}
	if len(p.memoryLimits) > 1 {
		var d dimension
		for _, limit := range p.memoryLimits[:min(len(p.memoryLimits), results.MaxCandidates+1)] {
			d = append(d, results.Candidate{Name: "memory=" + quantity.FormatBytes(limit), MemoryBytes: limit})
		}
		all = append(all, d)
	}
	return all, nil
}

// checkValue refuses a value that Go would ignore or crash on, and one that would
// put a secret in the reports.
func checkValue(name, value string) error {
	_, validLimit := goruntime.ParseGOMEMLIMIT(value)
	_, validGOGC := goruntime.ParseGOGC(value)
	switch {
	case name == "GOMAXPROCS":
		return fmt.Errorf("--vary cannot vary %s, which belongs in --procs", name)
	case sweep.IsSecretName(name):
		return fmt.Errorf("--vary would put the values of %s in the reports; give each candidate a name instead, as in --procs a:%[1]s=…", name)
	case name == "GOMEMLIMIT" && !validLimit:
		return fmt.Errorf("--vary has GOMEMLIMIT=%.40s, which Go does not accept; write it as 200MiB, or off", value)
	case name == "GOGC" && !validGOGC:
		return fmt.Errorf("--vary has GOGC=%.40s, which Go does not accept; write a whole number, or off", value)
	}
	return nil
}

func combine(all []results.Candidate, dimensions []dimension) []results.Candidate {
	for _, d := range dimensions {
		var next []results.Candidate
		for _, c := range all {
			for _, value := range d {
				next = append(next, results.Candidate{
					Name: strings.TrimSpace(c.Name + " " + value.Name), GOMAXPROCS: c.GOMAXPROCS,
					Env: slices.Concat(c.Env, value.Env), MemoryBytes: cmp.Or(value.MemoryBytes, c.MemoryBytes),
				})
			}
		}
		all = next
	}
	return all
}
