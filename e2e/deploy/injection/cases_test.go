package injection_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

func parsePod(t testing.TB, text string) *corev1.Pod {
	var pod corev1.Pod
	must(t, yaml.UnmarshalStrict([]byte(text), &pod))
	return &pod
}

// envs lists each container's variables, with a bar between containers.
func envs(pod *corev1.Pod) string {
	var lists []string
	for _, c := range containers(pod) {
		var entries []string
		for _, e := range c.Env {
			entries = append(entries, e.Name+"="+e.Value)
		}
		lists = append(lists, strings.Join(entries, " "))
	}
	return strings.Join(lists, " | ")
}

// set is how envs shows variables that the policy has set.
func set(entries ...string) string {
	return strings.Join(entries, " ") + " FITPROCS_EXEC=" + strings.Join(entries, ",")
}

const (
	limited   = `resources: {limits: {cpu: 500m, memory: 256Mi}}`
	oneProc   = "GOMAXPROCS=1"
	of256Mi   = "GOMEMLIMIT=241591910"
	of768Mi   = "GOMEMLIMIT=724775731"
	of1Gi     = "GOMEMLIMIT=966367641"
	share256  = "FITPROCS_MEMORY_LIMIT=268435456"
	share768  = "FITPROCS_MEMORY_LIMIT=805306368"
	fromField = `valueFrom: {resourceFieldRef: {resource: limits.cpu}}`
)

