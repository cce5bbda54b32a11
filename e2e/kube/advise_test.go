//go:build linux

package kube

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	keepAdvice    = flag.String("keep-advice", "", "a new directory in which to keep the advice")
	holdoutServer = flag.String("holdout-server", "", "the benchmark's build of opa, on which to measure a holdout")
	holdoutRatio  = flag.Float64("holdout-ratio", 0, "its CPU a request with heapbudget over that with auto, as the benchmark measured it")
)

// shops has the container of each server, after its name and image.
var shops = map[string]string{
	"oversized": `command: [/shop, -live=20, -start=80]
  env: [{name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}]
  resources: {requests: {cpu: 700m}, limits: {cpu: 4, memory: 2Gi}}`,
	"starved": `command: [/shop, -live=10, -page=500]
  resources: {limits: {cpu: 100m, memory: 256Mi}}`,
	"garbage": `command: [/shop, -live=30, -page=100]
  env: [{name: GOGC, value: "off"}, {name: GOMEMLIMIT, value: 900MiB}]
  resources: {requests: {cpu: 300m}, limits: {cpu: 2, memory: 1Gi}}`,
	"leaking": `command: [/shop, -live=20, -leak=3]
  resources: {requests: {cpu: 200m}, limits: {cpu: 2, memory: 1Gi}}`,
}

func (ns namespace) startShop(t *testing.T, name string) {
	t.Helper()
	ns.startDriven(t, name, 1, `{rate: "40"}`, "containers:\n- name: app\n  image: IMAGE\n  "+shops[name])
}

type advice struct {
	Workloads []adviceRow
	Missing   []any
}

type adviceRow struct {
	Name, Command string
	Advice        map[string]*float64
	Notes         []string
	Findings      []struct{ Code string }
	Holdout       struct {
		Measures []struct {
			Name      string
			Low, High float64
		}
	}
}

func (ns namespace) advise(t *testing.T, since time.Duration, args ...string) (text string, rows map[string]adviceRow) {
	t.Helper()
	dir := filepath.Join(cmp.Or(*keepAdvice, t.TempDir()), fmt.Sprint(ns.name, "-", time.Now().Unix()))
	text = kubectl(append([]string{"fitprocs", "advise", "-n", ns.name, "--since", since.String(), "--min-history=5m", "--out", dir}, args...)...).run(t)
	t.Log("\n" + text)
	saved, err := os.ReadFile(filepath.Join(dir, "advice.json"))
	if err != nil {
		t.Fatal(err)
	}
	report, err := decode[advice](result{stdout: string(saved)})
	if err != nil {
		t.Fatal(err)
	}
	rows = map[string]adviceRow{}
	for _, w := range report.Workloads {
		rows[w.Name] = w
		if w.Command != "" {
			ns.kubectl("patch", "deployment", w.Name, "--dry-run=server", "--patch-file", filepath.Join(dir, "patches", ns.name+"_deployment_"+w.Name+".json")).run(t)
		}
	}
	return text, rows
}

func (w adviceRow) has(code string) bool {
	return slices.Contains(w.Findings, struct{ Code string }{code})
}

// followKRR applies KRR's default rule: the peak working set plus 15%, and the 95th percentile of CPU with no limit.
func (ns namespace) followKRR(t *testing.T, m monitoring, name string) {
	series := ns.series(name)
	bytes := m.ask(t, "1.15 * max(max_over_time(container_memory_working_set_bytes%s[1h]))", series)
	cpus := m.ask(t, "max(quantile_over_time(0.95, rate(container_cpu_usage_seconds_total%s[1m])[1h:30s]))", series)
	ns.kubectl("patch", "deployment", name, "-p", fmt.Sprintf(
		`{"spec":{"template":{"spec":{"containers":[{"name":"app","resources":{"limits":{"cpu":null,"memory":"%[1]vMi"},"requests":{"cpu":"%[2]vm","memory":"%[1]vMi"}}}]}}}}`,
		math.Ceil(bytes/mebibyte), math.Ceil(1000*cpus))).run(t)
}

func (ns namespace) series(name string) string {
	return fmt.Sprintf(`{namespace=%q,pod=~"%s-.*",container="app"}`, ns.name, name)
}

// reserved is what a Deployment requests, and how often its pod has been restarted.
type reserved struct{ mebibytes, cpus, restarts float64 }

func (ns namespace) reserved(t *testing.T, m monitoring, name string) reserved {
	series := ns.series(name)
	request := func(resource string) float64 {
		return m.ask(t, `sum(kube_pod_container_resource_requests%s,resource=%q})`, strings.TrimSuffix(series, "}"), resource)
	}
	return reserved{request("memory") / mebibyte, request("cpu"), m.ask(t, "sum(kube_pod_container_status_restarts_total%s)", series)}
}

