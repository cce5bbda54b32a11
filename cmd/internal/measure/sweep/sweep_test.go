package sweep

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed/fake"
)

func service(cost time.Duration, noise float64, seed uint64) fake.Service {
	return fake.Service{Cost: cost, Noise: noise, Random: rand.New(rand.NewPCG(seed, 1))}
}

func simulated() *fake.Testbed { return &fake.Testbed{Model: service(time.Millisecond, 0.02, 1).Model} }

func sweepOf(procs ...int) Spec {
	s := Spec{
		Plan:     results.Plan{Program: []string{"server"}, CPUs: 2, Loads: []results.LoadSpec{FullLoad(0)}, Rounds: 6, Seed: 1},
		Duration: 10 * time.Second, Warmup: time.Second,
	}
	for _, n := range procs {
		s.Candidates = append(s.Candidates, results.Candidate{Name: strconv.Itoa(n), GOMAXPROCS: n})
	}
	return s
}

func run(t testing.TB, s Spec, bed *fake.Testbed) *results.Results {
	t.Helper()
	r, err := Run(t.Context(), s, bed)
	if err := errors.Join(err, bed.Close()); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestASweepFindsTheBetterCandidate(t *testing.T) {
	s, bed := sweepOf(1, 2), simulated()
	s.Goal, s.BeforeRun, s.Candidates[1].MemoryBytes = results.GoalThroughput, "reset", 1<<30
	r := run(t, s, bed)
	if winner := analysis.Analyze(r).Loads[0].Winner; len(r.Runs) != 12 || winner == nil || winner.Name != "2" {
		t.Fatalf("%d runs, and the winner is %+v", len(r.Runs), winner)
	}
	for i, l := range bed.Launches {
		own := map[int]int64{2: 1 << 30}[l.Procs]
		if l.CPUs != 2 || l.Memory != own || l.Before != "reset" || !slices.Equal(l.Env, []string{"GOMAXPROCS=" + r.Runs[i].Candidate}) || r.Runs[i].Live.GOMAXPROCS != l.Procs {
			t.Errorf("%+v gave %+v", l, r.Runs[i])
		}
	}
}

func TestAToolsStartDoesNotDiluteCPU(t *testing.T) {
	bed := simulated()
	bed.ToolStart = 30 * time.Second
	if got := run(t, sweepOf(1), bed).Runs[0]; math.Abs(*got.CPUCores-1) > 0.001 || *got.ElapsedS != 10 {
		t.Errorf("one busy P used %v cores over %v s", *got.CPUCores, *got.ElapsedS)
	}
}

// cancellingRecorder cancels a sweep after some trials.
type cancellingRecorder struct {
	noRecorder
	after  int
	cancel func()
}

func (i *cancellingRecorder) Record(*results.Results, []results.Run) error {
	if i.after--; i.after == 0 {
		i.cancel()
	}
	return nil
}

func interrupted(t *testing.T, s Spec, bed *fake.Testbed, after int) *results.Results {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Recorder = &cancellingRecorder{after: after, cancel: cancel}
	r, err := Run(ctx, s, bed)
	if !errors.Is(err, context.Canceled) || r.RunCount() != after || bed.Close() != nil {
		t.Fatalf("%d runs, %v, %v", len(r.Runs), err, bed.Close())
	}
	return r
}

func order(r *results.Results) (names []string) {
	for _, run := range r.Runs {
		names = append(names, fmt.Sprint(run.Round, " ", run.Candidate, " ", run.Load))
	}
	return names
}

func TestAResumedSweepGoesOnWhereItStopped(t *testing.T) {
	s := sweepOf(1, 2, 3)
	s.Loads = []results.LoadSpec{FixedRate(100, load.Even, 1), FixedRate(200, load.Even, 1)}
	whole := order(run(t, s, simulated()))
	s.Earlier, s.Seed = interrupted(t, s, simulated(), 8), 99
	if resumed := order(run(t, s, simulated())); !reflect.DeepEqual(resumed, whole) {
		t.Errorf("got %q, want %q", resumed, whole)
	}
	orders := map[string]bool{}
	for round := range slices.Chunk(whole, 6) {
		orders[strings.ReplaceAll(" "+strings.Join(round, ", "), " "+round[0][:2], "")] = true
		if len(slices.Compact(slices.Sorted(slices.Values(round)))) != 6 || round[0][0] != round[5][0] {
			t.Errorf("a round is %q", round)
		}
	}
	if len(orders) != 6 {
		t.Errorf("6 rounds have %d orders", len(orders))
	}
}

func TestRunsOfAnotherProgramAreNotAdded(t *testing.T) {
	s, old, rebuilt := sweepOf(1, 2), simulated(), simulated()
	old.ProgramID, rebuilt.ProgramID = "a", "b"
	s.Earlier = interrupted(t, s, old, 3)
	s.KeepGoing = true
	if r, err := Run(t.Context(), s, rebuilt); !errors.Is(err, ErrProgramChanged) || len(r.Runs) != 3 || rebuilt.Close() != nil {
		t.Errorf("%d runs, %v", len(r.Runs), err)
	}
	s.Duration *= 2
	if _, err := Run(t.Context(), s, old); err == nil || !strings.Contains(err.Error(), "differs in duration_s") {
		t.Errorf("with another duration: %v", err)
	}
}

func TestACrashEndsTheSweepOrCountsAgainstItsCandidate(t *testing.T) {
	crashing := func() *fake.Testbed {
		return &fake.Testbed{Model: func(l testbed.Launch, _ results.LoadSpec) fake.Figures {
			return fake.Figures{RPS: 100, P99Ms: 1, Crash: map[int]error{2: errors.New("killed with hunter22")}[l.Procs]}
		}}
	}
	s, bed := sweepOf(1, 2), crashing()
	s.Secrets = []string{"hunter22"}
	if _, err := Run(t.Context(), s, bed); err == nil || !strings.Contains(err.Error(), "candidate 2: the server ended under load") || bed.Close() != nil {
		t.Errorf("got %v", err)
	}
	s.KeepGoing = true
	for _, got := range run(t, s, crashing()).Runs {
		if want := map[string]string{"2": "the server ended under load (killed with REDACTED)"}[got.Candidate]; got.Failure != want {
			t.Errorf("%+v", got)
		}
	}
}

func TestACandidateMustTakeEffect(t *testing.T) {
	live := results.Live{GOMAXPROCS: 8, GOMEMLIMIT: "104857600", GOGC: "off", Fitprocs: results.Running}
	for env, want := range map[string]string{
		"":                                       "",
		"GOMAXPROCS=8 GOMEMLIMIT=100MiB GOGC=-1": "",
		"GOMAXPROCS=1":                           "it sets GOMAXPROCS=1, but the program ran with 8",
		"GOMAXPROCS=1 FITPROCS_OVERRIDE=env":     "",
		"GOMAXPROCS=1 FITPROCS_OVERRIDE=0":       "ran with 8",
		"GOGC=200":                               "ran with off",
		"GOMEMLIMIT=off":                         "ran with 104857600",
		results.AdaptiveMode:                     "something else has set GOMAXPROCS",
	} {
		s, bed := sweepOf(), simulated()
		s.Candidates, bed.Live = []results.Candidate{{Name: "x", Env: strings.Fields(env)}}, func(testbed.Launch) *results.Live { return &live }
		r, err := Run(t.Context(), s, bed)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || len(r.Runs) > 0) {
			t.Errorf("%q: %v, want %q", env, err, want)
		}
	}
}