func TestCases(t *testing.T) {
	one := func(container string) string { return "spec: {containers: [{" + container + "}]}" }
	withEnv := func(env string) string { return one(limited + ", env: [" + env + "]") }
	under1Gi := func(lists string) string { return "spec: {resources: {limits: {memory: 1Gi}}, " + lists + "}" }
	both := set(oneProc, of256Mi)
	s := newServer(t)
	for _, c := range []struct{ name, pod, want string }{
		{"both limits", one(limited), both},
		{"only CPU", one(`resources: {limits: {cpu: 1001m}}`), set("GOMAXPROCS=2")},
		{"only memory", one(`resources: {limits: {memory: 256Mi}}`), set(of256Mi)},
		{"only requests", one(`resources: {requests: {cpu: 1, memory: 1Gi}}`), ""},
		{"zero", one(`resources: {limits: {cpu: 0, memory: 0}}`), ""},
		{"negative", one(`resources: {limits: {cpu: -1, memory: -1Gi}}`), ""},
		{"huge", one(`resources: {limits: {cpu: "1e400", memory: 8Ei}}`), ""},
		{"more CPUs than a node has", one(`resources: {limits: {cpu: 500}}`), ""},
		{"part of a page", one(`resources: {limits: {memory: "1e9"}}`), set("GOMEMLIMIT=899997696")},
		{"part of a byte", one(`resources: {limits: {memory: 268435455500m}}`), set(of256Mi)},
		{"too little memory", one(`resources: {limits: {cpu: 1m, memory: 8Mi}}`), set(oneProc)},
		{"init container and sidecar", `spec: {initContainers: [{` + limited + `}, {restartPolicy: Always, ` + limited + `}], containers: [{}, {` + limited + `}]}`,
			both + " | " + both + " |  | " + both},
		{"mirror pod", "metadata: {annotations: {kubernetes.io/config.mirror: x}}\n" + one(limited), ""},

		{"own GOMAXPROCS", withEnv(`{name: GOMAXPROCS, value: "8"}`), "GOMAXPROCS=8 " + set(of256Mi)},
		{"own GOMAXPROCS from a field", withEnv(`{name: GOMAXPROCS, ` + fromField + `}`), "GOMAXPROCS= " + set(of256Mi)},
		{"own empty GOMEMLIMIT", withEnv(`{name: GOMEMLIMIT}`), "GOMEMLIMIT= " + set(oneProc)},
		{"own FITPROCS_EXEC", withEnv(`{name: FITPROCS_EXEC, value: "GOMAXPROCS=$(N)"}`), "FITPROCS_EXEC=GOMAXPROCS=$(N)"},
		{"own FITPROCS_EXEC from a field", withEnv(`{name: FITPROCS_EXEC, ` + fromField + `}`), "FITPROCS_EXEC="},
		{"switched off", withEnv(`{name: FITPROCS_MODE, value: "off"}`), "FITPROCS_MODE=off"},
		{"mode from a field", withEnv(`{name: FITPROCS_MODE, ` + fromField + `}`), "FITPROCS_MODE="},
		{"adaptive", withEnv(`{name: FITPROCS_MODE, value: Adaptive}`), "FITPROCS_MODE=Adaptive " + both},
		{"automemlimit's own ratio", withEnv(`{name: AUTOMEMLIMIT, value: "0.5"}`), "AUTOMEMLIMIT=0.5 " + set(oneProc)},
		{"a webhook merged a valueFrom into one of ours", withEnv(`{name: GOMAXPROCS, value: "1", ` + fromField + `}, {name: GOMEMLIMIT, value: "241591910"}, ` +
			`{name: FITPROCS_EXEC, value: "GOMAXPROCS=1,GOMEMLIMIT=241591910"}`), "GOMAXPROCS= " + set(of256Mi)},
		{"and into both", withEnv(`{name: GOMEMLIMIT, value: "241591910", ` + fromField + `}, {name: GOMAXPROCS, value: "1", ` + fromField + `}, ` +
			`{name: FITPROCS_EXEC, value: "GOMAXPROCS=1,GOMEMLIMIT=241591910"}`), "GOMEMLIMIT= GOMAXPROCS="},
		{"own ratio", withEnv(`{name: FITPROCS_MEMORY_RATIO, value: "0.8"}`), "FITPROCS_MEMORY_RATIO=0.8 " + set(oneProc)},
		{"a setting with no bearing", withEnv(`{name: FITPROCS_LOG, value: warn}`), "FITPROCS_LOG=warn " + both},

		{"envFrom", one(limited + `, envFrom: [{configMapRef: {name: x}}]`), ""},
		{"envFrom with a prefix", one(limited + `, envFrom: [{prefix: DB_, secretRef: {name: x}}]`), both},
		{"envFrom with a prefix that fits", one(limited + `, envFrom: [{prefix: GOMAX, secretRef: {name: x}}]`), set(of256Mi)},
		{"envFrom ignored", "metadata: {labels: {fitprocs-injection: ignore-env-from}}\n" + one(limited+`, envFrom: [{configMapRef: {name: x}}]`), both},

		{"copy with other limits", withEnv(`{name: GOMAXPROCS, value: "4"}, {name: A, value: b}, {name: FITPROCS_EXEC, value: GOMAXPROCS=4}`), "A=b " + both},
		{"copy with no limits", one(`env: [{name: GOMAXPROCS, value: "4"}, {name: FITPROCS_EXEC, value: GOMAXPROCS=4}]`), ""},
		{"copy with an edited value", withEnv(`{name: GOMAXPROCS, value: "3"}, {name: FITPROCS_EXEC, value: GOMAXPROCS=4}`), "GOMAXPROCS=3 " + set(of256Mi)},
		{"a webhook adds a second GOMAXPROCS", withEnv(`{name: GOMAXPROCS, value: "1"}, {name: FITPROCS_EXEC, value: GOMAXPROCS=1}, {name: GOMAXPROCS, value: "2"}`),
			"GOMAXPROCS=2 " + set(of256Mi)},

		{"pod-level CPU", `spec: {resources: {limits: {cpu: 2}}, containers: [{}, {resources: {limits: {cpu: 1}}}]}`, set("GOMAXPROCS=2") + " | " + set(oneProc)},
		{"pod-level memory for one", under1Gi(`initContainers: [{}], containers: [{}]`), set(of1Gi) + " | " + set(of1Gi)},
		{"pod-level memory less a sidecar's", under1Gi(`initContainers: [{}, {restartPolicy: Always, resources: {limits: {memory: 256Mi}}}, {}], containers: [{}]`),
			set(of1Gi) + " | " + set(of256Mi) + " | " + set(of768Mi, share768) + " | " + set(of768Mi, share768)},
		{"pod-level memory by requests", under1Gi(`containers: [{resources: {requests: {memory: 300Mi}}}, {resources: {requests: {memory: 100Mi}}}]`),
			set(of768Mi, share768) + " | " + set(of256Mi, share256)},
		{"pod-level memory with nothing to go by", under1Gi(`containers: [{}, {}]`), " | "},
		{"own limits above the pod's", under1Gi(`containers: [{resources: {requests: {memory: 300Mi}, limits: {memory: 1Gi}}}, {resources: {requests: {memory: 100Mi}, limits: {memory: 256Mi}}}]`),
			set(of768Mi, share768) + " | " + set(of256Mi)},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := envs(s.admit(t, parsePod(t, c.pod))); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestOnlyNewPodsThatAskAreMatched(t *testing.T) {
	p, b := readPolicy(t)
	rules := p.Spec.MatchConstraints.ResourceRules
	if len(rules) != 1 || !slices.Equal(rules[0].Operations, []admissionv1.OperationType{admissionv1.Create}) || !slices.Equal(rules[0].Resources, []string{"pods"}) {
		t.Errorf("the rules are %v", rules)
	}
	if b.Spec.PolicyName != p.Name || p.Spec.ReinvocationPolicy != admissionv1.IfNeededReinvocationPolicy {
		t.Errorf("the binding is to %q, and reinvocation is %q", b.Spec.PolicyName, p.Spec.ReinvocationPolicy)
	}
	selects := func(s *metav1.LabelSelector, value string) bool {
		selector, err := metav1.LabelSelectorAsSelector(s)
		must(t, err)
		if value == "" {
			return selector.Matches(labels.Set{})
		}
		return selector.Matches(labels.Set{"fitprocs-injection": value})
	}
	for _, c := range []struct {
		namespace, pod string
		want           bool
	}{{"enabled", "", true}, {"enabled", "ignore-env-from", true}, {"enabled", "disabled", false}, {"disabled", "", false}, {"", "", false}, {"", "enabled", false}} {
		if m := b.Spec.MatchResources; (selects(m.NamespaceSelector, c.namespace) && selects(m.ObjectSelector, c.pod)) != c.want {
			t.Errorf("%+v is not so", c)
		}
	}
}

// crowdedPod has sidecars and containers under a pod-level limit, which is the costliest kind.
func crowdedPod(t testing.TB, count, variables int) *corev1.Pod {
	pod := parsePod(t, `spec: {resources: {limits: {cpu: 8, memory: 1Ti}}, containers: [{resources: {requests: {memory: 1Gi}}}]}`)
	c := pod.Spec.Containers[0]
	for i := range variables {
		c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("VARIABLE_", i), Value: "x"})
	}
	pod.Spec.Containers = slices.Repeat([]corev1.Container{c}, count-count/2)
	c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	pod.Spec.InitContainers = slices.Repeat([]corev1.Container{c}, count/2)
	return pod
}

