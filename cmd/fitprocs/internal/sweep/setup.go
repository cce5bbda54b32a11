package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/load"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/runner"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/workload"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// The kernel's bounds on a quota and its period.
const (
	minQuota  = time.Millisecond
	maxPeriod = time.Second
)

// minMemory is Docker's least; it also catches a missing suffix.
const minMemory = 6 << 20

// A setup is a sweep that has been checked and has its defaults. Unlike its
// plan, which is saved, it holds secrets.
type setup struct {
	Options
	plan       results.Plan
	limits     runner.Limits
	candidates []results.Candidate
	program    []string
	builtIn    workload.Workload // zero for the user's program
	// target.URL is nil for a batch, and may be for a load command.
	target, ready load.Target
	pattern       *regexp.Regexp // of --metric
}

// newSetup turns flags and arguments into a setup. Its errors are of usage.
func newSetup(o Options, args []string) (*setup, error) {
	s := &setup{Options: o, program: args}
	s.runner, s.driver, s.arrivals, s.better = word(o.runner), word(o.driver), word(o.arrivals), word(o.better)
	for _, step := range []func() error{s.readLimits, s.readProgram, s.readCandidates, s.readLoads, s.readTimes, s.readTarget, s.fillPlan} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func oneOf(flag, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("--%s %.40q is none of %s", flag, value, strings.Join(choices, ", "))
}

func (s *setup) readLimits() (err error) {
	l := &s.limits
	if s.given("cpus") != "" {
		if l.CPUs, err = quantity.ParseCPU(s.cpus); err != nil || l.CPUs == 0 {
			return fmt.Errorf("--cpus %.40q is no quota; write one such as 1.5 or 500m, or leave it out to run unconfined", s.cpus)
		}
		l.Period = s.period.Truncate(time.Microsecond)
	}
	if s.given("memory") != "" {
		if l.Memory, err = quantity.ParseBytes(s.memory); err != nil || l.Memory < minMemory {
			return fmt.Errorf("--memory %.40q is no limit of 6Mi or more; write one such as 512Mi or 2G", s.memory)
		}
	}
	confined := l.CPUs > 0 || l.Memory > 0
	switch {
	case l.CPUs == 0 && s.given("period") != "":
		return errors.New("--period is the period of a quota; add --cpus")
	case s.period < minQuota || s.period > maxPeriod:
		return fmt.Errorf("--period %v is outside the kernel's range, 1ms to 1s", s.period)
	case l.CPUs > 0 && l.CPUs*float64(l.Period)+0.5 < float64(minQuota):
		return fmt.Errorf("--cpus %g is under 1 ms in each period, the kernel's least; raise it or --period", l.CPUs)
	case confined && s.runner == runner.None:
		return errors.New("--runner none sets no limits; choose another runner, or leave out --cpus and --memory")
	case !confined && s.runner == runner.Systemd:
		return errors.New("--runner systemd has no limit to set; add --cpus")
	case s.image != "" && s.runner != runner.Auto && s.runner != runner.Docker:
		return fmt.Errorf("--image needs Docker; leave out --runner %s", s.runner)
	}
	return oneOf("runner", s.runner, runner.Auto, runner.Cgroup, runner.Systemd, runner.Docker, runner.None)
}

func (s *setup) readProgram() (err error) {
	for _, entry := range s.env {
		if !envEntry().MatchString(entry) || strings.HasPrefix(entry, "GOMAXPROCS=") {
			return fmt.Errorf("--env %.60q must be KEY=value, and GOMAXPROCS belongs in --procs", entry)
		}
	}
	switch {
	case s.workload != "" && s.image != "":
		return errors.New("--workload runs this very program, so it takes no --image; try --runner docker")
	case s.workload != "" && len(s.program) > 0 && !strings.HasPrefix(s.program[0], "-"):
		return fmt.Errorf("there is both --workload and the program %q; choose one", s.program[0])
	case s.workload != "":
		s.builtIn, err = workload.Lookup(word(s.workload))
		s.gc = s.gc || s.builtIn.GC
		return err
	case s.image != "":
		return nil
	case len(s.program) == 0 && s.resume:
		return resumeHint(s.out)
	case len(s.program) == 0:
		return errors.New("there is nothing to measure; put the program's command after --, or name a --workload or an --image")
	}
	if _, err := exec.LookPath(s.program[0]); err != nil {
		return fmt.Errorf("cannot run %q: %w; give its path, such as ./server, with each argument a word of its own", s.program[0], errors.Unwrap(err))
	}
	return nil
}

func (s *setup) readCandidates() (err error) {
	if s.candidates, err = parseCandidates(s.procs); err != nil {
		return fmt.Errorf("--procs: %w", err)
	}
	if s.given("procs") == "" {
		s.candidates = aroundQuota(s.limits.CPUs, runtime.NumCPU())
	}
	s.check = strings.TrimSpace(s.check)
	plain, err := parseCandidate(s.check)
	if err == nil {
		s.check = plain.Name
	}
	switch {
	case s.given("check") == "" || slices.ContainsFunc(s.candidates, func(c results.Candidate) bool { return c.Name == s.check }):
	case s.given("procs") == "" && err == nil && plain.Env == nil:
		s.candidates = append(s.candidates, plain)
	default:
		return fmt.Errorf("--check %.60q is not a candidate; add it to --procs", s.check)
	}
	return nil
}

func (s *setup) readTimes() error {
	if s.given("warmup") == "" && s.loadCmd == "" {
		s.warmup = min(s.duration/5, 2*time.Second)
	}
	if s.given("timeout") == "" {
		s.timeout = 5 * time.Second
		if s.isBatch() {
			s.timeout = defaultBatchTimeout
		}
	}
	switch {
	case s.duration < time.Millisecond || s.timeout <= 0 || s.readyTimeout <= 0 || s.warmup < 0:
		return errors.New("--duration, --timeout and --ready-timeout must be positive, and --warmup not negative; write them as 10s or 500ms")
	case !s.isBatch() && s.timeout > load.MaxTimeout:
		return fmt.Errorf("--timeout %v is over %v, the longest latency that is recorded", s.timeout, load.MaxTimeout)
	case s.given("alternate") != "" && (s.alternate < time.Millisecond || s.alternate > s.duration):
		return fmt.Errorf("--alternate %v must be from 1ms to --duration, which is %v", s.alternate, s.duration)
	case s.driver == driverWrk && s.duration%time.Second != 0:
		return fmt.Errorf("wrk runs for whole seconds, and --duration is %v", s.duration)
	}
	return nil
}

func (s *setup) fillPlan() error {
	if s.resume && s.out == "" {
		return errors.New("--resume needs the --out of the sweep to continue")
	}
	s.out = cmp.Or(s.out, time.Now().Format("fitprocs-sweep-20060102-150405"))
	p := &s.plan
	p.Program, p.Workload, p.Image, p.Env = redactAll(s.program), s.builtIn.Name, s.image, redactAll(s.env)
	if p.Workload != "" {
		p.Program = append([]string{"fitprocs", "workload", p.Workload}, p.Program...)
	}
	p.CPUs, p.PeriodMs, p.MemoryBytes = s.limits.CPUs, float64(s.limits.Period.Microseconds())/1000, s.limits.Memory
	for _, c := range s.candidates {
		c.Name, c.Env = strings.ToValidUTF8(c.Name, "?"), redactAll(c.Env)
		p.Candidates = append(p.Candidates, c)
	}
	p.Goal, p.Rounds, p.Seed, p.GC = results.Goal(word(s.goal)), s.rounds, s.seed, s.gc
	if s.given("seed") == "" {
		p.Seed = 1 + rand.Int64N(1e6)
	}
	if !s.isBatch() {
		p.DurationS, p.WarmupS, p.TimeoutS = s.duration.Seconds(), s.warmup.Seconds(), s.timeout.Seconds()
		p.Driver, p.LoadCommand, p.AlternateS = s.driver, redact(s.loadCmd), s.alternate.Seconds()
	} else if !slices.Equal(s.builtIn.Args("", "", s.duration), s.builtIn.Args("", "", 0)) {
		p.DurationS = s.duration.Seconds() // a workload that runs for a set time
	}
	return p.Validate()
}
