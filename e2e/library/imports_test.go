//go:build linux

package library

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// Under a quota of 1.5, automaxprocs chooses 1 and fitprocs 2.
func TestOverridingAutomaxprocs(t *testing.T) {
	needTwoCPUs(t)
	for _, name := range []string{"automaxprocsfirst", "automaxprocslast"} {
		fx := newFixture(t, 0, 1.5).launch(t, name)
		fx.wantLog("go.uber.org/automaxprocs is in this program and may have set it; to let fitprocs set it, remove the call that sets it, or set FITPROCS_OVERRIDE=program")

		fx = newFixture(t, 0, 1.5).launch(t, name, "FITPROCS_OVERRIDE=program")
		wantProcs(t, fx.afterTwoPolls(), 2, fitprocs.ByFitprocs)
		wantProcs(t, fx.do("stop"), 1, anyOwner)
	}
}

func TestAProgramUnderExecFollowsResizes(t *testing.T) {
	needTwoCPUs(t)
	fx := newFixture(t, 0, 1)
	cmd := command(fx.leaf, testenv.Build(t, module+"/cmd/fitprocs"), "FITPROCS_MEMORY_LIMIT=200Mi")
	cmd.Args = append(cmd.Args, "exec", "--", "env", "FITPROCS_MEMORY_LIMIT=100Mi", program(t, "auto"))
	fx.process = attach(t, cmd)
	wantMemory(t, fx.do("state"), 100)
	fx.leaf.SetQuota(t, 1.5)
	fx.wantFitted(1.5)
}

func TestAllImportsAndStartGiveOneTuner(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"Limits": {"CPU": 0.5, "Memory": 100}}`)
	}))
	t.Cleanup(agent.Close)
	p := launch(t, testenv.NewCgroup(t, 0), "allimports", "ECS_CONTAINER_METADATA_URI_V4="+agent.URL)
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
