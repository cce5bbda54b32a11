package sweep

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed/fake"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

const mib = 1 << 20

// goProgram is simulated. Its heap grows to twice the live part, or as GOGC=off and GOMEMLIMIT allow.
type goProgram struct {
	liveMiB func(time.Duration) int64
	// cMiB is memory that Go does not count, and startMiB what the first seconds take.
	cMiB, startMiB int64
	// slowBelow is the share of the live heap in garbage that the objective needs.
	slowBelow float64
	live      results.Live
}

func steady(live int64) func(time.Duration) int64 { return func(time.Duration) int64 { return live } }

// filling gains a MiB a second.
func filling(most int64) func(time.Duration) int64 {
	return func(t time.Duration) int64 { return min(1+int64(t.Seconds()), most) }
}

func (p goProgram) testbed() *fake.Testbed {
	const overhead = 5 * mib
	variable := func(l testbed.Launch, name string) (value string) {
		for _, entry := range l.Env {
			if v, ok := strings.CutPrefix(entry, name+"="); ok {
				value = v
			}
		}
		return value
	}
	heapAt := func(l testbed.Launch, t time.Duration) results.Heap {
		live := p.liveMiB(t) * mib
		heap := 2 * live
		if limit, ok := goruntime.ParseGOMEMLIMIT(variable(l, "GOMEMLIMIT")); ok && variable(l, "GOMEMLIMIT") != "" && (limit-overhead < heap || variable(l, "GOGC") == "off") {
			heap = max(limit-overhead, live+mib)
		}
		return results.Heap{Bytes: heap, LiveBytes: live}
	}
	return &fake.Testbed{
		Model: func(l testbed.Launch, spec results.LoadSpec) fake.Figures {
			full := heapAt(l, time.Hour)
			garbage := float64(full.Bytes-full.LiveBytes) / float64(full.LiveBytes)
			f := fake.Figures{RPS: spec.Rate, P99Ms: 10, Cores: 0.3 + min(0.1/garbage, 0.4), Memory: func(t time.Duration) (int64, *results.Heap) {
				heap := heapAt(l, t)
				return max(heap.Bytes+overhead+p.cMiB*mib, p.startMiB*mib), &heap
			}}
			if garbage < p.slowBelow || spec.Rate > 100 {
				f.P99Ms = 500
			}
			return f
		},
		Live: func(l testbed.Launch) *results.Live {
			live := p.live
			live.GOMAXPROCS = max(l.Procs, 1)
			if limit, ok := goruntime.ParseGOMEMLIMIT(variable(l, "GOMEMLIMIT")); ok && variable(l, "GOMEMLIMIT") != "" {
				live.GOMEMLIMIT = results.FormatSetting(limit)
			}
			return &live
		},
	}
}

func memorySizing() Spec {
	s := sizingOf(70, 100, 1)
	s.Candidates, s.Duration, s.MemoryWaitS = s.Candidates[:1], 10*time.Second, 600
	return s
}

func TestSizeChoosesAMemoryLimitThatItHasTested(t *testing.T) {
	for name, c := range map[string]struct {
		program     goProgram
		least, most int64 // MiB
		env         string
		says        string
	}{
		"small":                 {goProgram{liveMiB: steady(2)}, 16, 16, "GOMAXPROCS=1 GOMEMLIMIT=14MiB", "It needs 8MiB"},
		"half garbage":          {goProgram{liveMiB: steady(200)}, 320, 320, "GOMAXPROCS=1 GOMEMLIMIT=288MiB", "Left to itself it took 405MiB, because Go let 199MiB of garbage"},
		"a cache that fills":    {goProgram{liveMiB: filling(200)}, 320, 320, "GOMAXPROCS=1 GOMEMLIMIT=288MiB", "It needs 206MiB"},
		"filling after a spike": {goProgram{liveMiB: filling(200), startMiB: 420}, 330, 700, "", "held for"},
		"C memory":              {goProgram{liveMiB: steady(100), cMiB: 80}, 305, 410, "", "It needs 186MiB"},
		"slow in a tight heap":  {goProgram{liveMiB: steady(200), slowBelow: 0.9}, 450, 560, "", "More memory would save about"},
		"with the import":       {goProgram{liveMiB: steady(2), live: results.Live{Fitprocs: results.Running}}, 16, 16, "-", "It needs 8MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			bed := c.program.testbed()
			r := run(t, memorySizing(), bed)
			_, sizing := answer(r)
			b := sizing.Block
			if b.MemoryBytes < c.least*mib || b.MemoryBytes > c.most*mib || !strings.Contains(sizing.Reason, c.says) {
				t.Errorf("%d MiB: %s", b.MemoryBytes/mib, sizing.Reason)
			}
			if got := strings.Join(b.Env, " "); c.env != "" && got != strings.Trim(c.env, "-") {
				t.Errorf("the block has %q", got)
			}
			if !slices.ContainsFunc(bed.Launches, func(l testbed.Launch) bool {
				return l.Memory == b.MemoryBytes && l.CPUs == b.CPULimit && slices.Equal(l.Env, b.Env)
			}) {
				t.Errorf("%+v was never run", b)
			}
		})
	}
}

