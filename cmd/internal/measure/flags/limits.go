package flags

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/runner"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// The kernel's bounds on a quota and its period.
const (
	minQuota  = time.Millisecond
	maxPeriod = time.Second
)

const (
	// minMemory is the smallest limit that Docker accepts. It also catches a missing
	// unit.
	minMemory = 6 << 20
	// defaultErrors is the share of requests that an objective lets fail.
	defaultErrors = 0.001
)

// splitList splits a list as people type it.
func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (s *parser) readLimits() error {
	if err := errors.Join(s.readCPUs(), s.readMemory()); err != nil {
		return err
	}
	s.Spec.Period = s.period.Truncate(time.Microsecond)
	hasCPULimit := len(s.cpuLimits) > 0
	confined := hasCPULimit || len(s.memoryLimits) > 0
	switch {
	case !hasCPULimit && s.firstGiven("period") != "":
		return errors.New("--period has no effect without a CPU limit; add --cpus")
	case s.period < minQuota || s.period > maxPeriod:
		return fmt.Errorf("--period %v is outside the kernel's range, 1ms to 1s", s.period)
	case hasCPULimit && s.cpuLimits[0]*float64(s.Spec.Period)+0.5 < float64(minQuota):
		return fmt.Errorf("--cpus %g allows under 1 ms of CPU time in each period, which is the kernel's minimum; raise --cpus or --period", s.cpuLimits[0])
	case confined && s.runner == runner.None:
		return errors.New("--runner none sets no limits; choose another runner, or leave out --cpus and --memory")
	case !confined && s.runner == runner.Systemd:
		return errors.New("--runner systemd has no limit to set; add --cpus")
	}
	return oneOf("runner", s.runner, runner.Auto, runner.Cgroup, runner.Systemd, runner.Docker, runner.None)
}

func (s *parser) readCPUs() error {
	if !s.Size {
		if s.firstGiven("cpus") == "" {
			return nil
		}
		cpuLimit, err := quantity.ParseCPU(s.cpus)
		if err != nil || cpuLimit == 0 {
			return fmt.Errorf("--cpus %.40q is not a CPU limit; write one such as 1.5 or 500m (fitprocs size takes several)", s.cpus)
		}
		s.Spec.CPUs, s.cpuLimits = cpuLimit, []float64{cpuLimit}
		return nil
	}
	for _, item := range splitList(s.cpus) {
		limit, err := quantity.ParseCPU(item)
		if err != nil || limit == 0 {
			return fmt.Errorf("--cpus has %.40q, which is not a CPU limit; write them as 0.5,1,2 or 250m,500m", item)
		}
		s.cpuLimits = append(s.cpuLimits, limit)
	}
	if len(s.cpuLimits) == 0 {
		return errors.New("there are no limits to choose from; list them, as in --cpus 0.5,1,2")
	}
	slices.Sort(s.cpuLimits)
	s.Spec.CPUs, s.cpuLimits = 0, slices.Compact(s.cpuLimits)
	return nil
}

func (s *parser) readMemory() error {
	if s.firstGiven("memory") == "" {
		return nil
	}
	for item := range strings.SplitSeq(s.memory, ",") {
		limit, err := quantity.ParseBytes(item)
		if err != nil || limit < minMemory {
			return fmt.Errorf("--memory %.40q is not a memory limit of 6Mi or more; write one such as 512Mi or 2G", item)
		}
		s.memoryLimits = append(s.memoryLimits, limit)
	}
	switch {
	case len(s.memoryLimits) == 1:
		s.Spec.Memory = s.memoryLimits[0]
	case s.Size:
		return errors.New("size takes one --memory; compare several with sweep")
	default:
		s.Spec.Memory = 0
	}
	return nil
}

var objectiveTerm = regexp.MustCompile(`^(p[\d.]+|errors) *(?:<=|[=<:≤]) *(.+)$`)

func (s *parser) readObjective() error {
	if !s.Size {
		return nil
	}
	o := &results.Objective{Errors: defaultErrors}
	const form = "write it as p99=50ms, with p50, p90, p99 or p99.9, and optionally add ,errors=1%"
	for _, item := range splitList(s.slo) {
		term := objectiveTerm.FindStringSubmatch(keyword(item))
		if term == nil {
			return fmt.Errorf("cannot read %.40q in --slo; %s", item, form)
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
			return fmt.Errorf("cannot read %.40q in --slo; %s", item, form)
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
		return 0, fmt.Errorf("%.40q is not a percentage; write one such as 5%%", text)
	}
	return percent / 100, nil
}
