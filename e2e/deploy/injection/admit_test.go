// Package injection_test runs deploy/policy.yaml through the API server's own
// compiler and patcher, under its cost limits.
package injection_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"sigs.k8s.io/yaml"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readPolicy(t testing.TB) (p admissionv1.MutatingAdmissionPolicy, b admissionv1.MutatingAdmissionPolicyBinding) {
	text, err := os.ReadFile("../../../deploy/policy.yaml")
	must(t, err)
	first, second, _ := strings.Cut(string(text), "\n---")
	must(t, yaml.UnmarshalStrict([]byte(first), &p))
	must(t, yaml.UnmarshalStrict([]byte(second), &b))
	return p, b
}

type variable struct{ admissionv1.Variable }

func (v variable) GetName() string        { return v.Name }
func (v variable) GetExpression() string  { return v.Expression }
func (variable) ReturnTypes() []*cel.Type { return []*cel.Type{cel.AnyType, cel.DynType} }

// server is the part of an API server that applies the policy.
type server struct {
	compiler *plugincel.CompositedCompiler
	matcher  matchconditions.Matcher
	patcher  patch.Patcher
	objects  admission.ObjectInterfaces
}

func newServer(t testing.TB) server {
	p, _ := readPolicy(t)
	// Kubernetes 1.36 takes only new expressions that 1.35 could run.
	compiler, err := plugincel.NewCompositedCompiler(environment.MustBaseEnvSet(version.MajorMinor(1, 35)))
	must(t, err)
	var options plugincel.OptionalVariableDeclarations
	for _, v := range p.Spec.Variables {
		if err := compiler.CompileAndStoreVariable(variable{v}, options, environment.NewExpressions).Error; err != nil {
			t.Fatalf("%s: %v", v.Name, err)
		}
	}
	var conditions []plugincel.ExpressionAccessor
	for _, c := range p.Spec.MatchConditions {
		conditions = append(conditions, (*matchconditions.MatchCondition)(&c))
	}
	matcher := matchconditions.NewMatcher(compiler.CompileCondition(conditions, options, environment.NewExpressions), nil, "policy", "mutate", p.Name)

	if len(p.Spec.Mutations) != 1 {
		t.Fatal("want one mutation, so that a failure leaves no pod half changed")
	}
	options.HasPatchTypes = true
	mutation := &patch.JSONPatchCondition{Expression: p.Spec.Mutations[0].JSONPatch.Expression}
	patcher := patch.NewJSONPatcher(compiler.CompileMutatingEvaluator(mutation, options, environment.NewExpressions))

	scheme := runtime.NewScheme()
	must(t, corev1.AddToScheme(scheme))
	return server{compiler, matcher, patcher, admission.NewObjectInterfacesFromScheme(scheme)}
}

func (s server) try(t testing.TB, pod *corev1.Pod) (*corev1.Pod, error) {
	kind, resource := corev1.SchemeGroupVersion.WithKind("Pod"), corev1.SchemeGroupVersion.WithResource("pods")
	pod = pod.DeepCopy()
	pod.SetGroupVersionKind(kind)
	request := admission.NewAttributesRecord(pod, nil, kind, "shop", "web", resource, "", admission.Create, nil, false, nil)
	attributes, err := admission.NewVersionedAttributes(request, kind, s.objects)
	must(t, err)
	if match := s.matcher.Match(t.Context(), attributes, nil, nil); !match.Matches {
		return pod, match.Error
	}
	patched, err := s.patcher.Patch(s.compiler.CreateContext(t.Context()),
		patch.Request{MatchedResource: resource, VersionedAttributes: attributes, ObjectInterfaces: s.objects}, celconfig.RuntimeCELCostBudget)
	if err != nil {
		return nil, err
	}
	return patched.(*corev1.Pod), nil
}

// admit fails on an error, which a cluster would ignore.
func (s server) admit(t testing.TB, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	admitted, err := s.try(t, pod)
	if err != nil {
		t.Fatalf("%v\n%s", err, show(t, pod))
	}
	return admitted
}

func show(t testing.TB, pod *corev1.Pod) []byte {
	text, err := yaml.Marshal(pod)
	must(t, err)
	return text
}

// containers returns the init containers and then the others, to be changed in place.
func containers(pod *corev1.Pod) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
