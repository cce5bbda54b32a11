package doctor

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func parse(t *testing.T, text string) *corev1.PodSpec {
	t.Helper()
	var spec corev1.PodSpec
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return &spec
}

func containers(spec *corev1.PodSpec) []corev1.Container {
	return slices.Concat(spec.InitContainers, spec.Containers)
}

// admit gives a container's absent requests the values of its limits, as the
// API server does.
func admit(template *corev1.PodSpec) *corev1.PodSpec {
	spec := template.DeepCopy()
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range list {
			requests := corev1.ResourceList{}
			maps.Copy(requests, c.Resources.Limits)
			maps.Copy(requests, c.Resources.Requests)
			list[i].Resources.Requests = requests
		}
	}
	return spec
}

func qos(spec *corev1.PodSpec) corev1.PodQOSClass {
	var all []corev1.ResourceRequirements
	for _, c := range containers(spec) {
		all = append(all, c.Resources)
	}
	if spec.Resources != nil {
		all = []corev1.ResourceRequirements{*spec.Resources}
	}
	guaranteed, bestEffort := true, true
	for _, r := range all {
		for _, name := range []corev1.ResourceName{"cpu", "memory"} {
			request, limit := r.Requests[name], r.Limits[name]
			guaranteed = guaranteed && !limit.IsZero() && request.Equal(limit)
			bestEffort = bestEffort && limit.IsZero() && request.IsZero()
		}
	}
	switch {
	case guaranteed:
		return corev1.PodQOSGuaranteed
	case bestEffort:
		return corev1.PodQOSBestEffort
	}
	return corev1.PodQOSBurstable
}

func target(kind schema.GroupKind, template, live *corev1.PodSpec) fixTarget {
	w := &kube.Workload{Ref: kube.Ref{GroupKind: kind, Namespace: "shop", Name: "web"}, Rollout: kube.AtOnce}
	if template != nil {
		w.Template = kube.SpecOf(template)
	}
	return fixTarget{Workload: w, Pod: &kube.Pod{Node: "n1", QOS: qos(live), Spec: kube.SpecOf(live)}}
}

