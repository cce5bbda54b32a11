package injection_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// nodeCPUs is the chart's policy.nodeCPUs.
const nodeCPUs = 256

type generator struct {
	*rand.Rand
	names []string // of the user's variables
}

// newGenerator takes the settings from the recorded API, so that a new one is tried too.
func newGenerator(t *testing.T, seed uint64) generator {
	recorded, err := os.ReadFile("../../../api/variables.txt")
	must(t, err)
	names := regexp.MustCompile(`FITPROCS_\w+`).FindAllString(string(recorded), -1)
	if !slices.Contains(names, settings.MemoryRatioVariable) {
		t.Fatalf("found only %v", names)
	}
	return generator{rand.New(rand.NewPCG(seed, 0)), append(names, "GOMAXPROCS", "GOMEMLIMIT", "OTHER")}
}

func (g generator) pick(texts ...string) string { return texts[g.IntN(len(texts))] }

func (g generator) cpu() resource.Quantity {
	return resource.MustParse(g.pick("0", fmt.Sprint(g.IntN(4000), "m"), fmt.Sprint(1000*(1+g.IntN(64))+g.IntN(3)-1, "m"),
		fmt.Sprint(g.IntN(nodeCPUs+20)), fmt.Sprintf("%.4f", 8*g.Float64())))
}

func (g generator) memory() resource.Quantity {
	return resource.MustParse(g.pick("0", fmt.Sprint(g.IntN(20), "Mi"), fmt.Sprint(g.IntN(4096), g.pick("Mi", "M", "Gi", "e6")),
		fmt.Sprintf("%.2fGi", 8*g.Float64()), fmt.Sprint(g.Int64N(1<<42), "m"), fmt.Sprint(4096*(2270+g.IntN(12))+g.IntN(3)-1), fmt.Sprint(g.Int64N(1<<g.IntN(50)))))
}

// limits returns random limits that are at most the pod's, as the API server demands.
func (g generator) limits(pod corev1.ResourceList) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		amount := g.cpu()
		if name == corev1.ResourceMemory {
			amount = g.memory()
		}
		if most, ok := pod[name]; ok && amount.Cmp(most) > 0 {
			amount = most
		}
		if g.IntN(4) > 0 {
			list[name] = amount
		}
	}
	return list
}

func (g generator) pod(podLevel, userVariables bool) *corev1.Pod {
	var pod corev1.Pod
	var shared corev1.ResourceList
	if podLevel {
		shared = g.limits(nil)
		pod.Spec.Resources = &corev1.ResourceRequirements{Limits: shared}
	}
	pod.Spec.InitContainers, pod.Spec.Containers = make([]corev1.Container, g.IntN(3)), make([]corev1.Container, 1+g.IntN(3))
	for i, c := range containers(&pod) {
		if i < len(pod.Spec.InitContainers) && g.IntN(2) == 0 {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		c.Resources.Limits = g.limits(shared)
		if request := g.Int64N(1 + limit(&pod, c, corev1.ResourceMemory).Value()/5); g.IntN(4) > 0 {
			c.Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: *resource.NewQuantity(request, resource.BinarySI)}
		}
		for userVariables && g.IntN(2) == 0 {
			c.Env = append(c.Env, corev1.EnvVar{Name: g.pick(g.names...), Value: g.pick("", "off", "observe", "once", "down", "2", "0.5", "64Mi", "env")})
		}
	}
	return &pod
}

// limit is the one that the kubelet gives a container's cgroup, or 0.
func limit(pod *corev1.Pod, c *corev1.Container, name corev1.ResourceName) *resource.Quantity {
	amount := c.Resources.Limits[name]
	if amount.IsZero() && pod.Spec.Resources != nil {
		amount = pod.Spec.Resources.Limits[name]
	}
	return &amount
}

func resolve(c *corev1.Container) settings.Settings {
	env := map[string]string{}
	for _, e := range c.Env {
		env[e.Name] = e.Value
	}
	s, _ := settings.Resolve(settings.Defaults(), settings.Code{}, settings.Env{Get: func(name string) string { return env[name] }})
	return s
}

// wanted returns what `fitprocs exec` would choose in a container, or 0.
func wanted(pod *corev1.Pod, c *corev1.Container) (procs, memory int64) {
	s := resolve(c)
	if !s.Mode.Acts() {
		return 0, 0
	}
	tighter := func(a, b float64) float64 {
		if a == 0 || b == 0 {
			return a + b
		}
		return min(a, b)
	}
	if quota := tighter(float64(limit(pod, c, corev1.ResourceCPU).MilliValue())/1000, s.CPULimit.Value); quota <= nodeCPUs {
		n, _ := policy.Procs(s, policy.CPU{Quota: quota, Request: s.CPURequest.Value, Usable: nodeCPUs})
		procs = int64(n)
	}
	if bytes := tighter(float64(limit(pod, c, corev1.ResourceMemory).Value()&^4095), s.MemoryLimit.Value); bytes > 0 {
		reading := limits.Reading{Memory: limits.Memory{State: limits.Limited, Bytes: int64(bytes)}}
		memory = policy.Decide(policy.Inputs{Settings: s, Reading: reading}).Memory.Value
	}
	return procs, memory
}

