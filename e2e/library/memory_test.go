//go:build linux

package library

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/library/probe"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func (p *process) awaitMemoryLimit(aboutMiB int64) {
	p.t.Helper()
	const margin = 12 * mib // the controller's own, and the probes' own memory
	p.eventually(fmt.Sprintf("GOMEMLIMIT is about %d MiB", aboutMiB), func(s probe.State) bool {
		return s.MemoryLimit > aboutMiB*mib-margin && s.MemoryLimit < aboutMiB*mib+margin
	})
}

// testFollowsTheUse takes a probe under a limit of 256 MiB.
func testFollowsTheUse(t *testing.T, p *process) {
	wantMemory(t, p.do("state"), 256)
	p.do("fill 40")
	p.awaitMemoryLimit(190)
	p.do("unfill")
	p.eventually("GOMEMLIMIT is back at 90%", func(s probe.State) bool { return s.MemoryLimit == 256*mib*9/10 })
	p.do("tmpfs 40")
	p.awaitMemoryLimit(190)
	p.do("neighbour 40")
	p.awaitMemoryLimit(150)
	p.do("ballast 300")
	p.awaitMemoryLimit(450)
}

func TestGOMEMLIMITFollowsTheMemoryInUse(t *testing.T) {
	needTwoCPUs(t)
	testenv.Docker(t)
	image := testenv.Image(t, program(t, "auto"), testenv.Build(t, module+"/cmd/fitprocs"))

	parallel(t, "down and up, and doctor agrees", func(t *testing.T) {
		c := runContainer(t, image, memoryFlags(256), "/auto")
		testFollowsTheUse(t, c.process)
		out, _ := exec.Command("docker", "exec", c.name, "/fitprocs", "doctor", "--json", "1").CombinedOutput()
		if text := string(out); !strings.Contains(text, `"gomemlimit"`) || strings.Contains(text, "memory-limit-too") {
			t.Errorf("doctor says:\n%s", text)
		}
	})
	// Left to Go, each would take over half of the limit.
	parallel(t, "two processes settle", func(t *testing.T) {
		c := runContainer(t, image, memoryFlags(256), "/auto")
		pair := []*process{c.process, attach(t, exec.Command("docker", "exec", "--interactive", c.name, "/auto"))}
		for _, p := range pair {
			p.do("jump 70")
		}
		for _, p := range pair {
			p.do("load 1")
		}
		changes := func() uint64 {
			return pair[0].do("state").Status.Memory.Changes + pair[1].do("state").Status.Memory.Changes
		}
		// Twelve polls outlast the time for which either remembers the other's peak.
		const tries, polls = 5, "polls 12"
		for range tries {
			before := changes()
			pair[0].do(polls)
			if changes() <= before+1 {
				return
			}
		}
		t.Errorf("they are still at it after %d changes", changes())
	})
}
