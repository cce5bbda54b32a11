//go:build linux

package kube

import (
	"fmt"
	"strings"
	"testing"
)

const injectionLabel = "fitprocs-injection=enabled"

// The image's own entry point runs, with no command to wrap.
const plainPod = `
containers:
  - name: app
    image: APP
    resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {cpu: 500m, memory: 256Mi}}`

func TestPolicy(t *testing.T) {
	requireCluster(t)
	kubectl("apply", "--filename=deploy/policy.yaml").run(t)
	t.Cleanup(func() { kubectl("delete", "--filename=deploy/policy.yaml").run(t) })
	awaitInjection(t)
	runTogether(t, map[string]func(*testing.T, namespace){
		"FitsAPlainImage":         testFitsAPlainImage,
		"ImportFollowsAResize":    testImportFollowsAResize,
		"MemoryDecreaseCompletes": testMemoryDecreaseCompletes,
	}, injectionLabel)
}

// awaitInjection returns when the API server has begun to apply the policy.
func awaitInjection(t *testing.T) {
	t.Helper()
	ns := newNamespace(t, nodes[0], injectionLabel)
	eventually(t, func() error {
		pod := ns.kubectl("create", "--dry-run=server", "--filename=-", "--output=yaml").withInput(ns.podManifest("app", plainPod)).run(t)
		if !strings.Contains(pod, "FITPROCS_EXEC") {
			return fmt.Errorf("nothing is injected:\n%s", pod)
		}
		return nil
	})
}

// checkFit wants a GOMAXPROCS, and a GOMEMLIMIT of 90% of a limit in MiB.
func checkFit(state appState, procs, limit int64) error {
	if want := limit * mebibyte * 9 / 10; state.Procs != procs || state.MemoryLimit != want {
		return fmt.Errorf("GOMAXPROCS is %d and GOMEMLIMIT %d; want %d and %d", state.Procs, state.MemoryLimit, procs, want)
	}
	return nil
}

func (ns namespace) resize(t *testing.T, pod, limits string) {
	t.Helper()
	ns.kubectl("patch", "pod", pod, "--subresource=resize", "--patch",
		"spec: {containers: [{name: app, resources: {limits: "+limits+"}}]}").run(t)
}

func (ns namespace) checkNeverRestarted(t *testing.T, pod string) {
	t.Helper()
	if restarts := ns.get("pod/"+pod, "{.status.containerStatuses[0].restartCount}").run(t); restarts != "0" {
		t.Errorf("%s restarted %s times", pod, restarts)
	}
}

func testFitsAPlainImage(t *testing.T, ns namespace) {
	ns.startPod(t, "app", plainPod)
	if err := checkFit(ns.appState(t, "app"), 1, 256); err != nil {
		t.Error(err)
	}
}

func testImportFollowsAResize(t *testing.T, ns namespace) {
	ns.startPod(t, "app", plainPod+"\n    command: [/fitted]")
	if injected := ns.get("pod/app", "{.spec.containers[0].env[*].name}").run(t); !strings.Contains(injected, "GOMAXPROCS") {
		t.Fatalf("the import has nothing to take over: the variables are %q", injected)
	}
	if err := checkFit(ns.appState(t, "app"), 1, 256); err != nil {
		t.Fatal(err)
	}
	ns.resize(t, "app", "{cpu: 1500m, memory: 512Mi}")
	eventually(t, func() error { return checkFit(ns.appState(t, "app"), 2, 512) })
	ns.checkNeverRestarted(t, "app")
}

// The kubelet holds back a memory limit that is below current use. Only the
// Downward API tells the program of it meanwhile.
func testMemoryDecreaseCompletes(t *testing.T, ns namespace) {
	const withGarbage = plainPod + `
    command: [/fitted, -garbage=128]`
	const limitInForce = "{.status.containerStatuses[0].resources.limits.memory}"
	ns.startPod(t, "without", withGarbage)
	ns.startPod(t, "with", withGarbage+`
    env:
      - {name: FITPROCS_MEMORY_LIMIT, value: /etc/podinfo/memory-limit}
    volumeMounts:
      - {name: podinfo, mountPath: /etc/podinfo}
volumes:
  - name: podinfo
    downwardAPI:
      items:
        - path: memory-limit
          resourceFieldRef: {containerName: app, resource: limits.memory}`)
	for _, pod := range []string{"without", "with"} {
		if used := ns.appState(t, pod).Resident; used < 128*mebibyte {
			t.Fatalf("the pod %q uses only %d bytes", pod, used)
		}
		ns.resize(t, pod, "{memory: 64Mi}")
	}
	ns.get("pod/with", limitInForce).eventuallyPrints(t, "64Mi")
	if err := checkFit(ns.appState(t, "with"), 1, 64); err != nil {
		t.Error(err)
	}
	ns.checkNeverRestarted(t, "with")
	if limit := ns.get("pod/without", limitInForce).run(t); limit != "256Mi" {
		t.Errorf("without the recipe the limit became %s too, so the test shows nothing", limit)
	}
}