// TestAdvice runs two copies of four servers under the same load. One follows our advice,
// and the other KRR's rule. With -v it prints the manual's table.
func TestAdvice(t *testing.T) {
	requireCluster(t)
	const before, after = 7 * time.Minute, 10 * time.Minute
	m := startMonitoring(t)
	ours, theirs := newNamespace(t, nodes[0]), newNamespace(t, nodes[1])
	names := slices.Sorted(maps.Keys(shops))
	for _, name := range names {
		ours.startShop(t, name)
		theirs.startShop(t, name)
	}
	ours.kubectl("autoscale", "deployment", "garbage", "--max=1", "--cpu=70%").run(t)
	time.Sleep(before)

	text, rows := ours.advise(t, before+time.Minute)
	for name, codes := range map[string][]string{
		"oversized": {"memory-oversized", "cpu-oversized"}, "starved": {"throttled"}, "garbage": {"memory-oversized", "autoscaler"}, "leaking": {"memory-rising"},
	} {
		for _, code := range codes {
			if !rows[name].has(code) {
				t.Errorf("%s lacks the finding %s", name, code)
			}
		}
	}
	if !slices.Contains(rows["starved"].Notes, "this restarts the pods") {
		t.Errorf("the notes are %q", rows["starved"].Notes)
	}
	was, held := map[string]reserved{}, m.ask(t, "max(container_memory_working_set_bytes%s)", ours.series("garbage"))/mebibyte
	for _, name := range names {
		was[name] = ours.reserved(t, m, name)
		theirs.followKRR(t, m, name)
	}
	for _, fix := range regexp.MustCompile(`(?m)^  fix: (.*)`).FindAllStringSubmatch(text, -1) {
		shell(fix[1]).run(t)
	}
	for _, name := range names {
		ours.awaitRollout(t, name)
	}
	time.Sleep(after)

	table := "| MiB, CPUs, kills | Before | KRR's rule | advise |"
	now := map[string]reserved{}
	for _, name := range names {
		now[name] = ours.reserved(t, m, name)
		table += fmt.Sprintf("\n| %s | %v | %v | %v |", name, was[name], theirs.reserved(t, m, name), now[name])
		if now[name].restarts > 0 {
			t.Errorf("%s was restarted", name)
		}
	}
	throttled := func(when string) float64 {
		return m.ask(t, "max(rate(container_cpu_cfs_throttled_periods_total%s%s) / rate(container_cpu_cfs_periods_total%[1]s%s))", ours.series("starved"), when)
	}
	wasThrottled, isThrottled := throttled(fmt.Sprintf("[3m] offset %.0fm", after.Minutes()+1)), throttled("[4m]")
	t.Logf("\n%s\ngarbage held %.0f MiB; starved was throttled in %.1f%% of its periods, and now in %.1f%%; under KRR's rule, these ended by %s", table, held, 100*wasThrottled, 100*isThrottled,
		theirs.get("pods", `{range .items[*]}{.metadata.labels.app}:{.status.containerStatuses[0].lastState.terminated.reason} {end}`).run(t))
	if wasThrottled < 0.25 || isThrottled > 0.01 {
		t.Error("starved should have been throttled before, and not now")
	}
	if now["garbage"].mebibytes > held/2 || now["leaking"] != was["leaking"] {
		t.Error("garbage should give up half of what it held, and leaking nothing")
	}

	// With the replaced pods still in the history, what was cut stays as it is.
	m.kubectl("create", "role", "reader", "--verb=get", "--resource=services/proxy").run(t)
	m.kubectl("create", "rolebinding", "reader", "--role=reader", "--user=someone").run(t)
	_, rows = ours.advise(t, before+after+2*time.Minute, "--as=someone", "--prometheus", m.name+"/prometheus-server:80")
	for _, name := range []string{"oversized", "garbage", "leaking"} {
		if rows[name].Command != "" {
			t.Errorf("the advice for %s has not settled: %s", name, rows[name].Command)
		}
	}
	if rows["starved"].has("throttled") || !rows["leaking"].has("memory-rising") {
		t.Error("the second advice should still name the leak, and no throttling")
	}
}

// TestHoldout measures, so it runs only when it is asked to. Each replica gets full load in
// its turn. The benchmark leaves out the start of a load, so a turn must be long enough to outweigh that.
func TestHoldout(t *testing.T) {
	if *holdoutServer == "" {
		t.Skip("this is a measurement: see docs/evidence/advice.md")
	}
	requireCluster(t)
	const image, replicas, length = "localhost/fitprocs-test/opa:dev", 16, 36 * time.Minute
	loadImage(t, image, "FROM scratch\nCOPY opa /\n", map[string]string{"opa": *holdoutServer})
	startMonitoring(t)
	ns := newNamespace(t, nodes[1])
	ns.startDriven(t, "opa", replicas, fmt.Sprintf(`{turn: "40000", ports: "8080 9090", path: /v0/data/admission/decision, body: %q}`, readFile(t, "cmd/bench/pod.json")), `
volumes: [{name: tmp, emptyDir: {}}]
containers:
- name: app
  image: `+image+`
  command: [/opa, "-addr=:8080", "-metrics=:9090", -cpus=1]
  env: [{name: TUNER, value: fitprocs}, {name: FITPROCS_HEAP_BUDGET, value: "on"}, {name: FITPROCS_HOLDOUT, value: 50%}]
  volumeMounts: [{name: tmp, mountPath: /tmp}]
  resources: {requests: {cpu: 50m, memory: 200Mi}, limits: {cpu: 1, memory: 1Gi}}`)
	time.Sleep(length)
	const histogram = `http_request_duration_seconds%s{handler="v0/data"}`
	// A longer history has longer steps, so fewer turns fall across the end of one.
	_, rows := ns.advise(t, 6*time.Hour, "--requests", fmt.Sprintf(histogram, "_count"), "--latency", fmt.Sprintf(histogram, ""))
	for _, m := range rows["opa"].Holdout.Measures {
		if m.Name == "cpu_seconds_per_request" && m.Low <= *holdoutRatio-1 && *holdoutRatio-1 <= m.High {
			return
		}
	}
	t.Errorf("the interval of CPU a request does not cover the ratio %v", *holdoutRatio)
}
