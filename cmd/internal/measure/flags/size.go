package flags

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const (
	// defaultErrors is the share of requests that an objective lets fail.
	defaultErrors = 0.001
	// Go collects at least every two minutes, and memory can rise until it has. It takes
	// twice as long to see that it stays level afterwards.
	defaultMemoryWait = 10 * time.Minute
)

// Size declares on fs the flags of a search for the smallest CPU limit.
func Size(fs *pflag.FlagSet, place Place) *Parser {
	p := newParser(place, "fitprocs-size-")
	own, forBatch, withoutMemory := p.flags, "; for a batch job, its deadline, such as time=5m", "one is chosen"
	if place == InCluster {
		forBatch, withoutMemory = "", "the workload's own, or else one is chosen"
	}
	own.StringVar(&p.cpus, "cpus", "", "CPU `limits` to choose from, such as 0.5,1,2")
	slo := own.String("slo", "", "the latency `objective`, such as p99=50ms; up to 0.1% of requests may fail, or more if you add ,errors=1%"+forBatch)
	own.BoolVar(&p.Spec.NoCPULimit, "no-cpu-limit", false, "choose a CPU request from --cpus, for a pod that has no CPU limit")
	own.StringVar(&p.memory, "memory", "", "memory `limit` to test, such as 512Mi (default: "+withoutMemory+")")
	memoryWait := own.Duration("memory-wait", defaultMemoryWait, "the longest to wait for memory to stop rising; with 0, no memory limit is chosen")
	own.StringArrayVar(&p.procs, "procs", nil, "`settings` to try at each CPU limit: "+procsForms+
		" (default: the limit rounded down and up, Go's choice, and adaptive mode)")
	p.variableFlags()
	if place == OnHost {
		p.hostFlags("")
	}
	own.StringArrayVar(&p.rates, "rate", nil, "the `rate` that one replica must handle, in requests a second")
	own.IntVarP(&p.connections, "connections", "c", 0, "the most connections to open (default 256)")
	p.loadFlags()
	p.requestFlags("")
	own.IntVar(&p.Spec.Rounds, "rounds", defaultRounds, "the most times to run any one setting at one CPU limit")
	mustHold := own.Bool("check", false, "exit with status 3 if no CPU limit holds the objective")
	p.runFlags()
	p.addTo(fs)

	p.steps = []func() error{
		p.readCPULimits, p.readLimits, p.readProgram, p.readContainer, p.readEnvironment, p.checkOneOfEach,
		p.readSettingsAtEachLimit, p.readLoads, p.readTimes,
		func() error {
			if *mustHold {
				p.check = checkALimitHolds
			}
			p.Spec.MemoryWaitS = memoryWait.Seconds()
			if p.isBatch() {
				return p.readDeadline(*slo)
			}
			return p.readObjective(*slo)
		},
		p.readRequests, p.readRuns,
	}
	return p
}

func checkALimitHolds(r *results.Results) error {
	if r.Sizing.CPUs == nil {
		return cli.WithStatus(cli.ExitCheck, errors.New("check failed: the runs do not show that any CPU limit holds the objective"))
	}
	return nil
}

// checkOneOfEach refuses what only a sweep can compare.
func (p *Parser) checkOneOfEach() error {
	rates, err := parseRates(p.rates)
	switch {
	case len(p.memoryLimits) > 1:
		return errors.New("size takes one --memory; compare several with sweep")
	case len(p.builds) > 0:
		return errors.New("size takes one --image")
	case p.isBatch() && len(p.rates) > 0:
		return p.noRequestError()
	case p.isBatch():
		return nil
	case err == nil && len(rates) != 1:
		return errors.New("size needs one --rate: the requests a second that one replica must handle")
	}
	return err
}

// splitList splits a list as people type it.
func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (p *Parser) readCPULimits() error {
	for _, item := range splitList(p.cpus) {
		limit, err := quantity.ParseCPU(item)
		if err != nil || limit == 0 {
			return fmt.Errorf("--cpus has %.40q, which is not a CPU limit; write them as 0.5,1,2 or 250m,500m", item)
		}
		p.cpuLimits = append(p.cpuLimits, limit)
	}
	if len(p.cpuLimits) == 0 {
		return errors.New("there are no limits to choose from; list them, as in --cpus 0.5,1,2")
	}
	slices.Sort(p.cpuLimits)
	p.Spec.CPUs, p.cpuLimits = 0, slices.Compact(p.cpuLimits)
	return nil
}

