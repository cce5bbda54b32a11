//go:build linux

package kube

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const servicePod = `
securityContext: {runAsNonRoot: true, runAsUser: 1234, seccompProfile: {type: RuntimeDefault}}
containers:
  - name: app
    image: APP
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    env: [{name: GOMAXPROCS, value: "3"}]
    resources: {requests: {cpu: 10m}, limits: {cpu: "1"}}`

// sweepResults is the part of results.json that these tests read.
type sweepResults struct {
	Machine struct {
		Node          string
		GeneratorNode string `json:"generator_node"`
	}
	Runs []struct {
		Candidate  string
		CPUCores   float64 `json:"cpu_cores"`
		Throttling struct{ Periods int }
		Live       struct{ GOMAXPROCS int }
	}
	Recommendations []struct{ Candidate, Reason string }
	Sizing          struct {
		CPUs   float64
		Reason string
		Block  struct {
			Memory int64 `json:"memory_limit_bytes"`
		}
	}
}

// measure returns a command of the plugin that measures the Deployment web.
func (ns namespace) measure(subcommand, out, flags string) command {
	return kubectl(append([]string{"fitprocs", subcommand, "--namespace", ns.name, "deploy/web", "--url", "http://:8080/work",
		"--tool-image", toolImage, "--generator-cpus", "1", "--out", out}, strings.Fields(flags)...)...)
}

func readResults(t *testing.T, dir string) sweepResults {
	t.Helper()
	r, err := decode[sweepResults](shell("cat " + filepath.Join(dir, "results.json")).try(t))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// sweepObjects returns the command that lists what a sweep has created.
func (ns namespace) sweepObjects() command {
	return ns.kubectl("get", "jobs,pods", "--selector=fitprocs-sweep", "--output=name")
}

func TestSweepReadsItsCopies(t *testing.T) {
	requireCluster(t)
	onBothVersions(t, func(t *testing.T, ns namespace) {
		ns.startDeployment(t, "web", servicePod)
		out := t.TempDir()
		if r := ns.measure("sweep", out, "").withInput("n\n").try(t); r.status != 1 || !strings.Contains(r.stderr, "copies of its pod") || ns.sweepObjects().run(t) != "" {
			t.Fatalf("with no consent: %v", r)
		}
		ns.measure("sweep", out, "--cpus 0.5 --procs 5 --rounds 1 --rate 5 --duration 2s --timeout 20s").withInput("y\n").run(t)
		r := readResults(t, out)
		if run := r.Runs[0]; run.Live.GOMAXPROCS != 5 || run.CPUCores <= 0 || run.Throttling.Periods == 0 || r.Machine.Node != ns.node || r.Machine.GeneratorNode == ns.node {
			t.Errorf("%+v", r)
		}
		if left := ns.sweepObjects().run(t); left != "" {
			t.Errorf("left: %s", left)
		}
	}, "pod-security.kubernetes.io/enforce=restricted")
}

// The cluster has no proxy for Services. One sends requests only to the addresses
// that its controller lists, so the test watches that list.
func TestSweepPicksOneUnderOneCPUAndLeavesTheServiceAlone(t *testing.T) {
	requireCluster(t)
	for _, node := range nodes[2:] { // our third has emulated CPUs, too slow to send the load
		kubectl("cordon", node).run(t)
		t.Cleanup(func() { kubectl("uncordon", node).run(t) })
	}
	ns := newNamespace(t, nodes[0])
	ns.startDeployment(t, "web", servicePod)
	ns.kubectl("expose", "deployment/web", "--port=8080").run(t)
	original := ns.get("pods", "{.items[0].status.podIP}").run(t)
	const addresses = "{.endpoints[*].addresses[*]}"
	ns.get("endpointslices", strings.Replace(addresses, ".", ".items[*].", 1)).eventuallyPrints(t, original)
	state := ns.kubectl("get", "deployment,pods", "--selector=!fitprocs-sweep", "--output=jsonpath={.items[*].metadata['uid','generation','labels']} {.items[*].status.containerStatuses[*].containerID}")
	before := state.run(t)

	var listed strings.Builder
	watch := exec.Command("kubectl", "--namespace", ns.name, "get", "endpointslices", "--watch", "--output=jsonpath="+addresses+" ")
	if watch.Stdout = &listed; watch.Start() != nil {
		t.Fatal("cannot watch the Service")
	}
	out := t.TempDir()
	r := ns.measure("sweep", out, "--yes --procs 1,8 --rounds 5 --duration 2s").try(t)
	_ = watch.Process.Kill()
	_ = watch.Wait()
	if r.status != 0 {
		t.Fatal(r)
	}
	got := readResults(t, out).Recommendations[0]
	if t.Log(got.Reason); got.Candidate != "1" {
		t.Errorf("want GOMAXPROCS=1 from %v", r)
	}
	if strings.TrimSpace(strings.ReplaceAll(listed.String(), original+" ", "")) != "" || listed.Len() == 0 {
		t.Errorf("the Service listed %q, and the original is %s", &listed, original)
	}
	if after := state.run(t); after != before {
		t.Errorf("the original was %s, and is %s", before, after)
	}
}

func TestSizeAndAKilledClient(t *testing.T) {
	requireCluster(t)
	t.Run("Size", func(t *testing.T) {
		t.Parallel()
		ns := newNamespace(t, nodes[1])
		ns.startDeployment(t, "web", servicePod)
		out := t.TempDir()
		// The documented role, and reading the workload, are all that it needs.
		shell(strings.ReplaceAll(documented(t, "tasks/measure.md", "fitprocs-measure"), "shop", ns.name)).run(t)
		ns.kubectl("create", "role", "read", "--verb=get", "--resource=deployments").run(t)
		for _, role := range []string{"fitprocs-measure", "read"} {
			ns.kubectl("create", "rolebinding", role, "--role="+role, "--user=someone").run(t)
		}
		ns.measure("size", out, "--as someone --priority-class= --yes --no-cpu-limit --cpus 20m,500m --procs 1 --rate 100 --slo p99=2s --rounds 4 --duration 3s --warmup 0s --timeout 3s --ready-timeout 1m").run(t)
		if got := readResults(t, out).Sizing; got.CPUs != 0.5 || got.Block.Memory < 16<<20 || got.Block.Memory > 64<<20 {
			t.Error(got.Reason)
		}
	})
	t.Run("Killed", func(t *testing.T) {
		t.Parallel()
		ns := newNamespace(t, nodes[0])
		ns.startDeployment(t, "web", servicePod)
		argv := ns.measure("sweep", t.TempDir(), "--yes --procs 1 --rate 1 --duration 10s --ready-timeout 5s").argv
		client := exec.Command(filepath.Join(repository, "bin/kubectl-fitprocs"), argv[2:]...)
		if err := client.Start(); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = client.Wait() }()
		defer func() { _ = client.Process.Signal(os.Kill) }()
		eventually(t, func() error {
			if created := ns.sweepObjects().run(t); !strings.Contains(created, "pod/fitprocs-load") || !strings.Contains(created, "pod/fitprocs-copy") {
				return fmt.Errorf("there is only %q", created)
			}
			return client.Process.Kill()
		})
		if ns.sweepObjects().run(t) == "" {
			t.Fatal("a killed client cannot have cleaned up")
		}
		ns.sweepObjects().eventuallyPrints(t, "")
	})
}
