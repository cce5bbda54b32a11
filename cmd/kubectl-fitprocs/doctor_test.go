package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	kubedoctor "github.com/fitprocs/fitprocs/cmd/internal/kube/doctor"
)

var (
	tooManyProcs = doctor.Finding{
		Code: "procs-above-quota", Severity: doctor.Error, Message: "GOMAXPROCS is 8, but the CPU limit is 0.5",
		Change: doctor.Change{Set: map[string]string{"GOMAXPROCS": "1"}},
	}
	pinned    = doctor.Finding{Code: "env-pins-value", Severity: doctor.Info, Message: "it is pinned", Change: doctor.Change{Unset: []string{"GOMAXPROCS"}}}
	throttled = doctor.Finding{Code: "throttled", Severity: doctor.Warning, Message: "the quota ran out", Change: doctor.Change{CPULimit: 0.8}}
)

func shop(t *testing.T) *apiServer {
	s := newAPIServer(t)
	for _, node := range []string{"n1", "n2", "n3"} {
		s.addNode(node)
	}
	s.addProcess(s.addDeployment("shop", "api", "n1")[0], "app")
	s.addProcess(s.addDeployment("shop", "cart", "n1")[0], "proxy", throttled)
	web := s.addDeployment("shop", "web", "n1", "n2", "n2")
	s.addProcess(web[0], "app", pinned)
	s.addProcess(web[1], "app", tooManyProcs, pinned)
	s.addProcess(web[1], "app", tooManyProcs)
	s.addProcess(web[2], "app", tooManyProcs, pinned)
	s.addProcess(s.addDeployment("bank", "web", "n3")[0], "app", throttled)
	return s
}

func parseReport(t testing.TB, text string) (report kubedoctor.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatalf("%v in: %.2000s", err, text)
	}
	return report
}

func TestText(t *testing.T) {
	for _, spdyOnly := range []bool{false, true} {
		s := shop(t)
		s.spdyOnly = spdyOnly
		got := s.doctor(nil, "--context", "test", "--token", "secret")
		want := strings.ReplaceAll(`NAMESPACE  WORKLOAD         CONTAINER  PODS  IN GC  WORST    FINDINGS
shop       deployment/web   app        3     -      error    procs-above-quota,env-pins-value
shop       deployment/cart  proxy      1     -      warning  throttled
shop       deployment/api   app        1     -      ok       -

shop deployment/web, container app
  error procs-above-quota (2 of 3 pods): GOMAXPROCS is 8, but the CPU limit is 0.5
  info env-pins-value (3 of 3 pods): it is pinned
  fix: KUBECTL patch deployment web -p '{"spec":{"template":{"spec":{"containers":[{"name":"app","env":[{"name":"GOMAXPROCS","value":"1"}]}]}}}}'
  note: this restarts the pods

shop deployment/cart, container proxy
  warning throttled (1 of 1 pod): the quota ran out
  fix: KUBECTL patch deployment cart -p '{"spec":{"template":{"spec":{"containers":[{"name":"proxy","resources":{"limits":{"cpu":"800m"}}}]}}}}'
  note: this restarts the pods

Checked 10 containers. The oldest scan began at 2030-01-02T03:04:05Z.
`, "KUBECTL", "kubectl -n shop --kubeconfig "+cli.ShellQuote(s.kubeconfig)+" --context test")
		if got != (outcome{0, want, ""}) {
			t.Errorf("with only SPDY %v: status %d:\n%s%s", spdyOnly, got.status, got.stdout, got.stderr)
		}
	}
}

func TestTheManualShowsTheOutput(t *testing.T) {
	s := newAPIServer(t)
	s.addNode("node-1")
	s.addProcess(s.addDeployment("shop", "api", "node-1", "node-7")[0], "app")
	for _, pod := range s.addDeployment("shop", "web", "node-1", "node-1", "node-1") {
		explained := tooManyProcs
		explained.Summary, explained.Message = explained.Message, explained.Message+": a reason"
		explained.Change.Advice = "another way"
		s.addProcess(pod, "app", explained, doctor.Finding{
			Code: "throttled", Severity: doctor.Warning, Summary: "the CPU limit of 0.5 throttled the process in 20 of 50 periods",
			Worth: doctor.Worth{Waiting: 0.3, Certainty: doctor.Counted},
		}).Collector = &doctor.Collector{CPUShare: 0.04}
	}
	got := strings.ReplaceAll(s.doctor(nil, "-n", "shop").stdout, " --kubeconfig "+cli.ShellQuote(s.kubeconfig), "")
	page, err := os.ReadFile("../../docs/tasks/kubernetes.md")
	if err != nil || !strings.Contains(string(page), "```text\n"+got+"```") {
		t.Errorf("docs/tasks/kubernetes.md does not show this (%v):\n%s", err, got)
	}
	if got := s.doctor(nil, "-n", "shop", "--verbose").stdout; !strings.Contains(got, ": a reason\n") || !strings.Contains(got, "note: another way\n") {
		t.Errorf("with --verbose:\n%s", got)
	}
}

