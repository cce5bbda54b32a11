package kube

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds that make pods. The group matters, because add-ons reuse the same names.
var (
	KindPod         = schema.GroupKind{Kind: "Pod"}
	KindNode        = schema.GroupKind{Kind: "Node"} // controls a static pod
	KindDeployment  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	KindStatefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	KindDaemonSet   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	KindReplicaSet  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	KindJob         = schema.GroupKind{Group: "batch", Kind: "Job"}
	KindCronJob     = schema.GroupKind{Group: "batch", Kind: "CronJob"}
)

var shortNames = map[schema.GroupKind]string{
	KindPod: "po", KindDeployment: "deploy", KindStatefulSet: "sts", KindDaemonSet: "ds",
	KindReplicaSet: "rs", KindJob: "job", KindCronJob: "cj",
}

// Ref names an object. The zero value names none.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

// String gives KIND/NAME, as kubectl takes it.
func (r Ref) String() string { return strings.ToLower(r.Kind) + "/" + r.Name }

// ParseRef reads KIND/NAME in any of kubectl's spellings. A bare name is a pod's.
func ParseRef(namespace, text string) (Ref, error) {
	typed, name, ok := strings.Cut(text, "/")
	if !ok {
		typed, name = "pod", text
	}
	if name == "" || strings.Contains(name, "/") {
		return Ref{}, fmt.Errorf("%q is not KIND/NAME, such as deployment/web", text)
	}
	resource, group, _ := strings.Cut(strings.ToLower(typed), ".")
	group = strings.TrimPrefix(group, "v1.")
	for kind, short := range shortNames {
		long := strings.ToLower(kind.Kind)
		if (resource == short || resource == long || resource == long+"s") && (group == "" || group == kind.Group) {
			return Ref{kind, namespace, name}, nil
		}
	}
	return Ref{}, fmt.Errorf("the kind %q is not supported; name a pod, deployment, statefulset, daemonset, replicaset, job or cronjob, or choose the pods with --selector", typed)
}

func controllerOf(object metav1.Object) Ref {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return Ref{}
	}
	return Ref{schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), object.GetNamespace(), owner.Name}
}
