package sweep

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/runner"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/workload"
)

// The defaults of a Spec and its loads.
const (
	DefaultPeriod        = 100 * time.Millisecond
	DefaultTimeout       = 5 * time.Second
	DefaultBatchTimeout  = 10 * time.Minute
	DefaultReadyTimeout  = 30 * time.Second
	fullLoadConnections  = 8
	fixedRateConnections = 256
)

// Spec says what to measure. Unlike its plan, which is saved, it holds secrets.
type Spec struct {
	// Args is the command to measure. If a Workload, an Image or a candidate's Build
	// names the program, Args holds only its arguments. CopyOf names a Kubernetes
	// workload to copy, whose pods have a command of their own.
	Args      []string
	Workload  workload.Workload
	Image     string
	Container runner.Container
	CopyOf    string
	// Env and SecretEnv hold KEY=value entries for every candidate. Of SecretEnv
	// only the names are saved, but for Go's and fitprocs' own settings.
	Env, SecretEnv []string
	// Secrets are texts to keep out of all that is saved.
	Secrets     []string
	BeforeRun   string
	StopTimeout time.Duration
	GC          bool

	Candidates []results.Candidate
	// KeepProcs leaves an image or a pod its own GOMAXPROCS, where that is not what is compared.
	KeepProcs bool
	// CPUs and Memory are the limits of the candidates that have none of their own.
	CPUs   float64
	Memory int64
	Period time.Duration

	Loads []results.LoadSpec
	// Requests have one address. A built-in workload needs none, and a load command
	// needs no more than a ReadyURL.
	Requests            []load.Weighted
	ReadyURL            *url.URL
	Driver, LoadCommand string
	// Duration is the measured time of each load. With Alternate, all loads take
	// turns of that length against one process.
	Duration, Warmup, Alternate time.Duration
	// Timeout is for a request, or for a whole batch.
	Timeout, ReadyTimeout time.Duration

	Goal results.Goal
	// Objective turns the sweep into a search for the smallest CPU limit that holds it.
	Objective *results.Objective
	Rounds    int
	Seed      int64
	// KeepGoing records a program's failure as a run, where it would end the sweep.
	KeepGoing bool

	// Command is saved as the way to repeat the sweep.
	Command string
	// Earlier holds runs to go on from.
	Earlier  *results.Results
	Recorder Recorder
}

// FullLoad returns a load in which each connection sends a request as soon as it has
// its last answer. Zero connections means the default number.
func FullLoad(connections int) results.LoadSpec {
	return results.LoadSpec{Name: results.FullLoadName, Kind: results.Closed, Connections: cmp.Or(connections, fullLoadConnections)}
}

// FixedRate sends requests at a rate, a burst of them at a time.
func FixedRate(rate float64, arrivals string, burst int) results.LoadSpec {
	spec := results.LoadSpec{Name: results.RateName(rate), Kind: results.Open, Rate: rate, Arrivals: arrivals, Connections: fixedRateConnections}
	if burst > 1 {
		spec.Burst = burst
	}
	return spec
}

// IsBatch reports whether the program is run to its end, and not put under load.
func (s Spec) IsBatch() bool { return len(s.Loads) > 0 && s.Loads[0].Kind == results.Batch }

func (s Spec) withDefaults() Spec {
	s.Goal, s.Period, s.GC = cmp.Or(s.Goal, results.GoalP99), cmp.Or(s.Period, DefaultPeriod), s.GC || s.Workload.GC
	if s.IsBatch() {
		s.Timeout = cmp.Or(s.Timeout, DefaultBatchTimeout)
		return s
	}
	s.Timeout, s.ReadyTimeout = cmp.Or(s.Timeout, DefaultTimeout), cmp.Or(s.ReadyTimeout, DefaultReadyTimeout)
	s.Driver = cmp.Or(s.Driver, load.DriverBuiltin)
	if len(s.Requests) == 0 {
		s.Requests = []load.Weighted{{Target: load.Target{Method: http.MethodGet}, Weight: 1}}
	}
	return s
}

