package testbed

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// keptLabels say what is injected into a pod. Any other could have a Service send the copy
// requests, or a controller adopt it.
var keptLabels = []string{"fitprocs-injection", "sidecar.istio.io/inject", "istio.io/rev", "istio.io/dataplane-mode", "azure.workload.identity/use"}

// keptAnnotations are the beginnings of those that only shape the pod itself. Any other may
// act beyond it: a network plugin's claims the original's address, and Prometheus' puts the
// load into production's metrics.
var keptAnnotations = []string{
	"kubectl.kubernetes.io/default-", "container.apparmor.security.beta.kubernetes.io/", "kubernetes.io/ingress-bandwidth", "kubernetes.io/egress-bandwidth",
	"sidecar.istio.io/", "traffic.sidecar.istio.io/", "proxy.istio.io/", "linkerd.io/inject", "config.linkerd.io/",
	"vault.hashicorp.com/", "iam.amazonaws.com/role",
}

// joiningAnnotations add a sidecar that the program needs, and that would make the copy one
// of the production service's replicas.
var joiningAnnotations = map[string]string{"dapr.io/enabled": "Dapr", consulInjection: "Consul"}

// consulInjection is needed to opt out, since Consul can be set to inject every pod.
const consulInjection = "consul.hashicorp.com/connect-inject"

// copyMetadata returns what a copy may have of the original's, and the annotations that
// it left out. The user vouches for those in keep.
func copyMetadata(original metav1.ObjectMeta, keep []string) (meta metav1.ObjectMeta, dropped []string, err error) {
	metav1.SetMetaDataAnnotation(&meta, consulInjection, "false")
	for _, name := range keptLabels {
		if value, ok := original.Labels[name]; ok {
			metav1.SetMetaDataLabel(&meta, name, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(original.Annotations)) {
		value, begins := original.Annotations[name], func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		switch {
		case slices.ContainsFunc(keptAnnotations, begins) || slices.ContainsFunc(keep, begins) || value == "false": // an opt-out
			metav1.SetMetaDataAnnotation(&meta, name, value)
		case joiningAnnotations[name] != "":
			return meta, nil, fmt.Errorf("with its annotation %s, %s would send production's requests to a copy; measure a staging workload, with --keep-annotation %s",
				name, joiningAnnotations[name], name[:strings.Index(name, "/")+1])
		default:
			dropped = append(dropped, name)
		}
	}
	return meta, dropped, nil
}

// bypassMesh has a service mesh's sidecar leave the load's ports alone. Where it demands
// mutual TLS, it would refuse the load generator. Any pod can then reach those ports.
func bypassMesh(meta *metav1.ObjectMeta, ports []string) {
	for _, name := range []string{"traffic.sidecar.istio.io/excludeInboundPorts", "config.linkerd.io/skip-inbound-ports"} {
		if list := strings.Trim(meta.Annotations[name]+","+strings.Join(ports, ","), ","); list != "" {
			metav1.SetMetaDataAnnotation(meta, name, list)
		}
	}
}

// meshAdvice explains why a server behind a mesh's sidecar may not answer, or is "".
func meshAdvice(pod *corev1.Pod) string {
	isProxy := func(c corev1.Container) bool { return c.Name == "istio-proxy" || c.Name == "linkerd-proxy" }
	if !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), isProxy) {
		return ""
	}
	return "\nthe copy has a service mesh's sidecar, which refuses the load if the mesh demands mutual TLS; name a workload rather than a pod, and add --bypass-mesh"
}

// withoutSidecars is the metadata of a pod that no service mesh should add to.
func withoutSidecars() metav1.ObjectMeta {
	return metav1.ObjectMeta{Labels: map[string]string{"sidecar.istio.io/inject": "false"}, Annotations: map[string]string{"linkerd.io/inject": "disabled", consulInjection: "false"}}
}

// keepOnItsNode stops an autoscaler from evicting a pod in the middle of a run.
func keepOnItsNode(meta *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(meta, "cluster-autoscaler.kubernetes.io/safe-to-evict", "false")
	metav1.SetMetaDataAnnotation(meta, "karpenter.sh/do-not-disrupt", "true")
}
