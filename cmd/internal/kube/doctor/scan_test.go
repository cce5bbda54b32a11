package doctor

import (
	"encoding/json"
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
			Code: odd, Severity: odd, Message: odd,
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
		if err := report.WriteText(&text); err != nil || strings.ContainsFunc(text.String(), func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%q, %v", text.String(), err)
		}
		for _, w := range report.Workloads {
			if strings.Contains(w.fix.String(), "\n") {
				t.Errorf("the fix has several lines: %q", w.fix)
			}
		}
	})
}