// Validate reports the first thing that would keep the sweep from being saved.
func (s Spec) Validate() error {
	if err := s.Plan().Validate(); err != nil {
		return err
	}
	if runs := len(s.Candidates) * len(s.Loads) * s.Rounds; runs > results.MaxServerRuns && !s.IsBatch() {
		return fmt.Errorf("the sweep would have %d runs, and its results can hold %d; lower --rounds, or sweep fewer candidates or rates", runs, results.MaxServerRuns)
	}
	if s.Objective != nil && s.Rounds < 2 {
		return errors.New("one run of a limit cannot show that it holds; give --rounds 4 or more")
	}
	return nil
}

// Plan returns the settings as they are saved.
func (s Spec) Plan() results.Plan {
	s = s.withDefaults()
	p := results.Plan{
		Program: s.Args, Workload: s.Workload.Name, Image: s.Image, CopyOf: s.CopyOf, Env: slices.Clone(s.Env), BeforeRun: s.BeforeRun,
		Volumes: s.Container.Volumes, Network: s.Container.Network, Entrypoint: s.Container.Entrypoint,
		CPUs: s.CPUs, MemoryBytes: s.Memory, Candidates: s.Candidates, Loads: s.Loads,
		Goal: s.Goal, Objective: s.Objective, Rounds: s.Rounds, Seed: s.Seed, GC: s.GC,
	}
	for _, entry := range s.SecretEnv {
		if !runtimeSetting.MatchString(entry) {
			entry, _, _ = strings.Cut(entry, "=")
		}
		p.Env = append(p.Env, entry)
	}
	if p.Workload != "" {
		p.Program = append([]string{"fitprocs", "workload", p.Workload}, p.Program...)
	}
	if s.CPUs > 0 || s.Objective != nil {
		p.PeriodMs = float64(s.Period.Microseconds()) / 1000
	}
	if s.IsBatch() {
		if !slices.Equal(s.Workload.Args("", "", s.Duration), s.Workload.Args("", "", 0)) {
			p.DurationS = s.Duration.Seconds() // a workload that runs for a set time
		}
		return s.redactPlan(p)
	}
	p.DurationS, p.WarmupS, p.TimeoutS, p.AlternateS = s.Duration.Seconds(), s.Warmup.Seconds(), s.Timeout.Seconds(), s.Alternate.Seconds()
	p.Driver, p.LoadCommand = s.Driver, s.LoadCommand
	for _, request := range s.Requests {
		p.Requests = append(p.Requests, describeRequest(request))
	}
	first := p.Requests[0]
	p.URL, p.Method, p.HeaderNames, p.BodySHA256 = first.URL, first.Method, first.HeaderNames, first.BodySHA256
	if len(p.Requests) == 1 {
		p.Requests = nil
	}
	return s.redactPlan(p)
}

func describeRequest(w load.Weighted) results.Request {
	r := results.Request{Method: w.Method, HeaderNames: slices.Sorted(maps.Keys(w.Header)), Weight: w.Weight}
	if w.URL != nil {
		r.URL = w.URL.String()
	}
	if len(w.Body) > 0 {
		r.BodySHA256 = fmt.Sprintf("%x", sha256.Sum256(w.Body))
	}
	return r
}

// Launches returns how each candidate is started.
func (s Spec) Launches() []testbed.Launch {
	s = s.withDefaults()
	var all []testbed.Launch
	for _, c := range s.Candidates {
		l := testbed.Launch{
			Args: s.Args, Image: cmp.Or(c.Build.Image, s.Image), Env: slices.Concat(s.SecretEnv, s.Env, c.Environment()), Procs: c.GOMAXPROCS,
			KeepProcs: s.KeepProcs, TraceGC: s.GC, CPUs: cmp.Or(c.CPUs, s.CPUs), Period: s.Period, Memory: cmp.Or(c.MemoryBytes, s.Memory),
			Before: s.BeforeRun, StopTimeout: s.StopTimeout,
		}
		if c.Build.Program != "" {
			l.Args = append([]string{c.Build.Program}, s.Args...)
		}
		all = append(all, l)
	}
	return all
}

// HostConfig returns what a testbed on this host needs to know of the sweep.
func (s Spec) HostConfig(runnerKind string, pin bool) testbed.HostConfig {
	c := testbed.HostConfig{
		Runner: cmp.Or(runnerKind, runner.Auto), Pin: pin, Container: s.Container, Launches: s.Launches(),
		Workload: s.Workload, Duration: s.Duration, ReadyURL: s.ReadyURL,
	}
	if len(s.Requests) > 0 {
		c.URL = s.Requests[0].URL
	}
	return c
}