func TestSizeGivesNoMemoryLimitThatItCannotStandBehind(t *testing.T) {
	for says, c := range map[string]struct {
		program goProgram
		given   int64
	}{
		"Memory was still rising after 10m":        {program: goProgram{liveMiB: filling(1e6)}},
		"The live heap was still rising after 10m": {program: goProgram{liveMiB: filling(1e6), startMiB: 5000}},
		"killed for going over the memory limit":   {goProgram{liveMiB: filling(200)}, 128 * mib},
	} {
		s := memorySizing()
		s.MemoryBytes = c.given
		_, sizing := answer(run(t, s, c.program.testbed()))
		if sizing.Block.MemoryBytes != 0 || sizing.NeededMemoryBytes != nil || *sizing.CPUs != 1 || !strings.Contains(sizing.Reason, says) {
			t.Errorf("want no limit, and %q: %+v: %s", says, sizing.Block, sizing.Reason)
		}
	}
}

func TestSizeKeepsAMemoryLimitThatItIsGiven(t *testing.T) {
	s := memorySizing()
	s.MemoryBytes = 1000 * mib
	_, sizing := answer(run(t, s, goProgram{liveMiB: steady(20)}.testbed()))
	if b := sizing.Block; b.MemoryBytes != s.MemoryBytes || !slices.Contains(b.Env, "GOMEMLIMIT=900MiB") || !strings.Contains(sizing.Reason, "add --memory 40Mi") {
		t.Errorf("%+v: %s", b, sizing.Reason)
	}
}

func TestSizeTestsARequestWithNoCPULimit(t *testing.T) {
	s := memorySizing()
	s.NoCPULimit = true
	bed := goProgram{liveMiB: steady(20), live: results.Live{Fitprocs: results.Running}}.testbed()
	_, sizing := answer(run(t, s, bed))
	if b := sizing.Block; b.CPULimit != 0 || b.CPURequest != 1 || b.MemoryBytes == 0 || !slices.Contains(b.Env, "GOMAXPROCS=1") {
		t.Errorf("%+v: %s", b, sizing.Reason)
	}
	if last := bed.Launches[len(bed.Launches)-1]; last.CPUs != 0 || last.CPURequest != 1 {
		t.Errorf("the last run had %+v", last.Limits)
	}
}

func TestAResumedSizingGoesOnToMemory(t *testing.T) {
	s, bed := memorySizing(), goProgram{liveMiB: steady(20)}.testbed()
	s.MemoryWaitS = 0
	s.Earlier = run(t, s, bed)
	if _, sizing := answer(s.Earlier); sizing.Block.MemoryBytes != 0 {
		t.Errorf("an untested limit: %s", sizing.Reason)
	}
	s.MemoryWaitS, bed.Launches = 600, nil
	r, dir := run(t, s, bed), t.TempDir()
	if err := results.Save(dir, r); err != nil {
		t.Fatal(err)
	}
	saved, err := results.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, sizing := answer(saved); len(bed.Launches) != 3 || sizing.Block.MemoryBytes != 40*mib || analysis.NextSizingRun(saved) != nil {
		t.Errorf("after %d more runs: %s", len(bed.Launches), sizing.Reason)
	}
}

func TestALongerWaitIsTriedOnResuming(t *testing.T) {
	s, bed := memorySizing(), goProgram{liveMiB: filling(200)}.testbed()
	s.MemoryWaitS = 100
	s.Earlier = run(t, s, bed)
	if _, sizing := answer(s.Earlier); !strings.Contains(sizing.Reason, "still rising") {
		t.Error(sizing.Reason)
	}
	s.MemoryWaitS = 600
	if _, sizing := answer(run(t, s, bed)); sizing.Block.MemoryBytes != 320*mib {
		t.Error(sizing.Reason)
	}
}

func TestAMemoryRunGetsASecretThatIsNotSaved(t *testing.T) {
	s, bed := memorySizing(), goProgram{liveMiB: steady(20)}.testbed()
	s.Candidates[0].Env = []string{"DB_PASSWORD=hunter2"}
	r := run(t, s, bed)
	if last := bed.Launches[len(bed.Launches)-1]; len(r.MemoryRuns) != 3 || !slices.Contains(last.Env, "DB_PASSWORD=hunter2") {
		t.Errorf("after %d memory runs, the last had %q", len(r.MemoryRuns), last.Env)
	}
	if saved := fmt.Sprint(r.MemoryRuns); strings.Contains(saved, "hunter2") {
		t.Errorf("the secret is in %s", saved)
	}
}
