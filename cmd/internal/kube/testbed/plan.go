package testbed

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/agent"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// bounds say how large a sweep can get.
type bounds struct {
	// largest is a launch with the largest limits, for choosing a node that can take them all.
	largest testbed.Launch
	// runTime is the longest run, from the start of its container, and runs the most that there will be.
	runTime time.Duration
	runs    int
}

func boundsOf(s sweep.Spec) bounds {
	launches := s.Launches()
	b := bounds{largest: launches[0]}
	b.largest.Limits = testbed.Largest(launches)
	loads, turns := 1, 1
	if s.Alternate > 0 {
		loads, turns = len(s.Loads), int(s.Duration/s.Alternate)+1
	}
	// Each turn, and the warm-up, ends with its last requests and a few calls through the API server.
	const callsTime = 5 * time.Second
	perTurn := cmp.Or(s.Timeout, sweep.DefaultTimeout) + callsTime
	b.runTime = s.ReadyTimeout + s.Warmup + time.Duration(loads)*(s.Duration+time.Duration(turns+1)*perTurn)
	b.runs = len(s.Candidates) * len(s.Loads) / loads * s.Rounds
	if s.Objective != nil {
		b.runs += analysis.MaxRateRuns
	}
	if s.MemoryWaitS > 0 {
		b.runs += analysis.MaxMemoryRuns
		b.runTime += analysis.LongestMemoryRun(s.Saved())
	}
	return b
}

// WritePlan says what a sweep of the workload ref would create.
func (c Config) WritePlan(w io.Writer, ref kube.Ref, spec sweep.Spec) {
	b := boundsOf(spec)
	limit := "no CPU limit"
	if b.largest.CPUs > 0 {
		limit = "a CPU limit of up to " + quantity.FormatNumber(b.largest.CPUs)
	}
	lines := []string{
		fmt.Sprintf("This creates the following Jobs in the namespace %s, with the label %s. It does not change %s.", ref.Namespace, Label, ref),
		fmt.Sprintf("  - up to %d copies of its pod, one at a time, with %s for the container %s.", b.runs+1, limit, c.Copy.Container),
		"    They have none of its labels, so no Service sends them requests.",
		"    They keep its configuration and secrets, so they reach the same databases and queues.",
	}
	if len(spec.SecretEnv)+len(spec.Env) > 0 {
		lines = append(lines, "    The variables that you pass are written into their pod specs, where anyone who may read pods can see them.")
	}
	if len(c.Copy.Dropped) > 0 {
		lines = append(lines, "    They lack these annotations, which could act on production; --keep-annotation keeps one: "+strings.Join(c.Copy.Dropped, ", ")+".")
	}
	if c.BypassMesh {
		lines = append(lines, "    A service mesh will not guard the load's port, so any pod can send them requests.")
	}
	if c.PriorityClass != "" {
		lines = append(lines, "    They have the priority class "+c.PriorityClass+".")
	}
	if len(c.Copy.Emptied) > 0 {
		lines = append(lines, "    These volumes become empty directories: "+strings.Join(c.Copy.Emptied, ", ")+".")
	}
	lines = append(lines,
		fmt.Sprintf("  - one pod of %s for the load generator, with a CPU limit of %s.", c.ToolImage, quantity.FormatNumber(c.GeneratorCPUs)),
		fmt.Sprintf("All are removed at the end. If this command is killed, the load generator stops by itself within %v, and the copy within %v.", agent.Lease, (firstStartTimeout+b.runTime).Round(time.Second)))
	for _, line := range lines {
		fmt.Fprintln(w, cli.Printable(line))
	}
}
