package sweepflags

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/lazy"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/runner"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// The kernel's bounds on a quota and its period.
const (
	minQuota  = time.Millisecond
	maxPeriod = time.Second
)

const (
	// minMemory is Docker's least; it also catches a missing suffix.
	minMemory = 6 << 20
	// defaultErrors is the share of requests that an objective lets fail.
	defaultErrors = 0.001
)

// items splits a list as people type it.
func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (s *setup) readLimits() error {
	if err := errors.Join(s.readCPUs(), s.readMemory()); err != nil {
		return err
	}
	s.Spec.Period = s.period.Truncate(time.Microsecond)
	hasQuota := len(s.limits) > 0
	confined := hasQuota || len(s.memories) > 0
	switch {
	case !hasQuota && s.given("period") != "":
		return errors.New("--period is the period of a quota; add --cpus")
	case s.period < minQuota || s.period > maxPeriod:
		return fmt.Errorf("--period %v is outside the kernel's range, 1ms to 1s", s.period)
	case hasQuota && s.limits[0]*float64(s.Spec.Period)+0.5 < float64(minQuota):
		return fmt.Errorf("--cpus %g is under 1 ms in each period, the kernel's least; raise it or --period", s.limits[0])
	case confined && s.runner == runner.None:
		return errors.New("--runner none sets no limits; choose another runner, or leave out --cpus and --memory")
	case !confined && s.runner == runner.Systemd:
		return errors.New("--runner systemd has no limit to set; add --cpus")
	}
	return oneOf("runner", s.runner, runner.Auto, runner.Cgroup, runner.Systemd, runner.Docker, runner.None)
}

func (s *setup) readCPUs() error {
	if !s.Size {
		if s.given("cpus") == "" {
			return nil
		}
		quota, err := quantity.ParseCPU(s.cpus)
		if err != nil || quota == 0 {
			return fmt.Errorf("--cpus %.40q is no quota; write one such as 1.5 or 500m (fitprocs size takes several)", s.cpus)
		}
		s.Spec.CPUs, s.limits = quota, []float64{quota}
		return nil
	}
	for _, item := range items(s.cpus) {
		limit, err := quantity.ParseCPU(item)
		if err != nil || limit == 0 {
			return fmt.Errorf("--cpus has %.40q, which is no CPU limit; write them as 0.5,1,2 or 250m,500m", item)
		}
		s.limits = append(s.limits, limit)
	}
	if len(s.limits) == 0 {
		return errors.New("there are no limits to choose from; list them, as in --cpus 0.5,1,2")
	}
	slices.Sort(s.limits)
	s.Spec.CPUs, s.limits = 0, slices.Compact(s.limits)
	return nil
}

func (s *setup) readMemory() error {
	if s.given("memory") == "" {
		return nil
	}
	for item := range strings.SplitSeq(s.memory, ",") {
		limit, err := quantity.ParseBytes(item)
		if err != nil || limit < minMemory {
			return fmt.Errorf("--memory %.40q is no limit of 6Mi or more; write one such as 512Mi or 2G", item)
		}
		s.memories = append(s.memories, limit)
	}
	switch {
	case len(s.memories) == 1:
		s.Spec.Memory = s.memories[0]
	case s.Size:
		return errors.New("size takes one --memory; compare several with sweep")
	default:
		s.Spec.Memory = 0
	}
	return nil
}

var objectiveTerm = lazy.Regexp(`^(p[\d.]+|errors) *(?:<=|[=<:≤]) *(.+)$`)

func (s *setup) readObjective() error {
	if !s.Size {
		return nil
	}
	o := &results.Objective{Errors: defaultErrors}
	const form = "write it as p99=50ms, with p50, p90, p99 or p99.9, and add ,errors=1% if you like"
	for _, item := range items(s.slo) {
		term := objectiveTerm().FindStringSubmatch(word(item))
		if term == nil {
			return fmt.Errorf("--slo has %.40q; %s", item, form)
		}
		name, value := term[1], strings.ReplaceAll(term[2], " ", "")
		if name == "errors" {
			share, err := ParsePercent(value)
			if err != nil || share >= 1 {
				return fmt.Errorf("--slo allows errors in %.40q of the requests; write a share under 100%%, such as 1%%", value)
			}
			o.Errors = share
			continue
		}
		latency, err := time.ParseDuration(value)
		percentile := map[string]float64{"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9, "p999": 99.9}[name]
		switch {
		case err != nil || latency <= 0 || percentile == 0:
			return fmt.Errorf("--slo has %.40q; %s", item, form)
		case o.Percentile != 0:
			return errors.New("--slo has two latencies, and takes one; keep the one that is harder to meet")
		}
		o.Percentile, o.Ms = percentile, latency.Seconds()*1000
	}
	if o.Percentile == 0 {
		return fmt.Errorf("there is no latency objective; add --slo, and %s", form)
	}
	s.Spec.Objective = o
	return nil
}

// ParsePercent reads a share such as "5%", or "0". It takes no other bare number,
// since 1 could mean all or a hundredth.
func ParsePercent(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(percent >= 0 && percent <= 1e6) || !isPercent && percent != 0 {
		return 0, fmt.Errorf("%.40q is no percentage; write one such as 5%%", text)
	}
	return percent / 100, nil
}
