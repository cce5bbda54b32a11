package flags

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/report"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// Sweep declares the flags of a sweep on fs.
func Sweep(fs *pflag.FlagSet, place Place) *Parser {
	p := newParser(place, "fitprocs-sweep-")
	own, spec := p.flags, &p.Spec
	without := "the program has no CPU limit"
	if place == InCluster {
		without = "the workload's own limit is used"
	}
	own.StringVar(&p.cpus, "cpus", "", "CPU `limit`, such as 1.5 or 500m; without it, "+without)
	own.StringVar(&p.memory, "memory", "", "memory `limit`, such as 512Mi, or several to compare, such as 256Mi,512Mi")
	own.StringArrayVar(&p.procs, "procs", nil, "`candidates` to compare: "+procsForms+" (default: at least five values around the CPU limit)")
	own.BoolVar(&spec.Adopt, "adopt", false, "compare the program as it is today with each of fitprocs' imports; it must be built with one of them")
	p.variableFlags()
	if place == OnHost {
		own.StringArrayVar(&p.programs, "program", nil, "one of the builds to compare, as `NAME=PATH`; the words after -- go to each; repeatable")
		p.hostFlags("; repeat it as NAME=IMAGE to compare builds")
		own.StringVar(&spec.Driver, "driver", spec.Driver, "load `generator`: builtin, wrk or hey")
		own.StringVar(&p.metric, "metric", "", "judge a batch program by a number in its output: the first group of this `regexp`")
		own.StringVar(&p.better, "better", "", "`which` --metric is better: higher or lower (default higher for --goal throughput, else lower)")
	}
	own.IntVarP(&p.connections, "connections", "c", 0, "how many connections send at full load, each as soon as it has its answer (default 8); "+
		"with --rate, the most connections to open (default 256)")
	own.StringArrayVar(&p.rates, "rate", nil, "send requests at these fixed `rates`, in requests a second, such as 200,400, instead of at full load")
	own.DurationVar(&spec.Alternate, "alternate", 0, "switch between each --rate and full load at this interval, without restarting the program")
	p.loadFlags()
	p.requestFlags("; without one the program is timed until it exits")
	own.IntVar(&spec.Rounds, "rounds", defaultRounds, "how many times to run each candidate")
	own.StringVar((*string)(&spec.Goal), "goal", string(spec.Goal), "`figure` to judge by: p99, p50, throughput, cpu or memory")
	check := own.String("check", "", "exit with status 3 if another candidate is clearly better than this `candidate`")
	p.runFlags()
	p.addTo(fs)

	p.steps = []func() error{
		p.readCPULimit, p.readLimits, p.readProgram, p.readContainer, p.readEnvironment,
		func() error { return p.readCandidates(*check) },
		p.readLoads, p.readTimes, p.readRequests, p.readRuns,
	}
	return p
}

func (p *Parser) readCPULimit() error {
	if p.firstGiven("cpus") == "" {
		return nil
	}
	if err := p.readCPULimits(); err != nil || strings.Contains(p.cpus, ",") {
		return fmt.Errorf("--cpus %.40q is not a CPU limit; write one such as 1.5 or 500m (fitprocs size takes several)", p.cpus)
	}
	p.Spec.CPUs = p.cpuLimits[0]
	return nil
}

func (p *Parser) readCandidates(check string) error {
	if p.Spec.Adopt {
		return p.readImports()
	}
	settings, dimensions, err := p.readSettings()
	if err != nil {
		return err
	}
	onlyProcsVary := len(dimensions)+len(p.builds) == 0
	switch {
	case p.firstGiven("procs") != "":
	case !onlyProcsVary:
		settings, p.Spec.KeepProcs = []results.Candidate{{}}, true
	case p.place == InCluster:
		const assumedLimit = 2 // the node's CPUs are not known yet
		settings = defaultCandidates(cmp.Or(p.Spec.CPUs, assumedLimit), 0)
	default:
		settings = defaultCandidates(p.Spec.CPUs, runtime.NumCPU())
	}
	p.Spec.Candidates = combine(settings, dimensions)
	if len(p.builds) > 0 {
		p.Spec.Candidates = p.ofEachBuild(p.Spec.Candidates)
	}
	return p.readCheck(check, onlyProcsVary)
}

func (p *Parser) ofEachBuild(settings []results.Candidate) (all []results.Candidate) {
	for _, c := range settings {
		for _, build := range p.builds {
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
func (p *Parser) readCheck(name string, mayAdd bool) error {
	if p.firstGiven("check") == "" {
		return nil
	}
	name = strings.TrimSpace(name)
	plain, err := parseCandidate(name)
	has := func(name string) bool {
		return slices.ContainsFunc(p.Spec.Candidates, func(c results.Candidate) bool { return c.Name == name })
	}
	switch {
	case has(name):
	case err == nil && has(plain.Name):
		name = plain.Name
	case mayAdd && p.firstGiven("procs") == "" && err == nil && plain.Env == nil:
		p.Spec.Candidates, name = append(p.Spec.Candidates, plain), plain.Name
	default:
		return fmt.Errorf("--check %.60q is not a candidate; add it to --procs, or give a candidate's name as it appears in the report", name)
	}
	if len(p.Spec.Candidates) == 1 {
		return fmt.Errorf("--check has nothing to compare %.60q with; add another candidate to --procs", name)
	}
	p.check = func(r *results.Results) error { return report.Check(r, name) }
	return nil
}