func TestSelectionAsksOnlyItsNodes(t *testing.T) {
	for args, want := range map[string]string{
		"-A":                "shop/web:3 bank/web:1 shop/cart:1 shop/api:1 agent-n1 agent-n2 agent-n3",
		"-n bank":           "bank/web:1 agent-n3",
		"deploy/web":        "shop/web:3 agent-n1 agent-n2",
		"replicaset web-rs": "shop/web:3 agent-n1 agent-n2",
		"web-2":             "shop/web:1 agent-n2",
		"-l app=cart":       "shop/cart:1 agent-n1",
		"-c proxy":          "shop/cart:1 agent-n1 agent-n2",
		"-n nobody":         "",
	} {
		s := shop(t)
		var got []string
		for _, w := range parseReport(t, s.doctor(nil, strings.Fields(args+" -o json")...).stdout).Workloads {
			got = append(got, fmt.Sprintf("%s/%s:%d", w.Namespace, w.Name, w.Pods))
		}
		s.mu.Lock()
		if got = append(got, slices.Sorted(slices.Values(s.asked))...); strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", args, got, want)
		}
		s.mu.Unlock()
	}
}

func TestCheck(t *testing.T) {
	s := shop(t)
	s.doctor(nil, "--check").expect(t, 3, "2 containers with a finding of severity warning")
	s.doctor(nil, "--check", "deploy/api").expect(t, 0)
	s.doctor(nil, "--fail-on", "error", "deploy/cart").expect(t, 0, "throttled")
	s.doctor(nil, "--check", "--ignore", "throttled,procs-above-quota").expect(t, 0, `{"name":"GOMAXPROCS","$patch":"delete"}`)
	s.doctor(nil, "--check", "-n", "nobody").expect(t, 1, "nothing was checked")
	s.doctor(nil, "deploy/nothing").expect(t, 1, "not found")
	s.doctor(nil, "--agent-namespace", "elsewhere").expect(t, 1, "n2 (2 pods): it has no agent (a pod of the fitprocs DaemonSet) in the namespace elsewhere", "--tool-image")
}

func TestCheckDoesNotPassWhatItCouldNotSee(t *testing.T) {
	answer := func(status int, body string) func(*node, *corev1.Pod) {
		return func(n *node, _ *corev1.Pod) {
			n.answer = func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Last-Modified", scanBegan.Format(http.TimeFormat))
				http.Error(w, body, status)
			}
		}
	}
	for want, breakNode := range map[string]func(*node, *corev1.Pod){
		`n2 (1 pod): pod/agent-n2: status 503: stale\x1b`: answer(503, "stale\x1b"),
		"its answer is not a report":                      answer(200, "<html>"),
		"its report has schema 2":                         answer(200, `{"schema": 2}`),
		"larger than 8 MiB":                               answer(200, strings.Repeat(" ", 9<<20)),
		"add --report-listen":                             func(n *node, _ *corev1.Pod) { n.forwardError = "error forwarding port 9754: connection refused" },
		"n9 (1 pod): it has no agent":                     func(_ *node, p *corev1.Pod) { p.Spec.NodeName = "n9" },
		"shop/web-1/proxy: the scan was unable to read":   func(n *node, _ *corev1.Pod) { n.report.Unreadable = 1 },
		"shop/web-1/app: app could not be checked: why": func(n *node, _ *corev1.Pod) {
			n.report.Processes[0].GOMAXPROCS, n.report.Processes[0].Notes = nil, []string{"why"}
		},
		"shop/web-1/app: it started after the last scan": func(_ *node, p *corev1.Pod) {
			p.Status.ContainerStatuses[0].ContainerID = "containerd://restarted"
			p.Status.ContainerStatuses[0].State.Running.StartedAt = metav1.NewTime(scanBegan)
		},
		"shop/web-1/app: it is not running": func(_ *node, p *corev1.Pod) { p.Spec.NodeName, p.Status = "", corev1.PodStatus{} },
	} {
		s := newAPIServer(t)
		s.addNode("n1")
		n2, web := s.addNode("n2"), s.addDeployment("shop", "web", "n1", "n2")
		s.addProcess(web[1], "app")
		breakNode(n2, web[1])
		s.doctor(nil, "--check").expect(t, 1, want, "the check is incomplete")
	}
}

