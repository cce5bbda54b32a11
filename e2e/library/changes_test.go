//go:build linux

package library

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fitprocs/fitprocs/e2e/internal/guest"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// fixture is a probe that runs in a leaf cgroup below a parent.
type fixture struct {
	*process
	parent, leaf *testenv.Cgroup
}

func newFixture(t testing.TB, parent, leaf float64) *fixture {
	t.Helper()
	fx := &fixture{parent: testenv.NewCgroup(t, parent)}
	fx.leaf = fx.parent.Child(t, leaf)
	if inGuest {
		write(t, fx.parent, "cgroup.subtree_control", "+cpuset +memory")
	}
	return fx
}

func (fx *fixture) launch(t testing.TB, name string, env ...string) *fixture {
	t.Helper()
	fx.process = launch(t, fx.leaf, name, env...)
	return fx
}

// moveTo puts the probe in a new top-level cgroup, and returns that.
func (fx *fixture) moveTo(quota float64) *testenv.Cgroup {
	g := testenv.NewCgroup(fx.t, quota)
	fx.t.Cleanup(func() {
		if _, err := os.Stat(fx.leaf.Dir); err == nil {
			fx.leaf.Add(fx.t, fx.pid())
		} else if status := fx.wait(); status != 0 {
			fx.t.Errorf("the probe ended with status %d", status)
		}
	})
	g.Add(fx.t, fx.pid())
	return g
}

const allThreads = -1

// pin sets the affinity of the probe's oldest threads.
func (fx *fixture) pin(cpus, oldest int) {
	var mask unix.CPUSet
	for cpu := range cpus {
		mask.Set(cpu)
	}
	for range 2 { // the second pass is for threads born during the first
		dir, err := os.Open(fmt.Sprintf("/proc/%d/task", fx.pid()))
		must(fx.t, err)
		threads, err := dir.Readdirnames(oldest)
		must(fx.t, errors.Join(err, dir.Close()))
		for _, thread := range threads {
			tid, _ := strconv.Atoi(thread)
			if err := unix.SchedSetaffinity(tid, &mask); !errors.Is(err, unix.ESRCH) {
				must(fx.t, err)
			}
		}
	}
}

// change is something that happens to a process on 8 CPUs. Its CPU limits are whole
// numbers of at least 2, so that Go, automaxprocs and fitprocs all round them the same
// way.
type change struct {
	name          string
	parent, leaf  float64
	cpuset        string
	before, after int
	do            func(*fixture)
}

func leafQuota(cpus float64) func(*fixture) {
	return func(fx *fixture) { fx.leaf.SetQuota(fx.t, cpus) }
}
func parentQuota(cpus float64) func(*fixture) {
	return func(fx *fixture) { fx.parent.SetQuota(fx.t, cpus) }
}
func move(quota float64) func(*fixture) { return func(fx *fixture) { fx.moveTo(quota) } }
func affinity(cpus int) func(*fixture)  { return func(fx *fixture) { fx.pin(cpus, allThreads) } }
func cpuset(list string) func(*fixture) {
	return func(fx *fixture) { write(fx.t, fx.leaf, "cpuset.cpus", list) }
}

var changes = []change{
	{name: "CPU limit at the start", leaf: 3, before: 3, after: 3, do: func(*fixture) {}},
	{name: "CPU limit raised", leaf: 2, before: 2, do: leafQuota(5), after: 5},
	{name: "CPU limit lowered", leaf: 5, before: 5, do: leafQuota(2), after: 2},
	{name: "CPU limit lifted", leaf: 2, before: 2, do: leafQuota(0), after: 8},
	{name: "CPU limit imposed", before: 8, do: leafQuota(3), after: 3},
	{name: "parent's CPU limit at the start", parent: 3, before: 3, after: 3, do: func(*fixture) {}},
	{name: "parent's CPU limit raised", parent: 2, before: 2, do: parentQuota(5), after: 5},
	{name: "parent's CPU limit lowered below the leaf's", parent: 6, leaf: 4, before: 4, do: parentQuota(2), after: 2},
	{name: "parent's CPU limit lifted", parent: 2, before: 2, do: parentQuota(0), after: 8},
	{name: "parent's CPU limit imposed", before: 8, do: parentQuota(3), after: 3},
	{name: "cpuset narrowed", before: 8, do: cpuset("0-2"), after: 3},
	{name: "cpuset narrowed below the CPU limit", leaf: 5, before: 5, do: cpuset("0-2"), after: 3},
	{name: "cpuset widened", cpuset: "0-1", before: 2, do: cpuset("0-5"), after: 6},
	{name: "cpuset widened above the CPU limit", leaf: 4, cpuset: "0-1", before: 2, do: cpuset("0-5"), after: 4},
	{name: "affinity narrowed", before: 8, do: affinity(3), after: 3},
	{name: "affinity narrowed below the CPU limit", leaf: 5, before: 5, do: affinity(3), after: 3},
	{name: "moved to another CPU limit", leaf: 2, before: 2, do: move(5), after: 5},
	{name: "moved into a CPU limit", before: 8, do: move(3), after: 3},
	{name: "moved out of a CPU limit", leaf: 2, before: 2, do: move(0), after: 8},
}

func (c change) begin(t *testing.T, name string) *fixture {
	fx := newFixture(t, c.parent, c.leaf)
	if c.cpuset != "" {
		write(t, fx.leaf, "cpuset.cpus", c.cpuset)
	}
	return fx.launch(t, name)
}

func (c change) test(t *testing.T, name string) {
	fx := c.begin(t, name)
	wantProcs(t, fx.do("state"), c.before, anyOwner)
	c.do(fx)
	wantProcs(t, fx.afterTwoPolls(), c.after, anyOwner)
}

// TestWhoFollowsWhat checks that fitprocs follows every change, and prints the table
// that the docs quote. Go checks its limit once a second, so the other two programs get
// several seconds before the table shows them as wrong.
func TestWhoFollowsWhat(t *testing.T) {
	names := []string{"bare", "automaxprocs", "auto"}
	if !inGuest {
		testenv.Slow(t)
		rerunInGuest(t, names...)
		return
	}
	var results sync.Map
	t.Run("each", func(t *testing.T) {
		for _, c := range changes {
			for _, name := range names {
				parallel(t, name+"/"+c.name, func(t *testing.T) {
					fx := c.begin(t, name)
					before := fx.do("state").Procs
					c.do(fx)
					if name == "auto" {
						wantProcs(t, fx.afterTwoPolls(), c.after, anyOwner)
					}
					s, _ := fx.waitFor(6*time.Second, hasProcs(c.after))
					results.Store(name+c.name, [2]int{before, s.Procs})
				})
			}
		}
	})

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "GOMAXPROCS on %d CPUs\tright\tGo\tautomaxprocs\tfitprocs", guest.CPUs)
	right := map[string]int{}
	for _, c := range changes {
		fmt.Fprintf(table, "\n%s\t%d to %d", c.name, c.before, c.after)
		for _, name := range names {
			result, _ := results.Load(name + c.name)
			got, _ := result.([2]int)
			if got == [2]int{c.before, c.after} {
				right[name]++
				fmt.Fprint(table, "\tright")
			} else {
				fmt.Fprintf(table, "\t%d to %d", got[0], got[1])
			}
		}
	}
	fmt.Fprintf(table, "\nright, of %d\t\t%d\t%d\t%d\n", len(changes), right["bare"], right["automaxprocs"], right["auto"])
	must(t, table.Flush())
	t.Logf("\n%s", &text)
}
