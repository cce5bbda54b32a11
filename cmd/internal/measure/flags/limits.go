package flags

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/host"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// The kernel's bounds on a quota and its period.
const (
	minQuota  = time.Millisecond
	maxPeriod = time.Second
)

// minMemory is the smallest limit that Docker accepts. It also catches a missing unit.
const minMemory = 6 << 20

func (p *Parser) readLimits() error {
	if err := p.readMemory(); err != nil {
		return err
	}
	p.Spec.Period = p.Spec.Period.Truncate(time.Microsecond)
	hasCPULimit := len(p.cpuLimits) > 0
	confined := hasCPULimit || len(p.memoryLimits) > 0
	switch {
	case !hasCPULimit && p.firstGiven("period") != "":
		return errors.New("--period has no effect without a CPU limit; add --cpus")
	case p.Spec.Period < minQuota || p.Spec.Period > maxPeriod:
		return fmt.Errorf("--period %v is outside the kernel's range, 1ms to 1s", p.Spec.Period)
	case hasCPULimit && p.cpuLimits[0]*float64(p.Spec.Period)+0.5 < float64(minQuota):
		return fmt.Errorf("--cpus %g allows under 1 ms of CPU time in each period, which is the kernel's minimum; raise --cpus or --period", p.cpuLimits[0])
	case confined && p.Spec.Runner == host.None:
		return errors.New("--runner none sets no limits; choose another runner, or leave out --cpus and --memory")
	case !confined && p.Spec.Runner == host.Systemd:
		return errors.New("--runner systemd has no limit to set; add --cpus")
	}
	return oneOf("runner", p.Spec.Runner, host.Auto, host.Cgroup, host.Systemd, host.Docker, host.None)
}

func (p *Parser) readMemory() error {
	if p.firstGiven("memory") == "" {
		return nil
	}
	for item := range strings.SplitSeq(p.memory, ",") {
		limit, err := quantity.ParseBytes(item)
		if err != nil || limit < minMemory {
			return fmt.Errorf("--memory %.40q is not a memory limit of 6Mi or more; write one such as 512Mi or 2G", item)
		}
		p.memoryLimits = append(p.memoryLimits, limit)
	}
	p.Spec.MemoryBytes = 0 // each candidate has its own
	if len(p.memoryLimits) == 1 {
		p.Spec.MemoryBytes = p.memoryLimits[0]
	}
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