func TestSilentNode(t *testing.T) {
	s := shop(t)
	s.nodes["agent-n3"].answer = func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }
	s.doctor(nil, "-n", "bank", "--node-timeout", "50ms").expect(t, 1, "n3 (1 pod): pod/agent-n3: no answer within 50ms")
}

func TestUnreadableWorkload(t *testing.T) {
	s := shop(t)
	delete(s.workloads, "/apis/apps/v1/namespaces/shop/replicasets/web-rs")
	s.doctor(nil).expect(t, 0, "warning: 1 workload cannot be read", "fix: in the pod template of ReplicaSet web-rs, set GOMAXPROCS=1")
	s.doctor(nil, "deploy/web").expect(t, 1, "cannot tell which pods belong to deployment/web")
}

// fleet has 30 pods on each node, in Deployments of 10. Every container runs
// a Go program, and every app has findings.
func fleet(t testing.TB, nodes int) *apiServer {
	s := newAPIServer(t)
	for i := range nodes {
		s.addNode(fmt.Sprint("n", i))
	}
	for i := range 3 * nodes {
		var on []string
		for j := range 10 {
			on = append(on, fmt.Sprint("n", (10*i+j)%nodes))
		}
		for _, pod := range s.addDeployment(fmt.Sprint("team", i%50), fmt.Sprint("web", i), on...) {
			s.addProcess(pod, "app", tooManyProcs, throttled, pinned)
			s.addProcess(pod, "proxy")
		}
	}
	return s
}

func checkFleet(t testing.TB, s *apiServer, nodes int, stdout string) {
	t.Helper()
	report := parseReport(t, stdout)
	if len(report.Workloads) != 6*nodes || report.Checked != 61*nodes || len(report.Unanswered)+len(report.Unchecked)+len(report.Warnings) > 0 {
		t.Fatalf("%d rows and %d checked; %v, %v, %v", len(report.Workloads), report.Checked, report.Unanswered, report.Unchecked, report.Warnings)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mostAtOnce > kubedoctor.Concurrency || s.pages <= len(s.pods)/500+1 {
		t.Errorf("%d port-forwards at once, and %d pages of pods", s.mostAtOnce, s.pages)
	}
}

func TestFleet(t *testing.T) {
	s := fleet(t, 40)
	checkFleet(t, s, 40, s.doctor(nil, "-A", "-o", "json").stdout)
}

func TestToolImage(t *testing.T) {
	s := newAPIServer(t)
	process := s.addProcess(s.addDeployment("shop", "web", "n1", "n2")[1], "app", tooManyProcs)
	process.Owner = doctor.Owner{}
	log, _ := json.MarshalIndent(doctor.Report{Schema: 1, Processes: []*doctor.Process{process}}, "", " ")
	s.toolLog = "fitprocs: warning: something\n" + string(log)
	s.toolState.Terminated = &corev1.ContainerStateTerminated{}
	args := []string{"deploy/web", "-c", "app", "--tool-image", "tool:1", "--check"}

	for _, answer := range []string{"", "\n", "no\n"} {
		s.doctor(strings.NewReader(answer), args...).expect(t, 1, "stays in the pod's spec", "nothing was changed")
	}
	s.doctor(strings.NewReader("y\n"), args...).expect(t, 3, "only web-1 was checked", "patch deployment web")
	if len(s.tools) != 1 {
		t.Fatalf("%d ephemeral containers after one yes", len(s.tools))
	}
	if tool := s.tools[0]; tool.TargetContainerName != "app" || tool.Image != "tool:1" || *tool.SecurityContext.RunAsUser != 1000 ||
		strings.Join(tool.Command, " ") != "/fitprocs doctor --json" {
		t.Errorf("it added %+v", tool)
	}

	args = append(args, "--yes")
	s.toolState.Terminated.ExitCode, s.toolLog = 1, "fitprocs: no /proc"
	s.doctor(nil, args...).expect(t, 1, "exited with status 1: fitprocs: no /proc")
	s.toolState = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "no such image"}}
	s.doctor(nil, args...).expect(t, 1, "ErrImagePull: no such image")
}

func TestUsage(t *testing.T) {
	s := newAPIServer(t)
	for args, want := range map[string]string{
		"-o yaml": "text or json", "--fail-on bad": "not a severity", "--ignore throtled": "throttled",
		"svc/web": `the kind "svc"`, "-A deploy/web": "cannot be combined", "-l a=(": "--selector", "--node-timeout 0": "no time",
		"--tool-image i": "one pod", "--run-as 1:1": "without --tool-image", "web --tool-image i --run-as root": "not UID:GID",
	} {
		s.doctor(nil, strings.Fields(args)...).expect(t, 2, want)
	}
}
