package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// options are the flags, as typed.
type options struct {
	out, library                                       string
	suiteNames, serverNames, loadNames, candidateNames []string
	extras                                             []string
	within                                             float64
	rounds                                             int
	duration                                           time.Duration
	short, fresh, reportOnly                           bool
}

// shortForm holds the defaults of --short.
var shortForm = [][2]string{
	{"out", "results/servers-short"}, {"suites", "main"}, {"candidates", "automaxprocs,heapbudget,adaptive"}, {"rounds", "2"},
}

func (o *options) declare(flags *pflag.FlagSet) {
	var short []string
	for _, setting := range shortForm {
		short = append(short, "--"+setting[0]+" "+setting[1])
	}
	flags.SortFlags = false
	flags.BoolVar(&o.short, "short", false, "a quicker form for tuning, which changes the defaults to "+strings.Join(short, " "))
	flags.StringSliceVar(&o.suiteNames, "suites", names(suites), "groups of measurements to take")
	flags.StringSliceVar(&o.serverNames, "servers", names(servers), "within those, the servers to measure")
	flags.StringSliceVar(&o.loadNames, "loads", names(loads), "the loads to apply")
	flags.StringSliceVar(&o.candidateNames, "candidates", names(candidates), "the candidates to compare")
	flags.StringArrayVar(&o.extras, "extra", nil, "a further candidate, with the variables of heapbudget and then these: `NAME:VAR=VALUE,VAR=VALUE`; repeatable")
	flags.Float64Var(&o.within, "within", 8, "end a suite once its mean ratios of p99 and throughput are known to within this `percent`")
	flags.IntVar(&o.rounds, "rounds", 30, "or after this many runs of each candidate, saved ones included")
	flags.DurationVar(&o.duration, "duration", 2*time.Second, "how long each load is measured in a run")
	flags.StringVar(&o.library, "library", "", "build against the checkout of fitprocs in this `directory` (default this one)")
	flags.StringVar(&o.out, "out", "results/servers", "`directory` for the binaries and the runs")
	flags.BoolVar(&o.fresh, "fresh", false, "discard the saved runs of these suites first")
	flags.BoolVar(&o.reportOnly, "report", false, "print the tables of the saved runs, and measure nothing")
}

// A plan is the options, checked and resolved.
type plan struct {
	options
	suites []suite
}

func (o *options) plan(flags *pflag.FlagSet) (*plan, error) {
	for _, setting := range shortForm {
		if o.short && !flags.Changed(setting[0]) {
			if err := flags.Set(setting[0], setting[1]); err != nil {
				return nil, err
			}
		}
	}
	extras, badExtra := parseExtras(o.extras)
	out, badOut := filepath.Abs(o.out)
	if err := errors.Join(badExtra, badOut,
		checkNames("suites", suites, o.suiteNames), checkNames("servers", servers, o.serverNames),
		checkNames("loads", loads, o.loadNames), checkNames("candidates", candidates, o.candidateNames),
	); err != nil {
		return nil, err
	}
	p := &plan{options: *o}
	p.out = out
	for _, s := range choose(suites, o.suiteNames) {
		s.candidates, s.scenarios = append(choose(s.candidates, o.candidateNames), extras...), o.chooseScenarios(s)
		if len(s.candidates) > 0 && len(s.scenarios) > 0 {
			p.suites = append(p.suites, s)
		}
	}
	switch {
	case len(p.suites) == 0:
		return nil, errors.New("none of those suites has one of those servers, with one of those loads and candidates")
	case p.rounds < 1 || p.duration <= 0 || !(p.within > 0):
		return nil, errors.New("--rounds, --duration and --within must be above zero")
	case p.fresh && p.reportOnly:
		return nil, errors.New("--fresh would leave --report nothing to print")
	}
	return p, nil
}

func (o *options) chooseScenarios(s suite) []scenario {
	var chosen []scenario
	for _, c := range s.scenarios {
		c.loads = choose(c.loads, o.loadNames)
		if len(c.loads) > 0 && slices.Contains(o.serverNames, c.server.name) {
			chosen = append(chosen, c)
		}
	}
	return chosen
}

func names[T fmt.Stringer](all []T) []string {
	var list []string
	for _, item := range all {
		list = append(list, item.String())
	}
	return list
}

func checkNames[T fmt.Stringer](flag string, all []T, wanted []string) error {
	for _, name := range wanted {
		if !slices.Contains(names(all), name) {
			return fmt.Errorf("--%s %q is not one of %s", flag, name, strings.Join(names(all), ", "))
		}
	}
	return nil
}

// choose keeps the order of all, so that the order typed does not matter.
func choose[T fmt.Stringer](all []T, wanted []string) []T {
	return only(all, func(item T) bool { return slices.Contains(wanted, item.String()) })
}

func only[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}
