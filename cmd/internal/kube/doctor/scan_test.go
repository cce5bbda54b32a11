package doctor

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

// Whatever a node answers, the text is printable, and a command stays on its line.
func FuzzReport(f *testing.F) {
	const odd = "a\x1b[2J\n'\u202e"
	seed, _ := json.Marshal(doctor.Report{Schema: 1, Processes: []*doctor.Process{{
		Program: odd, Notes: []string{odd}, Owner: doctor.Owner{ContainerID: "c1"},
		Findings: []doctor.Finding{{
			Code: odd, Severity: odd, Summary: odd, Message: odd, Worth: doctor.Worth{Kills: 1, Certainty: odd},
			Change: doctor.Change{Set: map[string]string{odd: odd}, Unset: []string{odd}, CPULimit: 1e300, Code: odd, Advice: odd},
		}},
	}}})
	f.Add(seed)
	f.Add([]byte(`{"schema": 1, "processes": [null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		scan, err := parseReport(data)
		if err != nil {
			return
		}
		web := kube.Ref{GroupKind: kube.KindDeployment, Namespace: "shop", Name: "web"}
		spec, run := &kube.Spec{Containers: []kube.Container{{Name: "app"}}}, kube.Run{Container: "app", ID: "c1"}
		pod := &kube.Pod{Controller: web, Spec: spec, Runs: []kube.Run{run}}
		report := Summarise(
			&Selection{Pods: []*kube.Pod{pod}, owners: map[kube.Ref]*kube.Workload{web: {Ref: web, Template: spec}}},
			&Results{containers: map[container]containerResult{{pod, "app"}: resultFor(run, scan, time.Now())}}, nil, nil)
		var text strings.Builder
		if err := report.WriteText(&text, len(data)%2 == 0); err != nil || strings.ContainsFunc(text.String(), func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%q, %v", text.String(), err)
		}
		for _, w := range report.Workloads {
			if strings.Contains(w.fix.String(), "\n") {
				t.Errorf("the fix has several lines: %q", w.fix)
			}
		}
	})
}

func TestEarlierRuns(t *testing.T) {
	now := time.Now()
	limited := &doctor.Process{Memory: doctor.MemoryLimit{Bytes: 100 << 20}, GOMEMLIMIT: &doctor.SoftLimit{Bytes: new(int64(80 << 20)), SetBy: doctor.ByEnv}}
	unset := &doctor.Process{Memory: limited.Memory, Findings: []doctor.Finding{{Change: doctor.Change{Set: map[string]string{"GOMEMLIMIT": "90MiB"}}}}}
	for name, c := range map[string]struct {
		run     kube.Run
		process *doctor.Process
		want    string
	}{
		"the first run": {kube.Run{}, limited, ""},
		"a crash":       {kube.Run{Restarts: 2}, limited, "info restarted 0 map[]"},
		"a kill":        {kube.Run{Restarts: 1, Killed: now.Add(-9 * time.Hour)}, limited, "warning oom-killed 150 map[GOMEMLIMIT:120MiB]"},
		"an old kill":   {kube.Run{Restarts: 1, Killed: now.AddDate(0, -1, 0)}, limited, "info oom-killed 0 map[]"},
		"no GOMEMLIMIT": {kube.Run{Restarts: 1, Killed: now}, unset, "warning oom-killed 150 map[GOMEMLIMIT:135MiB]"},
		"a full node":   {kube.Run{Restarts: 1, Killed: now}, &doctor.Process{}, "warning oom-killed 0 map[]"},
	} {
		got := ""
		for _, f := range earlierRuns(c.run, c.process, now) {
			got += fmt.Sprintf("%s %s %d %v", f.Severity, f.Code, f.Change.MemoryLimit>>20, f.Change.Set)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