// injected returns the values that the library would take over, or 0.
func injected(c *corev1.Container) (procs, memory int64) {
	ours := func(v owner.Variable) int64 {
		if !v.FromExec {
			return 0
		}
		return v.Value
	}
	s := resolve(c)
	return ours(s.GOMAXPROCS), ours(s.GOMEMLIMIT)
}

func TestValuesAreThoseOfExec(t *testing.T) {
	s, g := newServer(t), newGenerator(t, 1)
	for range 400 {
		pod := s.admit(t, g.pod(false, false))
		for i, c := range containers(pod) {
			procs, memory := injected(c)
			if wantProcs, wantMemory := wanted(pod, c); procs != wantProcs || memory != wantMemory {
				t.Fatalf("container %d: want %d and %d\n%s", i, wantProcs, wantMemory, show(t, pod))
			}
		}
	}
}

func TestTheUsersVariablesAreKeptAndNeverContradicted(t *testing.T) {
	s, g := newServer(t), newGenerator(t, 2)
	for n := range 400 {
		before := g.pod(n%2 == 0, true)
		pod := s.admit(t, before)
		for i, c := range containers(pod) {
			procs, memory := injected(c)
			if wantProcs, wantMemory := wanted(pod, c); procs != 0 && procs != wantProcs || memory != 0 && memory != wantMemory {
				t.Fatalf("container %d: want none, or %d and %d\n%s", i, wantProcs, wantMemory, show(t, pod))
			}
			theirs := containers(before)[i].Env
			for _, added := range c.Env[len(theirs):] {
				if slices.ContainsFunc(theirs, func(e corev1.EnvVar) bool { return e.Name == added.Name }) {
					t.Fatalf("container %d: %s is overridden\n%s", i, added.Name, show(t, pod))
				}
			}
			c.Env = c.Env[:len(theirs)]
		}
		if !equality.Semantic.DeepEqual(pod.Spec, before.Spec) {
			t.Fatalf("more was done than to append variables:\n%s\n%s", show(t, before), show(t, pod))
		}
	}
}

func TestPodLevelMemoryIsPromisedOnce(t *testing.T) {
	s, g := newServer(t), newGenerator(t, 3)
	divided := 0
	for range 400 {
		pod := s.admit(t, g.pod(true, false))
		whole, running := pod.Spec.Resources.Limits.Memory().Value(), int64(0)
		divided += strings.Count(envs(pod), " "+settings.MemoryLimitVariable)
		for i, c := range containers(pod) {
			procs, memory := injected(c)
			if wantProcs, wantMemory := wanted(pod, c); procs != wantProcs || memory != 0 && memory != wantMemory {
				t.Fatalf("container %d: want %d and %d\n%s", i, wantProcs, wantMemory, show(t, pod))
			}
			if whole > 0 && running+memory > whole*9/10 {
				t.Fatalf("container %d brings the sum to %d\n%s", i, running+memory, show(t, pod))
			}
			if i >= len(pod.Spec.InitContainers) || c.RestartPolicy != nil {
				running += memory
				if least := (c.Resources.Requests.Memory().Value() - 4096) * 9 / 10; least > 8<<20 && memory < least {
					t.Fatalf("container %d gets less than it requests\n%s", i, show(t, pod))
				}
			}
		}
	}
	if divided < 50 {
		t.Errorf("only %d containers got a share", divided)
	}
}

// A webhook or a copy brings a pod back, perhaps with other limits and a further container.
func TestASecondPassGivesWhatAFirstWould(t *testing.T) {
	s, g := newServer(t), newGenerator(t, 4)
	for n := range 150 {
		fresh := g.pod(n%2 == 0, true)
		used := s.admit(t, fresh)
		if again := s.admit(t, used); envs(again) != envs(used) {
			t.Fatalf("got %s\nafter %s", envs(again), envs(used))
		}
		other := g.pod(true, false)
		for _, pod := range []*corev1.Pod{fresh, used} {
			pod.Spec.Resources, pod.Spec.Containers[0].Resources = other.Spec.Resources, other.Spec.Containers[0].Resources
			pod.Spec.Containers = append(pod.Spec.Containers, other.Spec.Containers[1:]...)
		}
		if got, want := envs(s.admit(t, used)), envs(s.admit(t, fresh)); got != want {
			t.Fatalf("got  %s\nwant %s\n%s", got, want, show(t, used))
		}
	}
}
