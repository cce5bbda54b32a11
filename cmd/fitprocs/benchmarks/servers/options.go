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
	out, library                           string
	serverNames, loadNames, candidateNames []string
	extras                                 []string
	cpuLimits                              []float64
	rounds                                 int
	duration, warmUp, turn                 time.Duration
	short, fresh, reportOnly               bool
}

// shortForm holds the defaults of --short.
var shortForm = [][2]string{
	{"out", "results/servers-short"}, {"loads", "bursts,poisson-75,saturated"}, {"quotas", "1"},
	{"candidates", "default,automaxprocs,adaptive,full"}, {"rounds", "2"}, {"duration", "2s"},
}

func (o *options) declare(flags *pflag.FlagSet) {
	var short []string
	for _, setting := range shortForm {
		short = append(short, "--"+setting[0]+" "+setting[1])
	}
	flags.SortFlags = false
	flags.BoolVar(&o.short, "short", false, "a quicker form of the benchmark, which changes the defaults to "+strings.Join(short, " "))
	flags.StringSliceVar(&o.serverNames, "servers", names(servers), "servers to measure")
	flags.StringSliceVar(&o.loadNames, "loads", names(loads), "loads to apply")
	flags.Float64SliceVar(&o.cpuLimits, "quotas", []float64{1, 1.5}, "CPU limits to measure under")
	flags.Lookup("quotas").DefValue = "[1,1.5]"
	flags.StringSliceVar(&o.candidateNames, "candidates", names(candidates), "candidates to compare")
	flags.StringArrayVar(&o.extras, "extra", nil, "a further candidate, with the variables of the candidate full and then these: `NAME:VAR=VALUE,VAR=VALUE`; repeatable")
	flags.IntVar(&o.rounds, "rounds", 6, "runs of each candidate, saved ones included; an interval takes 4")
	flags.DurationVar(&o.duration, "duration", 3*time.Second, "how long a run is measured; an alternating run has this much of each load")
	flags.DurationVar(&o.warmUp, "warmup", 1200*time.Millisecond, "how long to send load before measuring")
	flags.DurationVar(&o.turn, "turn", time.Second, "how long each of the alternating loads lasts")
	flags.StringVar(&o.library, "library", "", "build against the checkout of fitprocs in this `directory` (default this one)")
	flags.StringVar(&o.out, "out", "results/servers", "`directory` for the binaries, the calibration and the runs")
	flags.BoolVar(&o.fresh, "fresh", false, "discard the saved runs first, and keep the calibration")
	flags.BoolVar(&o.reportOnly, "report", false, "print the tables of the saved runs, and measure nothing")
}

// A plan is the options, checked and resolved.
type plan struct {
	options
	servers    []server
	scenarios  []scenario
	candidates []candidate
}

// A scenario is what one sweep measures.
type scenario struct {
	server   server
	cpuLimit float64
	load     load
}

func (c scenario) String() string { return fmt.Sprintf("%s-%v-%s", c.server, c.cpuLimit, c.load) }

func (o *options) plan(flags *pflag.FlagSet) (*plan, error) {
	for _, setting := range shortForm {
		if o.short && !flags.Changed(setting[0]) {
			if err := flags.Set(setting[0], setting[1]); err != nil {
				return nil, err
			}
		}
	}
	p := &plan{options: *o}
	var chosenLoads []load
	errs := make([]error, 5)
	p.out, errs[0] = filepath.Abs(o.out)
	p.servers, errs[1] = choose("servers", servers, o.serverNames)
	chosenLoads, errs[2] = choose("loads", loads, o.loadNames)
	p.candidates, errs[3] = choose("candidates", candidates, o.candidateNames)
	p.candidates, errs[4] = withExtras(p.candidates, o.extras)
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	p.cpuLimits = slices.Compact(slices.Sorted(slices.Values(o.cpuLimits)))
	for _, cpuLimit := range p.cpuLimits {
		for _, s := range p.servers {
			for _, l := range chosenLoads {
				p.scenarios = append(p.scenarios, scenario{s, cpuLimit, l})
			}
		}
	}
	switch {
	case len(p.scenarios) == 0 || len(p.candidates) == 0:
		return nil, errors.New("there must be a server, a load, a CPU limit and a candidate")
	case p.rounds < 1 || p.duration <= 0 || p.turn <= 0 || !(p.cpuLimits[0] > 0):
		return nil, errors.New("--rounds, --duration, --turn and --quotas must be above zero")
	case p.fresh && p.reportOnly:
		return nil, errors.New("--fresh would leave --report nothing to print")
	}
	return p, nil
}

func names[T fmt.Stringer](all []T) []string {
	var list []string
	for _, item := range all {
		list = append(list, item.String())
	}
	return list
}

// choose keeps the order of all, so that the order typed does not matter.
func choose[T fmt.Stringer](flag string, all []T, wanted []string) ([]T, error) {
	for _, name := range wanted {
		if !slices.Contains(names(all), name) {
			return nil, fmt.Errorf("--%s %q is not one of %s", flag, name, strings.Join(names(all), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !slices.Contains(wanted, item.String()) }), nil
}