// arguments returns what kubectl gets when sh runs the line.
func arguments(t *testing.T, line string) []string {
	t.Helper()
	testenv.Tool(t, "sh")
	out, err := exec.Command("sh", "-c", `kubectl() { printf '%s\0' "$@"; }`+"\n"+line).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", line, err, out)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

func patched[T any](t *testing.T, object T, patch string) (result T) {
	t.Helper()
	original, _ := json.Marshal(object)
	merged, err := strategicpatch.StrategicMergePatch(original, []byte(patch), object)
	if err == nil {
		err = yaml.UnmarshalStrict(merged, &result)
	}
	if err != nil {
		t.Fatalf("%s: %v", patch, err)
	}
	return result
}

func patchedTemplate(t *testing.T, template *corev1.PodSpec, patch string) *corev1.PodSpec {
	t.Helper()
	var d appsv1.Deployment
	d.Spec.Template.Spec = *template
	return new(patched(t, d, patch).Spec.Template.Spec)
}

var oneProc = doctor.Change{Set: map[string]string{"GOMAXPROCS": "1"}}

func TestPatchesOfATemplate(t *testing.T) {
	unset := doctor.Change{Unset: []string{"GOMAXPROCS"}}
	for name, c := range map[string]struct {
		template, live string // live defaults to the template
		change         doctor.Change
		want, note     string
	}{
		"a variable among others": {
			template: `containers: [{name: log}, {name: app, image: web, env: [{name: A, value: b}, {name: GOMAXPROCS, value: "8"}]}]`, change: oneProc,
			want: `containers: [{name: log}, {name: app, image: web, env: [{name: A, value: b}, {name: GOMAXPROCS, value: "1"}]}]`,
		},
		"a variable from valueFrom": {
			template: `containers: [{name: app, env: [{name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]}]`, change: oneProc,
			want: `containers: [{name: app, env: [{name: GOMAXPROCS, value: "1"}]}]`,
		},
		"a variable given twice": {
			template: `containers: [{name: app, env: [{name: GOMAXPROCS, value: "4"}, {name: GOMAXPROCS, value: "8"}]}]`, change: oneProc,
			want: `containers: [{name: app, env: [{name: GOMAXPROCS, value: "1"}]}]`,
		},
		"a variable from admission": {
			template: `containers: [{name: app}]`, live: `containers: [{name: app, env: [{name: GOMAXPROCS, value: "8"}]}]`, change: oneProc,
			want: `containers: [{name: app, env: [{name: GOMAXPROCS, value: "1"}]}]`, note: "webhook",
		},
		"removing a variable": {
			template: `containers: [{name: app, env: [{name: A, value: b}, {name: GOMAXPROCS, value: "8"}]}]`, change: unset,
			want: `containers: [{name: app, env: [{name: A, value: b}]}]`,
		},
		"removing the image's variable": {
			template: `containers: [{name: app}]`, change: unset,
			want: `containers: [{name: app, env: [{name: GOMAXPROCS}]}]`, note: "counts as unset",
		},
		"removing what envFrom may set too": {
			template: `containers: [{name: app, envFrom: [{configMapRef: {name: c}}], env: [{name: GOMAXPROCS, value: "8"}]}]`, change: unset,
			want: `containers: [{name: app, envFrom: [{configMapRef: {name: c}}], env: [{name: GOMAXPROCS}]}]`,
		},
		"text that a shell or the kubelet would expand": {
			template: `containers: [{name: app}]`, change: doctor.Change{Set: map[string]string{"GODEBUG": "a='$(B)'\n"}, Advice: "it's\nexit 1"},
			want: `containers: [{name: app, env: [{name: GODEBUG, value: "a='$$(B)'\n"}]}]`,
		},
		"a native sidecar": {
			template: `initContainers: [{name: app, restartPolicy: Always}], containers: [{name: main}]`, change: oneProc,
			want: `initContainers: [{name: app, restartPolicy: Always, env: [{name: GOMAXPROCS, value: "1"}]}], containers: [{name: main}]`,
		},
		"Guaranteed": {
			template: `containers: [{name: app, resources: {requests: {cpu: 500m}, limits: {cpu: 500m, memory: 1Gi}}}]`, change: doctor.Change{CPULimit: 0.8, MemoryLimit: 2 << 30},
			want: `containers: [{name: app, resources: {requests: {cpu: 800m, memory: 2Gi}, limits: {cpu: 800m, memory: 2Gi}}}]`,
		},
		"Burstable": {
			template: `containers: [{name: app, resources: {requests: {cpu: 100m}, limits: {cpu: 500m}}}]`, change: doctor.Change{CPULimit: 0.8},
			want: `containers: [{name: app, resources: {requests: {cpu: 100m}, limits: {cpu: 800m}}}]`,
		},
		"Burstable by a LimitRange's defaults": {
			template: `containers: [{name: app, resources: {limits: {memory: 1Gi}}}]`,
			live:     `containers: [{name: app, resources: {requests: {cpu: 100m}, limits: {cpu: 500m, memory: 1Gi}}}]`, change: doctor.Change{CPULimit: 0.8},
			want: `containers: [{name: app, resources: {requests: {cpu: 100m}, limits: {cpu: 800m, memory: 1Gi}}}]`,
		},
		"a larger limit that is rolling out": {
			template: `containers: [{name: app, resources: {requests: {cpu: 100m}, limits: {cpu: 2}}}]`,
			live:     `containers: [{name: app, resources: {requests: {cpu: 100m}, limits: {cpu: 500m}}}]`, change: doctor.Change{CPULimit: 0.8},
			want: `containers: [{name: app, resources: {requests: {cpu: 100m}, limits: {cpu: 2}}}]`,
		},
		"the pod's limit": {
			template: `resources: {requests: {cpu: 100m}, limits: {cpu: 1}}, containers: [{name: app, resources: {limits: {cpu: 1}, requests: {cpu: 0}}}]`, change: doctor.Change{CPULimit: 1.5, OnParent: true},
			want: `resources: {requests: {cpu: 100m}, limits: {cpu: 1500m}}, containers: [{name: app, resources: {limits: {cpu: 1}, requests: {cpu: 0}}}]`,
		},
		"the pod's limit, which the container takes for its own": {
			template: `resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}, containers: [{name: app}]`, change: doctor.Change{CPULimit: 1.5},
			want: `resources: {requests: {cpu: 1500m, memory: 1Gi}, limits: {cpu: 1500m, memory: 1Gi}}, containers: [{name: app}]`,
		},
		"a container's limit that would pass the pod's": {
			template: `resources: {requests: {cpu: 900m}, limits: {cpu: 1}}, containers: [{name: app, resources: {limits: {cpu: 800m}}}]`, change: doctor.Change{CPULimit: 1.2},
			want: `resources: {requests: {cpu: 900m}, limits: {cpu: 1200m}}, containers: [{name: app, resources: {requests: {cpu: 800m}, limits: {cpu: 1200m}}}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			template := parse(t, c.template)
			live := admit(template)
			if c.live != "" {
				live = admit(parse(t, c.live))
			}
			line := renderFixes(target(kube.KindDeployment, template, live), map[string]doctor.Change{"app": c.change})["app"].String()
			args := arguments(t, line)
			if len(args) != 7 || strings.Join(args[:6], " ") != "-n shop patch deployment web -p" {
				t.Fatalf("kubectl gets %q", args)
			}
			if got := patchedTemplate(t, template, args[6]); !equality.Semantic.DeepEqual(got, parse(t, c.want)) {
				text, _ := yaml.Marshal(got)
				t.Errorf("%s\ngives\n%s", line, text)
			}
			if !strings.Contains(line, "# this restarts the pods") || !strings.Contains(line, c.note) {
				t.Errorf("a note is missing from: %s", line)
			}
		})
	}
}

func TestCronJobAndFlags(t *testing.T) {
	template := parse(t, `containers: [{name: app}]`)
	to := target(kube.KindCronJob, template, template)
	to.Workload.Rollout, to.Flags = kube.NextRun, []string{"--context", "it's prod"}
	line := renderFixes(to, map[string]doctor.Change{"app": oneProc})["app"].String()
	args := arguments(t, line)
	if want := []string{"-n", "shop", "--context", "it's prod", "patch", "cronjob", "web", "-p"}; !slices.Equal(args[:len(args)-1], want) || !strings.Contains(line, "next run") {
		t.Fatal(line)
	}
	var job batchv1.CronJob
	job.Spec.JobTemplate.Spec.Template.Spec = *template
	if env := patched(t, job, args[len(args)-1]).Spec.JobTemplate.Spec.Template.Spec.Containers[0].Env; len(env) != 1 || env[0].Value != "1" {
		t.Errorf("%s gives %v", line, env)
	}
}

func TestRestart(t *testing.T) {
	limited := parse(t, `containers: [{name: app, resources: {limits: {cpu: 500m, memory: 1Gi}}}]`)
	deployment := target(kube.KindDeployment, limited, admit(limited))
	unlimited := parse(t, `containers: [{name: app}]`)
	bestEffort := target(kube.KindDeployment, unlimited, unlimited)
	job, pod := target(kube.KindJob, limited, admit(limited)), target(kube.KindPod, nil, admit(limited))
	job.Workload.Rollout, pod.Workload.Rollout = kube.Never, kube.Never
	for name, c := range map[string]struct {
		target        fixTarget
		change        doctor.Change
		command, note string
	}{
		"a Deployment":                 {deployment, doctor.Change{}, "kubectl -n shop rollout restart deployment/web", "limits in the template"},
		"a Job":                        {job, doctor.Change{}, "", "replace the pod"},
		"a patch restarts by itself":   {deployment, doctor.Change{CPULimit: 2}, "kubectl -n shop patch deployment", "this restarts the pods"},
		"a resize does not":            {pod, doctor.Change{CPULimit: 2}, "kubectl -n shop patch pod", "replace the pod"},
		"a limit that no patch raises": {bestEffort, doctor.Change{CPULimit: 2}, "kubectl -n shop rollout restart deployment/web", "BestEffort"},
	} {
		c.change.Restart = true
		f := renderFixes(c.target, map[string]doctor.Change{"app": c.change})["app"]
		if command, _, _ := strings.Cut(f.Command, " web "); command != c.command || !strings.Contains(f.String(), c.note) {
			t.Errorf("%s: %s", name, f)
		}
	}
}

func TestBarePodIsResized(t *testing.T) {
	live := admit(parse(t, `containers: [{name: app, resources: {limits: {cpu: 500m, memory: 1Gi}}}]`))
	line := renderFixes(target(kube.KindPod, nil, live), map[string]doctor.Change{"app": {CPULimit: 2, Set: oneProc.Set}})["app"].String()
	args := arguments(t, line)
	if strings.Join(args[:len(args)-1], " ") != "-n shop patch pod web --subresource resize -p" || !strings.Contains(line, "set GOMAXPROCS=1 in its manifest") {
		t.Fatal(line)
	}
	want := admit(parse(t, `containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]`))
	if got := patched(t, corev1.Pod{Spec: *live}, args[len(args)-1]); !equality.Semantic.DeepEqual(&got.Spec, want) {
		t.Errorf("%s gives %v", line, got.Spec)
	}
}

func TestWordsWhereNoCommandHelps(t *testing.T) {
	spec := parse(t, `containers: [{name: app}]`)
	static := target(kube.KindPod, nil, spec)
	static.Pod.Controller.GroupKind = kube.KindNode
	for want, c := range map[string]struct {
		target fixTarget
		change doctor.Change
	}{
		"on the node n1, set GOMAXPROCS=1":                   {static, oneProc},
		"variables cannot be changed":                        {target(kube.KindPod, nil, spec), oneProc},
		"this Job cannot be changed":                         {target(kube.KindJob, spec, spec), oneProc},
		"template of Rollout web, set the CPU limit to 800m": {target(schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}, nil, spec), doctor.Change{CPULimit: 0.8}},
		"not in the template":                                {target(kube.KindDeployment, parse(t, `containers: [{name: main}]`), spec), oneProc},
		"rebuild it: go mod edit":                            {target(kube.KindDeployment, spec, spec), doctor.Change{Code: "go mod edit"}},
		"above the pod":                                      {target(kube.KindDeployment, spec, spec), doctor.Change{CPULimit: 2, OnParent: true}},
		"BestEffort":                                         {target(kube.KindDeployment, spec, spec), doctor.Change{MemoryLimit: 1 << 30}},
	} {
		line := renderFixes(c.target, map[string]doctor.Change{"app": c.change})["app"].String()
		if !strings.Contains(strings.ToLower(line), strings.ToLower(want)) || len(arguments(t, line)) > 0 {
			t.Errorf("want only a comment with %q, got: %s", want, line)
		}
	}
}

// Whatever the resources and the changes, after each fix in any order the
// template is valid and in the same QoS class.
func TestLimitsStayValidAndKeepTheClass(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	cpu := func(milli int) resource.Quantity { return *resource.NewMilliQuantity(int64(milli), resource.DecimalSI) }
	requirements := func(request, limit int) corev1.ResourceRequirements {
		memory := resource.MustParse("1Gi")
		r := corev1.ResourceRequirements{Requests: corev1.ResourceList{"memory": memory}, Limits: corev1.ResourceList{"memory": memory}}
		if request > 0 {
			r.Requests["cpu"] = cpu(request)
		}
		if limit > 0 {
			r.Limits["cpu"] = cpu(limit)
		}
		return r
	}
	applied := 0
	for range 300 {
		template, changes := &corev1.PodSpec{}, map[string]doctor.Change{}
		for _, name := range []string{"a", "b"} {
			limit := 500 * random.IntN(3)
			template.Containers = append(template.Containers, corev1.Container{Name: name, Resources: requirements(limit*random.IntN(3)/2, limit)})
			changes[name] = doctor.Change{CPULimit: 0.25 * float64(1+random.IntN(16)), OnParent: random.IntN(3) == 0}
		}
		if random.IntN(2) == 0 {
			template.Resources = new(requirements(2000, 2000+500*random.IntN(2)))
		}
		class := qos(admit(template))
		fixes := renderFixes(target(kube.KindDeployment, template, admit(template)), changes)
		for _, i := range random.Perm(2) {
			command := fixes[template.Containers[i].Name].Command
			if command == "" {
				continue
			}
			applied++
			before := template
			template = patchedTemplate(t, template, strings.Split(command, "'")[1])
			if live := admit(template); qos(live) != class || !valid(live) {
				text, _ := yaml.Marshal(before)
				t.Fatalf("%s\nleaves this %s spec invalid or %s:\n%s", command, class, qos(live), text)
			}
		}
	}
	if applied < 400 {
		t.Errorf("only %d patches were tried", applied)
	}
}

// valid has the API server's rules for CPU.
func valid(spec *corev1.PodSpec) bool {
	within := func(amount, limit *resource.Quantity) bool { return limit.IsZero() || amount.Cmp(*limit) <= 0 }
	pod := spec.Resources
	if pod == nil {
		pod = &corev1.ResourceRequirements{}
	}
	var requested resource.Quantity
	for _, c := range containers(spec) {
		requested.Add(*c.Resources.Requests.Cpu())
		if !within(c.Resources.Requests.Cpu(), c.Resources.Limits.Cpu()) || !within(c.Resources.Limits.Cpu(), pod.Limits.Cpu()) {
			return false
		}
	}
	return within(&requested, pod.Requests.Cpu()) && within(pod.Requests.Cpu(), pod.Limits.Cpu())
}

func TestAFixSaysWhereItWouldDoHarm(t *testing.T) {
	spec := func(env ...corev1.EnvVar) *kube.Spec {
		return kube.SpecOf(&corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Env: env}}})
	}
	fix := func(rollout kube.Rollout, live *kube.Spec, change doctor.Change) Fix {
		w := &kube.Workload{Ref: kube.Ref{GroupKind: kube.KindDeployment, Namespace: "shop", Name: "web"}, Template: spec(), Rollout: rollout}
		return renderFixes(fixTarget{Workload: w, Pod: &kube.Pod{Spec: live}}, map[string]doctor.Change{"app": change})["app"]
	}
	change := doctor.Change{Set: map[string]string{"GOMEMLIMIT": "900MiB"}}
	injected := spec(corev1.EnvVar{Name: "GOMEMLIMIT", ValueFrom: &corev1.EnvVarSource{}})
	if f := fix(kube.AtOnce, injected, change); f.Command != "" || !strings.Contains(f.String(), "in that webhook's settings, set GOMEMLIMIT=900MiB") {
		t.Errorf("for a variable that a webhook takes from a field: %v", f)
	}
	for _, change := range []doctor.Change{change, {Restart: true}} {
		if f := fix(kube.Recreate, spec(), change); f.Command == "" || !strings.Contains(f.String(), "this is an outage") {
			t.Errorf("for a Deployment that is recreated: %v", f)
		}
	}
}
