//go:build linux

package differential

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
	"github.com/fitprocs/fitprocs/e2e/differential/verdict"
	"github.com/fitprocs/fitprocs/e2e/internal/guest"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

var (
	many       = flag.Bool("many", false, "run TestMany")
	inDocker   = flag.Int("programs", 260, "how many programs to run in Docker")
	inGuest    = flag.Int("guest", 16, "how many programs to run on cgroup v2, in QEMU")
	firstSeed  = flag.Uint64("first", 1, "the first seed")
	oneSeed    = flag.Uint64("seed", 0, "run only this seed and show every run: in Docker, or in QEMU if -programs=0")
	importList = flag.String("imports", "auto,heapbudget,adaptive", "the imports to compare with no import")
	library    = flag.String("library", "", "the absolute path of another checkout, whose library is tested instead")
	jobs       = flag.Int("jobs", 2, "how many programs run at once")
	deathsOnly = flag.Bool("deaths-only", false, "count deaths, with no reruns and no verdict on CPU time")
)

func TestMain(m *testing.M) { testenv.Main(m) }

// sampleSeeds have most of the parts between them, and a library with a careless heap budget
// kills several. Choose again after a change to the generator.
var sampleSeeds = []uint64{5, 6, 29, 30, 40, 49}

func TestSample(t *testing.T) {
	testenv.Slow(t)
	testenv.Docker(t)
	imports, _ := findImports(t)
	b := batch{Rules: verdict.Rules{Imports: imports, Rerun: true}, Jobs: *jobs}
	for _, seed := range sampleSeeds {
		b.Specs = append(b.Specs, program.Generate(seed, program.Native))
	}
	judge(t, runInDocker(t, b))
}

func TestMany(t *testing.T) {
	if !*many {
		t.Skip("long: `make differential` runs it")
	}
	if *jobs < 1 || *inDocker < 0 || *inGuest < 0 || *inDocker+*inGuest == 0 {
		t.Fatal("-jobs, and one of -programs and -guest, must be at least 1")
	}
	first, native, emulated := *firstSeed, *inDocker, *inGuest
	if *oneSeed != 0 {
		first, native = *oneSeed, min(native, 1)
		emulated = 1 - native
	}
	if native > 0 {
		testenv.Docker(t)
	}
	if emulated > 0 {
		guest.Require(t)
	}
	imports, lacking := findImports(t)
	b := batch{Rules: verdict.Rules{Imports: imports, Rerun: !*deathsOnly}, Jobs: *jobs, Verbose: *oneSeed != 0}
	report := func(place string, outcomes []verdict.Outcome) {
		fmt.Fprintf(t.Output(), "\n== %s ==\n", place)
		if len(lacking) > 0 {
			fmt.Fprintf(t.Output(), "left out, since %s lacks it: %s\n", *library, strings.Join(lacking, ", "))
		}
		judge(t, outcomes)
	}
	if native > 0 {
		b.Specs, b.Rules.CPU = generate(first, native, program.Native), !*deathsOnly
		report("Docker", runInDocker(t, b))
	}
	if emulated > 0 {
		b.Specs, b.Rules.CPU = generate(first, emulated, program.Emulated), false
		report("cgroup v2 in QEMU: no mapped files, and emulated CPU time is not judged", runInGuest(t, b))
	}
}

func generate(first uint64, n int, m program.Machine) []program.Spec {
	specs := make([]program.Spec, n)
	for i := range specs {
		specs[i] = program.Generate(first+uint64(i), m)
	}
	return specs
}

func judge(t *testing.T, outcomes []verdict.Outcome) {
	t.Helper()
	fmt.Fprintln(t.Output(), verdict.Report(outcomes))
	if slices.ContainsFunc(outcomes, verdict.Outcome.Failed) {
		t.Error("the library harmed the programs under FAILED")
	}
	// A container in which nothing can live must not pass for a safe library.
	if !slices.ContainsFunc(outcomes, func(o verdict.Outcome) bool { return o.Band() != verdict.DiesAnyway }) {
		t.Error("no program lived without the library")
	}
}
