package maxprocs

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestSet(t *testing.T) {
	const (
		fromQuota = "maxprocs: Updating GOMAXPROCS=%d: determined from CPU quota\nmaxprocs: Resetting GOMAXPROCS to 7\n"
		minimum   = "maxprocs: Updating GOMAXPROCS=%d: using minimum allowed GOMAXPROCS\nmaxprocs: Resetting GOMAXPROCS to 7\n"
		undefined = "maxprocs: Leaving GOMAXPROCS=%d: CPU quota undefined\nmaxprocs: No GOMAXPROCS change to reset\n"
	)
	t.Setenv("GOMAXPROCS", "")
	os.Unsetenv("GOMAXPROCS")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(7))
	roundUp := RoundQuotaFunc(func(quota float64) int { return int(math.Ceil(quota)) })
	for _, c := range []struct {
		path, leaf, parent string
		option             Option
		want               int
		log                string // "" for an error
	}{
		{"/a", "250000 100000", "max", nil, 2, fromQuota},
		{"/a", "250000 100000", "max", roundUp, 3, fromQuota},
		{"/a", "250000 100000", "max", Min(4), 4, minimum},
		{"/a", "20000 100000", "max", Min(-1), 1, minimum},
		{"/a", "max", "300000 100000", nil, 3, fromQuota},
		{"/a", "max", "max", nil, 7, undefined},
		// What the original never reads must not become an error.
		{"/a", "200000 100000", "garbled", nil, 2, fromQuota},
		{"/../b", "max", "max", nil, 7, undefined},
		{"/a", "garbled", "max", nil, 7, ""},
	} {
		root, _ := testenv.Tree(t, fmt.Sprintf("-- proc/self/cgroup --\n0::%s\n-- proc/self/mountinfo --\n2 1 0:1 / /cg rw - cgroup2 none rw\n"+
			"-- cg/a/cpu.max --\n%s\n-- cg/cpu.max --\n%s\n", c.path, c.leaf, c.parent))
		var log strings.Builder
		logger := Logger(func(format string, args ...any) { fmt.Fprintf(&log, format+"\n", args...) })
		undo, err := set(func() *cgroup.Process { return cgroup.NewHost(root).Process(0) }, []Option{logger, c.option})
		got := runtime.GOMAXPROCS(0)
		undo()
		if got != c.want || runtime.GOMAXPROCS(0) != 7 || (err != nil) != (c.log == "") || (err == nil && log.String() != fmt.Sprintf(c.log, c.want)) {
			t.Errorf("%+v: %d, %v, log:\n%s", c, got, err, &log)
		}
	}
}

func ExampleSet() {
	os.Setenv("GOMAXPROCS", "3")
	defer os.Unsetenv("GOMAXPROCS")

	undo, err := Set(Logger(func(format string, args ...any) { fmt.Printf(format+"\n", args...) }))
	if err != nil {
		fmt.Println(err)
	}
	undo()
	// Output:
	// maxprocs: Honoring GOMAXPROCS="3" as set in environment
	// maxprocs: No GOMAXPROCS change to reset
}