func TestAPlanThatCannotBeSavedIsRefused(t *testing.T) {
	s, bed := sweepOf(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11), simulated()
	s.Rounds, s.Loads = 1000, append(s.Loads, FixedRate(1, load.Even, 1))
	if _, err := Run(t.Context(), s, bed); err == nil || !strings.Contains(err.Error(), "22000 runs") || len(bed.Launches) > 0 {
		t.Errorf("got %v", err)
	}
}

func TestRedact(t *testing.T) {
	s := Spec{Secrets: []string{"opensesame", "1"}}
	for text, want := range map[string]string{
		"API_TOKEN=x ./load --password 'a b' -n 1":                      "API_TOKEN=REDACTED ./load --password REDACTED -n 1",
		"http://h/?page=2&access_token=x&q=1":                           "http://h/?page=2&access_token=REDACTED&q=1",
		"curl -u me:x --db-pass=x":                                      "curl -u me:REDACTED --db-pass=REDACTED",
		`ghz -m '{"authorization": "Bearer x"}'`:                        `ghz -m '{"authorization": "REDACTED"}'`,
		`{"user": "me", "password": "x"}`:                               `{"user": "me", "password": "REDACTED"}`,
		"SECRET_KEY_BASE=x GITHUB_PAT=x DB=app:x@tcp(db)/y http://x@h/": "SECRET_KEY_BASE=REDACTED GITHUB_PAT=REDACTED DB=app:REDACTED@tcp(db)/y http://REDACTED@h/",
		`ghz -m "{\"authorization\":\"Basic x\"}"`:                      `ghz -m "{\"authorization\":\"REDACTED\"}"`,
		`curl -sH "A: x" -b sid=x --user "u:x" -H B:\ x -v`:             `curl -sH "A:REDACTED" -b sid=REDACTED --user "u:REDACTED" -H B:REDACTED -v`,
		`printf "GET /\nX-Api-Key: x\n"`:                                `printf "GET /\nX-Api-Key: REDACTED\n"`,
		"http://auth:8080/ --image auth-service:1":                      "http://auth:8080/ --image auth-service:1",
		"say opensesame":                                                "say REDACTED",
		`./load --token "$TOKEN" --key=$KEY`:                            `./load --token "$TOKEN" --key=$KEY`,
		"./server --keys 100 --monkey=1 --author=me":                    "./server --keys 100 --monkey=1 --author=me",
	} {
		if got := s.Redact(text); got != want || s.Redact(got) != got {
			t.Errorf("%s became %s, and then %s", text, got, s.Redact(got))
		}
	}
}

func TestParseMetric(t *testing.T) {
	for text, want := range map[string]float64{"12.5": 12.5, "-3e2": -300, "1m0.25s": 60.25} {
		if got, err := parseMetric(&text); err != nil || *got != want {
			t.Errorf("parseMetric(%q) = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"1,234", "NaN", "Inf", ""} {
		if got, err := parseMetric(&text); err == nil {
			t.Errorf("parseMetric(%q) = %v", text, *got)
		}
	}
}

func FuzzMetric(f *testing.F) {
	f.Add("12.5")
	f.Fuzz(func(t *testing.T, text string) {
		if x, err := parseMetric(&text); err == nil && !(math.Abs(*x) <= results.MaxFigure) {
			t.Errorf("the metric %v cannot be saved", *x)
		}
	})
}
