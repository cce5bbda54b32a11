package deploy_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func docker(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, exec.Command("docker", args...))
}

func startContainer(t *testing.T, args ...string) string {
	t.Helper()
	id := docker(t, append([]string{"run", "--detach"}, args...)...)
	t.Cleanup(func() { docker(t, "rm", "--force", id) })
	return id
}

// node imitates a Kubernetes node in Docker. It has one container with too high a
// GOMAXPROCS, whose PID namespace serves as the host's.
type node struct {
	image, app, logs string
	container        corev1.Container // the DaemonSet's
}

func newNode(t *testing.T) node {
	testenv.Docker(t)
	n := node{image: fmt.Sprint("fitprocs-test:deploy-", os.Getpid()), logs: t.TempDir()}
	n.container = find[*appsv1.DaemonSet](t, "daemonset.yaml").Spec.Template.Spec.Containers[0]

	program, err := os.ReadFile(testenv.Build(t, "github.com/fitprocs/fitprocs/cmd/fitprocs"))
	must(t, err)
	context := t.TempDir()
	must(t, os.WriteFile(context+"/fitprocs", program, 0o755))
	must(t, os.WriteFile(context+"/Dockerfile", []byte(read(t, "Dockerfile")), 0o644))
	docker(t, "build", "--quiet", "--no-cache", "--tag", n.image, context)
	t.Cleanup(func() { docker(t, "rmi", "--force", n.image) })

	n.app = startContainer(t, "--network=none", "--cpus=0.5", "--memory=128m", "--user=4242", "--env=GOMAXPROCS=16",
		testenv.Image(t, testenv.Build(t, "../doctor/testdata/app", "-ldflags=-s -w")), "/app")
	must(t, os.Symlink("/var/log/pods/absent", n.logs+"/web-0_shop_app-"+n.app+".log"))
	return n
}

// flags gives a container what the DaemonSet's gets, less one capability.
func (n node) flags(without corev1.Capability) []string {
	flags := []string{
		"--pid=container:" + n.app, "--cap-drop=ALL", "--read-only", "--security-opt=no-new-privileges", "--security-opt=apparmor=unconfined",
		fmt.Sprint("--memory=", n.container.Resources.Limits.Memory().Value()),
		"--volume=" + n.logs + ":" + n.container.VolumeMounts[0].MountPath + ":ro", "--volume=/sys/fs/cgroup:/sys/fs/cgroup:ro",
	}
	for _, capability := range n.container.SecurityContext.Capabilities.Add {
		if capability != without {
			flags = append(flags, "--cap-add="+string(capability))
		}
	}
	return flags
}

type prometheus string // its address

func startPrometheus(t *testing.T, target string) prometheus {
	dir := t.TempDir()
	rules := regexp.MustCompile(`for: \w+`).ReplaceAllString(read(t, "alerts.yml"), "for: 1s")
	must(t, os.WriteFile(dir+"/alerts.yml", []byte(rules), 0o644))
	must(t, os.WriteFile(dir+"/prometheus.yml", fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [alerts.yml]
scrape_configs: [{job_name: fitprocs, honor_labels: true, static_configs: [{targets: [%q]}]}]
`, target), 0o644))
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, l.Close())
	cmd := exec.Command("prometheus", "--config.file="+dir+"/prometheus.yml", "--storage.tsdb.path="+dir+"/data", "--web.listen-address="+l.Addr().String())
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return prometheus(l.Addr().String())
}

// await returns the labels of a query's series, once it has any.
func (p prometheus) await(t *testing.T, query string) map[string]string {
	t.Helper()
	client := http.Client{Timeout: 10 * time.Second}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		var answer struct {
			Error string
			Data  struct {
				Result []struct{ Metric map[string]string }
			}
		}
		resp, err := client.Get("http://" + string(p) + "/api/v1/query?query=" + url.QueryEscape(query))
		if err == nil {
			err = json.NewDecoder(resp.Body).Decode(&answer)
			resp.Body.Close()
		}
		if len(answer.Data.Result) > 0 {
			return answer.Data.Result[0].Metric
		}
		if time.Now().After(deadline) {
			t.Fatalf("no result for %s: %v %s", query, err, answer.Error)
		}
	}
}

func TestFleet(t *testing.T) {
	testenv.Tool(t, "prometheus")
	n := newNode(t)
	port := fmt.Sprint(n.container.Ports[0].ContainerPort)
	exporter := startContainer(t, slices.Concat(n.flags(""), []string{"--publish=127.0.0.1::" + port, n.image}, n.container.Args, []string{"--interval=1s"})...)
	address := docker(t, "port", exporter, port)
	p := startPrometheus(t, address)

	t.Run("an alert fires", func(t *testing.T) {
		alert := p.await(t, `ALERTS{alertname="GoProcsAboveQuota", alertstate="firing"}`)
		if got := strings.Join([]string{alert["namespace"], alert["pod"], alert["container"], alert["program"]}, " "); got != "shop web-0 app app" {
			t.Errorf("it is about %v", alert)
		}
		p.await(t, `fitprocs_doctor_gomaxprocs{how="measured"} == 16`)
		p.await(t, `count(ALERTS{alertstate="firing"}) == 1`)
	})
	t.Run("the probes pass", func(t *testing.T) {
		for _, probe := range []*corev1.Probe{n.container.LivenessProbe, n.container.ReadinessProbe} {
			resp, err := http.Get("http://" + address + probe.HTTPGet.Path)
			must(t, err)
			if resp.Body.Close(); resp.StatusCode != http.StatusOK {
				t.Errorf("%s: %s", probe.HTTPGet.Path, resp.Status)
			}
		}
	})
	t.Run("every metric in the rules exists", func(t *testing.T) {
		for _, name := range regexp.MustCompile(`fitprocs_doctor_\w+`).FindAllString(read(t, "alerts.yml"), -1) {
			p.await(t, name)
		}
	})
	t.Run("every panel of the dashboard has data", func(t *testing.T) {
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		must(t, json.Unmarshal([]byte(read(t, "dashboard.json")), &dashboard))
		if len(dashboard.Panels) == 0 {
			t.Error("there are no panels")
		}
		for _, panel := range dashboard.Panels {
			if strings.Contains(panel.Targets[0].Expr, "fitprocs_holdout_info") { // package advise has the kubelet's series for these
				continue
			}
			p.await(t, regexp.MustCompile(`\$(instance|namespace|program)\b`).ReplaceAllString(panel.Targets[0].Expr, ".*"))
		}
	})
	t.Run("every capability is needed", func(t *testing.T) {
		for _, without := range append([]corev1.Capability{""}, n.container.SecurityContext.Capabilities.Add...) {
			out := docker(t, slices.Concat([]string{"run", "--rm", "--network=none"}, n.flags(without), []string{n.image, "doctor", "--sample=0", "1"})...)
			if needed := without != ""; strings.Contains(out, "16 measured") == needed || strings.Contains(out, "permission denied") != needed {
				t.Errorf("without %q:\n%s", without, out)
			}
		}
	})
}
