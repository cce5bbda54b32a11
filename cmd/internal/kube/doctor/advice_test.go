package doctor

import (
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/advise"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

func TestAdviceIsCheckedAgainstTheTemplate(t *testing.T) {
	const gibibyte int64 = 1 << 30
	app := kube.Container{Name: "app", Env: []kube.Variable{{Name: "GOMEMLIMIT"}}}
	for says, c := range map[string]struct {
		template   kube.Spec
		rollout    kube.Rollout
		gomemlimit int64
		isKept     bool
	}{
		"this restarts the pods":        {kube.Spec{Containers: []kube.Container{app}}, kube.AtOnce, 3 * gibibyte, true},
		"this is an outage":             {kube.Spec{Containers: []kube.Container{{Name: "app"}}}, kube.Recreate, 4 * gibibyte / 10 * 9, true},
		"a webhook probably adds it":    {kube.Spec{Containers: []kube.Container{{Name: "other"}}}, kube.AtOnce, 3 * gibibyte, false},
		"limits of its own":             {kube.Spec{Containers: []kube.Container{app}, Resources: kube.Resources{CPU: kube.Amounts{Limit: 1}}}, kube.AtOnce, 3 * gibibyte, false},
		"the program may set it itself": {kube.Spec{Containers: []kube.Container{{Name: "app"}}}, kube.AtOnce, 3 * gibibyte, false},
	} {
		row := &advise.Workload{
			Container: "app", Command: "kubectl patch",
			Now:    advise.Settings{MemoryLimit: new(4 * gibibyte), GOMEMLIMIT: &c.gomemlimit},
			Advice: advise.Settings{MemoryLimit: new(gibibyte), GOMEMLIMIT: new(gibibyte / 2)},
		}
		checkPatch(&kube.Workload{Template: &c.template, Rollout: c.rollout}, []*advise.Workload{row})
		notes := strings.Join(row.Notes, "\n")
		if !strings.Contains(notes, says) || (row.Command != "") != c.isKept || strings.Contains(notes, "set the memory limit to 1Gi") == c.isKept {
			t.Errorf("want %q, got %q and %q", says, row.Command, notes)
		}
	}
}
