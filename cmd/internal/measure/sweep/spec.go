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
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/workload"
)

// The defaults of a Spec and its loads.
const (
	DefaultPeriod       = 100 * time.Millisecond
	DefaultTimeout      = 5 * time.Second
	DefaultBatchTimeout = 10 * time.Minute
	DefaultReadyTimeout = 30 * time.Second
	// overdueFactor times its deadline is how long a batch job may run.
	overdueFactor        = 2
	fullLoadConnections  = 8
	fixedRateConnections = 256
)

// Spec says what to measure.
type Spec struct {
	// Plan is as it was typed, secrets and all. [Spec.Saved] completes and redacts it.
	// If a Workload, an Image or a candidate's Build names the program, Program holds only
	// its arguments.
	results.Plan
	// SecretEnv is like Env, but only its names are saved, except for Go's and fitprocs' own
	// settings.
	SecretEnv []string
	// Secrets are texts to keep out of all that is saved.
	Secrets []string
	// Targets are the requests to send, all to one address. A built-in workload needs none,
	// and a load command needs no more than a ReadyURL.
	Targets  []load.Target
	ReadyURL *url.URL

	Period time.Duration
	// Duration is the measured time of each load. With Alternate, all loads take
	// turns of that length against one process.
	Duration, Warmup, Alternate time.Duration
	// Timeout is for a request, or for a whole batch.
	Timeout, ReadyTimeout, StopTimeout time.Duration

	// KeepProcs leaves an image or a pod its own GOMAXPROCS, where that is not what is compared.
	KeepProcs bool
	// KeepGoing records a program's failure as a run, where it would end the sweep.
	KeepGoing bool
	// Pin keeps a server and its generator on separate cores, where there are some to spare.
	Pin bool

	// Command is saved as the way to repeat the sweep.
	Command string
	// Earlier holds runs to go on from.
	Earlier  *results.Results
	Recorder Recorder
}

// Builtin returns the plan's workload, or the zero value if it has none.
func (s Spec) Builtin() workload.Workload {
	w, _ := workload.Lookup(s.Workload)
	return w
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
	s.Goal, s.Period, s.GC = cmp.Or(s.Goal, results.GoalP99), cmp.Or(s.Period, DefaultPeriod), s.GC || s.Builtin().GC
	if s.IsBatch() {
		if s.Objective != nil && s.Timeout == 0 {
			s.Timeout = time.Duration(overdueFactor * s.Objective.DeadlineS * float64(time.Second))
		}
		s.Timeout = cmp.Or(s.Timeout, DefaultBatchTimeout)
		return s
	}
	s.Timeout, s.ReadyTimeout = cmp.Or(s.Timeout, DefaultTimeout), cmp.Or(s.ReadyTimeout, DefaultReadyTimeout)
	s.Driver = cmp.Or(s.Driver, load.DriverBuiltin)
	if len(s.Targets) == 0 {
		s.Targets = []load.Target{{Method: http.MethodGet}}
	}
	return s
}

// Validate reports the first thing that would keep the sweep from being saved.
func (s Spec) Validate() error {
	saved := s.Saved()
	if err := saved.Validate(); err != nil {
		return err
	}
	if runs := len(s.Candidates) * len(s.Loads) * s.Rounds; runs > saved.MaxServerRuns() && !s.IsBatch() {
		return fmt.Errorf("the sweep would have %d runs, and its results can hold %d; lower --rounds, or sweep fewer candidates, rates or requests", runs, saved.MaxServerRuns())
	}
	if s.Objective != nil && s.Rounds < 2 {
		return errors.New("one run of a limit cannot show that it holds; give --rounds 4 or more")
	}
	return nil
}

// Saved returns the settings as they are saved.
func (s Spec) Saved() results.Plan {
	s = s.withDefaults()
	p := s.Plan
	p.Env = slices.Clone(p.Env)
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
		p.Driver = ""
		if w := s.Builtin(); !slices.Equal(w.Args("", "", s.Duration), w.Args("", "", 0)) {
			p.DurationS = s.Duration.Seconds() // a workload that runs for a set time
		}
		return s.redactPlan(p)
	}
	p.DurationS, p.WarmupS, p.TimeoutS, p.AlternateS = s.Duration.Seconds(), s.Warmup.Seconds(), s.Timeout.Seconds(), s.Alternate.Seconds()
	p.Requests = describeRequests(s.Targets)
	if len(p.Requests) == 1 {
		p.Requests[0].Weight = 1 // no other would change the load
	}
	return s.redactPlan(p)
}

func describeRequests(targets []load.Target) (all []results.Request) {
	digests := map[*byte]string{} // many requests may share a large body
	for _, t := range targets {
		r := results.Request{Method: t.Method, HeaderNames: slices.Sorted(maps.Keys(t.Header)), Weight: t.Weight}
		if t.URL != nil {
			r.URL = t.URL.String()
		}
		if len(t.Body) > 0 {
			if digests[&t.Body[0]] == "" {
				digests[&t.Body[0]] = fmt.Sprintf("%x", sha256.Sum256(t.Body))
			}
			r.BodySHA256 = digests[&t.Body[0]]
		}
		all = append(all, r)
	}
	return all
}

// Launches returns how each candidate is started.
func (s Spec) Launches() []testbed.Launch {
	s = s.withDefaults()
	var all []testbed.Launch
	for _, c := range s.Candidates {
		l := testbed.Launch{
			Args: s.Program, Image: cmp.Or(c.Build.Image, s.Image), Env: slices.Concat(s.SecretEnv, s.Env, c.Environment()),
			Procs: c.GOMAXPROCS, KeepProcs: s.KeepProcs, TraceGC: s.GC, Before: s.BeforeRun, StopTimeout: s.StopTimeout,
		}
		l.Period = s.Period
		l.CPUs, l.Memory = s.Limits(c)
		if c.Build.Program != "" {
			l.Args = append([]string{c.Build.Program}, s.Program...)
		}
		all = append(all, l)
	}
	return all
}