func (p *Parser) readSettingsAtEachLimit() error {
	settings, dimensions, err := p.readSettings()
	if err != nil {
		return err
	}
	for _, limit := range p.cpuLimits[:min(len(p.cpuLimits), results.MaxCandidates+1)] {
		if p.firstGiven("procs") == "" {
			settings = defaultSizeSettings(limit, p.Spec.NoCPULimit)
		}
		for _, c := range combine(settings, dimensions) {
			c.Name, c.Setting, c.CPUs = quantity.FormatCPU(limit)+": "+c.Name, c.Name, limit
			p.Spec.Candidates = append(p.Spec.Candidates, c)
		}
	}
	return nil
}

// defaultSizeSettings returns what "fitprocs size" tries at a CPU limit: the limit
// rounded down and up, Go's own choice, and adaptive mode, which needs a limit.
func defaultSizeSettings(limit float64, isRequest bool) []results.Candidate {
	up := int(math.Ceil(limit))
	fixed := allNumbered(slices.Compact([]int{max(1, int(limit)), up, max(2, up)}))
	if isRequest {
		return fixed
	}
	return append(fixed, results.Candidate{Name: "adaptive", Env: []string{results.AdaptiveMode}})
}

var objectiveTerm = regexp.MustCompile(`^(p[\d.]+|errors|time) *= *(.+)$`)

func (p *Parser) readDeadline(slo string) error {
	const maxDeadline = 30 * 24 * time.Hour
	term := objectiveTerm.FindStringSubmatch(keyword(slo))
	if term == nil || term[1] != "time" {
		return fmt.Errorf("%w and a --rate; or, for a batch job, give its deadline, as in --slo time=5m", p.noRequestError())
	}
	deadline, err := time.ParseDuration(strings.ReplaceAll(term[2], " ", ""))
	switch {
	case err != nil || deadline <= 0 || deadline > maxDeadline:
		return fmt.Errorf("cannot read the deadline %.40q in --slo; write it as time=90s or time=1h30m", term[2])
	case p.Spec.Timeout > 0 && p.Spec.Timeout <= deadline:
		return errors.New("the job would be stopped before it missed the --slo; raise --timeout above it")
	}
	p.Spec.Objective = &results.Objective{DeadlineS: deadline.Seconds()}
	return nil
}

func (p *Parser) readObjective(slo string) error {
	o := &results.Objective{Errors: defaultErrors}
	const form = "write it as p99=50ms, with p50, p90, p99 or p99.9, and optionally add ,errors=1%"
	for _, item := range splitList(slo) {
		term := objectiveTerm.FindStringSubmatch(keyword(item))
		if term == nil {
			return fmt.Errorf("cannot read %.40q in --slo; %s", item, form)
		}
		name, value := term[1], strings.ReplaceAll(term[2], " ", "")
		if name == "time" {
			return fmt.Errorf("--slo time= is the deadline of a batch job, and this is a server; %s", form)
		}
		if name == "errors" {
			share, err := ParsePercent(value)
			if err != nil || share >= 1 {
				return fmt.Errorf("--slo allows errors in %.40q of the requests; write a share under 100%%, such as 1%%", value)
			}
			o.Errors = share
			continue
		}
		latency, err := time.ParseDuration(value)
		percentile := map[string]float64{"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9}[name]
		switch {
		case err != nil || latency <= 0 || percentile == 0:
			return fmt.Errorf("cannot read %.40q in --slo; %s", item, form)
		case o.Percentile != 0:
			return errors.New("--slo has two latencies, and takes one; keep the one that is harder to meet")
		}
		o.Percentile, o.Ms = percentile, latency.Seconds()*1000
	}
	if o.Percentile == 0 {
		return fmt.Errorf("there is no latency objective; add --slo, and %s", form)
	}
	if o.Ms >= cmp.Or(p.Spec.Timeout, sweep.DefaultTimeout).Seconds()*1000 {
		return errors.New("requests would time out before they missed the --slo; raise --timeout above it")
	}
	p.Spec.Objective = o
	return nil
}