func TestALargePodIsWithinTheCostLimit(t *testing.T) {
	s := newServer(t)
	pod := s.admit(t, s.admit(t, crowdedPod(t, 50, 200)))
	if n := strings.Count(envs(pod), "FITPROCS_EXEC="); n != 50 {
		t.Errorf("%d containers were fitted", n)
	}
}

// The API server refuses a pod on a StatusError, whatever the failure policy.
func TestAFailureBlocksNoPod(t *testing.T) {
	if p, _ := readPolicy(t); *p.Spec.FailurePolicy != admissionv1.Ignore {
		t.Errorf("the failure policy is %s", *p.Spec.FailurePolicy)
	}
	costly := crowdedPod(t, 1, 0)
	costly.Spec.Containers[0].Env = slices.Repeat([]corev1.EnvVar{{Name: "FITPROCS_EXEC", Value: strings.Repeat("x", 10000)}}, 30)
	s := newServer(t)
	for name, pod := range map[string]*corev1.Pod{"past the cost limit": costly, "no containers": {}} {
		_, err := s.try(t, pod)
		if _, blocks := errors.AsType[*apierrors.StatusError](err); err == nil || blocks {
			t.Errorf("%s: got %#v", name, err)
		}
	}
}

func BenchmarkAdmit(b *testing.B) {
	s, pod := newServer(b), crowdedPod(b, 2, 20)
	for b.Loop() {
		s.admit(b, pod)
	}
}
