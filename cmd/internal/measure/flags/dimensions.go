package flags

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// readCandidates combines the settings with every value of each further dimension.
func (s *parser) readCandidates() error {
	settings, err := ParseCandidates(s.procs)
	if err != nil {
		return fmt.Errorf("--procs: %w", err)
	}
	dimensions, err := s.dimensions()
	if err != nil {
		return err
	}
	switch {
	case s.firstGiven("procs") != "" || s.Size:
	case len(dimensions)+len(s.builds) > 0:
		settings, s.Spec.KeepProcs = []results.Candidate{{}}, true // only the variables, limits or builds are compared
	case s.Cluster:
		settings = defaultCandidates(cmp.Or(s.Spec.CPUs, 2), 0)
	default:
		settings = defaultCandidates(s.Spec.CPUs, runtime.NumCPU())
	}
	all := combine(settings, dimensions)
	if s.Size {
		all = s.atEachLimit(settings, dimensions)
	} else if len(s.builds) > 0 {
		all = s.ofEachBuild(all)
	}
	s.Spec.Candidates = all
	return s.readCheck(len(dimensions)+len(s.builds) == 0)
}

// A dimension is a list of values, each as what it adds to a candidate.
type dimension []results.Candidate

func (s *parser) dimensions() (all []dimension, err error) {
	combinations, varied := 1, map[string]bool{}
	for _, text := range s.vary {
		name, values, _ := strings.Cut(text, "=")
		name = strings.TrimSpace(name)
		var d dimension
		for value := range strings.SplitSeq(values, ",") {
			if value = strings.TrimSpace(value); value == "" {
				continue
			}
			if err := checkValue(name, value); err != nil {
				return nil, err
			}
			d = append(d, results.Candidate{Name: name + "=" + value, Env: []string{name + "=" + value}})
		}
		switch combinations *= len(d); {
		case !variableName.MatchString(name) || len(d) == 0:
			return nil, fmt.Errorf("--vary %.40q must be KEY=a,b,c, such as GOGC=100,200,400", text)
		case varied[name]:
			return nil, fmt.Errorf("--vary names %s twice; list all its values in one", name)
		case combinations > results.MaxCandidates:
			return nil, fmt.Errorf("--vary gives over %d combinations; sweep fewer at a time", results.MaxCandidates)
		}
		all, varied[name] = append(all, d), true
	}
	if len(s.memoryLimits) > 1 {
		var d dimension
		for _, limit := range s.memoryLimits[:min(len(s.memoryLimits), results.MaxCandidates+1)] {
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

func (s *parser) atEachLimit(settings []results.Candidate, dimensions []dimension) (all []results.Candidate) {
	for _, limit := range s.cpuLimits[:min(len(s.cpuLimits), results.MaxCandidates+1)] {
		if s.firstGiven("procs") == "" {
			settings = defaultSizeSettings(limit)
		}
		for _, c := range combine(settings, dimensions) {
			c.Name, c.Setting, c.CPUs = quantity.FormatCPU(limit)+": "+c.Name, c.Name, limit
			all = append(all, c)
		}
	}
	return all
}

func (s *parser) ofEachBuild(settings []results.Candidate) (all []results.Candidate) {
	for _, c := range settings {
		for _, build := range s.builds {
			c := c
			c.Name, c.Setting, c.Build = build.Name, c.Name, build
			if len(settings) > 1 {
				c.Name += " " + c.Setting
			}
			all = append(all, c)
		}
	}
	return all
}

// readCheck finds the candidate that --check names. If mayAdd is set and --procs was
// not given, it adds a missing value of GOMAXPROCS to the default candidates.
func (s *parser) readCheck(mayAdd bool) error {
	if s.Size || s.firstGiven("check") == "" {
		return nil
	}
	name := strings.TrimSpace(s.Options.check)
	plain, err := parseCandidate(name)
	has := func(name string) bool {
		return slices.ContainsFunc(s.Spec.Candidates, func(c results.Candidate) bool { return c.Name == name })
	}
	switch {
	case has(name):
	case err == nil && has(plain.Name):
		name = plain.Name
	case mayAdd && s.firstGiven("procs") == "" && err == nil && plain.Env == nil:
		s.Spec.Candidates, name = append(s.Spec.Candidates, plain), plain.Name
	default:
		return fmt.Errorf("--check %.60q is not a candidate; add it to --procs, or give a candidate's name as it appears in the report", name)
	}
	if len(s.Spec.Candidates) == 1 {
		return fmt.Errorf("--check has nothing to compare %.60q with; add another candidate to --procs", name)
	}
	s.Request.check = name
	return nil
}
