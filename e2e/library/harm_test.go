//go:build linux

package library

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestPartialReadings(t *testing.T) {
	needTwoCPUs(t)
	testenv.Root(t)
	testPartialReadings(t)
}

func testPartialReadings(t *testing.T) {
	w := startTuner(t, fitprocs.ModeFollow)
	name := "cpu.cfs_quota_us"
	if w.parent.V2 {
		name = "cpu.max"
	}
	must(t, os.Chmod(filepath.Join(w.parent.Dir, name), 0o600))
	w.do("user 65534")
	w.leaf.SetQuota(t, 1.5)
	wantProcs(t, w.afterTwoIntervals(), 2, fitprocs.ByFitprocs)
	w.wantLog("is an upper bound")

	// The process's own cgroup is denied from the start, and its parent has the quota.
	w = newWorld(t, 1, 0).launch(t, "bare")
	must(t, os.Chmod(w.leaf.Dir, 0o700))
	w.do("user 65534")
	wantProcs(t, w.do("start {}"), 1, fitprocs.ByFitprocs)
}

func TestThrottlingByAParentIsCounted(t *testing.T) {
	needTwoCPUs(t)
	testParentThrottling(t)
}

// Two processes spend a quota that neither's own quota, which is equal, can show.
func testParentThrottling(t *testing.T) {
	w := newWorld(t, 0.2, 0.2).launch(t, "fitted")
	launch(t, w.parent.Child(t, 0.2), "bare").do("load 1")
	before := w.do("load 1").Status.Throttling
	w.eventually("most periods count as throttled", func(s probe.State) bool {
		now := s.Status.Throttling
		periods, throttled := now.Periods-before.Periods, now.ThrottledPeriods-before.ThrottledPeriods
		return periods >= 10 && throttled > periods*3/4 && now.ThrottledTime > before.ThrottledTime
	})
}

// Under a quota of 1.5, automaxprocs chooses 1 and fitprocs 2.
func TestOverridingAutomaxprocs(t *testing.T) {
	needTwoCPUs(t)
	for _, name := range []string{"uberfirst", "uberlast"} {
		w := newWorld(t, 0, 1.5).launch(t, name)
		w.wantLog("go.uber.org/automaxprocs is linked and may have set it; FITPROCS_OVERRIDE=program")

		w = newWorld(t, 0, 1.5).launch(t, name, "FITPROCS_OVERRIDE=program")
		wantProcs(t, w.afterTwoIntervals(), 2, fitprocs.ByFitprocs)
		wantProcs(t, w.do("stop"), 1, anyOwner)
	}
}

func TestAProgramUnderExecFollowsResizes(t *testing.T) {
	needTwoCPUs(t)
	w := newWorld(t, 0, 1)
	cmd := command(w.leaf, testenv.Build(t, module+"/cmd/fitprocs"), "FITPROCS_MEMORY_LIMIT=200Mi")
	cmd.Args = append(cmd.Args, "exec", "--", "env", "FITPROCS_MEMORY_LIMIT=100Mi", program(t, "fitted"))
	w.process = attach(t, cmd)
	wantMemory(t, w.do("state"), 100)
	w.leaf.SetQuota(t, 1.5)
	w.wantFitted(1.5)
}

func TestAllImportsAndStartGiveOneTuner(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"Limits": {"CPU": 0.5, "Memory": 100}}`)
	}))
	t.Cleanup(agent.Close)
	p := launch(t, testenv.NewCgroup(t, 0), "everything", "ECS_CONTAINER_METADATA_URI_V4="+agent.URL)
	for _, command := range []string{"state", "start {}", "stop", "start {}"} {
		if s := p.do(command); command != "stop" {
			wantMemory(t, s, 100)
			if s.Status.Mode != fitprocs.ModeAdaptive || !strings.Contains(s.Status.GOGC.Reason, "shared with processes") {
				t.Errorf("after %s: %+v", command, s.Status)
			}
		}
	}
	if log := p.log(); strings.Contains(log, "ecs/auto") {
		t.Errorf("it advises an import that is there:\n%s", log)
	}
}
