package testbed

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// A Copy is a workload's pod template, changed so that its pods cannot disturb the original's.
type Copy struct {
	// Container is the one under test. CPUs and Memory are its limits, or its pod's, or zero.
	Container string
	CPUs      float64
	Memory    int64
	// Emptied names the volumes that have become empty directories.
	Emptied []string
	// Dropped names the annotations that it lacks.
	Dropped []string

	template *corev1.PodTemplateSpec
	index    int
}

// NewCopy copies a template. An empty container stands for the one that kubectl would choose.
// Annotations that begin with one of keep stay, although they are not known to be safe.
func NewCopy(original *corev1.PodTemplateSpec, container string, keep ...string) (*Copy, error) {
	meta, dropped, err := copyMetadata(original.ObjectMeta, keep)
	if err != nil {
		return nil, err
	}
	t := &corev1.PodTemplateSpec{ObjectMeta: meta, Spec: *original.Spec.DeepCopy()}
	pod := &t.Spec
	if pod.HostNetwork || pod.HostPID || pod.HostIPC {
		return nil, errors.New("its pods share the node's network, processes or IPC, so a copy could disturb the original; sweep a version of it that does not")
	}
	var names []string
	for _, c := range pod.Containers {
		names = append(names, c.Name)
	}
	c := &Copy{template: t, Dropped: dropped, Container: cmp.Or(container, original.Annotations["kubectl.kubernetes.io/default-container"], names[0])}
	c.index = slices.Index(names, c.Container)
	if c.index < 0 {
		return nil, fmt.Errorf("it has no container %q; give --container one of %s", c.Container, strings.Join(names, ", "))
	}

	// It must not evict other pods, nor be placed by where the original's are.
	pod.PriorityClassName, pod.Priority, pod.PreemptionPolicy, pod.Overhead = "", nil, nil, nil
	pod.NodeName, pod.TopologySpreadConstraints, pod.SchedulingGates = "", nil, nil
	if pod.Affinity != nil {
		pod.Affinity.PodAffinity, pod.Affinity.PodAntiAffinity = nil, nil
	}
	pod.Hostname, pod.Subdomain, pod.ReadinessGates, pod.EphemeralContainers = "", "", nil, nil
	pod.RestartPolicy, pod.ShareProcessNamespace = corev1.RestartPolicyNever, nil
	for _, container := range c.containers() {
		// An overload must show as latency, and not as a restart.
		container.LivenessProbe, container.VolumeDevices = nil, nil
		dropInjected(container)
		for i := range container.Ports {
			container.Ports[i].HostPort = 0
		}
	}
	tested := &pod.Containers[c.index]
	tested.StartupProbe, tested.ReadinessProbe, tested.ResizePolicy, tested.RestartPolicy, tested.RestartPolicyRules = nil, nil, nil, nil, nil
	c.emptyVolumes()

	shared := cmp.Or(pod.Resources, &corev1.ResourceRequirements{}).Limits
	c.CPUs = float64(cmp.Or(tested.Resources.Limits.Cpu().MilliValue(), shared.Cpu().MilliValue())) / 1000
	c.Memory = cmp.Or(tested.Resources.Limits.Memory().Value(), shared.Memory().Value())
	return c, nil
}

// dropInjected removes what the admission policy set in a running pod, for that pod's
// limits. The policy gives the copy values of its own.
func dropInjected(c *corev1.Container) {
	var injected string
	for _, v := range c.Env {
		if v.Name == mark.ExecVariable {
			injected = v.Value
		}
	}
	c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool {
		return v.Name == mark.ExecVariable || mark.ExecSet(injected, v.Name, v.Value)
	})
}

func (c *Copy) containers() (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{c.template.Spec.InitContainers, c.template.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// emptyVolumes keeps the copy from writing to what the original uses.
func (c *Copy) emptyVolumes() {
	pod := &c.template.Spec
	written := map[string]bool{}
	for _, container := range c.containers() {
		for _, mount := range container.VolumeMounts {
			written[mount.Name] = written[mount.Name] || !mount.ReadOnly
			// A StatefulSet's claims are mounted, and are not among its template's volumes.
			if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
				pod.Volumes = append(pod.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}})
			}
		}
	}
	for i, v := range pod.Volumes {
		own := v.EmptyDir != nil || v.Ephemeral != nil || v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil || v.Image != nil
		readOnly := v.CSI != nil && v.CSI.ReadOnly != nil && *v.CSI.ReadOnly || v.NFS != nil && v.NFS.ReadOnly
		// Even a read-only claim is replaced, because attaching it to the copy's node
		// could detach it from the original's.
		if !own && (written[v.Name] && !readOnly || v.PersistentVolumeClaim != nil) {
			pod.Volumes[i].VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
			c.Emptied = append(c.Emptied, v.Name)
		}
	}
}

// podFor returns the template for one launch, on a node or, for "", on any.
func (c *Copy) podFor(l testbed.Launch, node string) *corev1.PodTemplateSpec {
	t := c.template.DeepCopy()
	pod, tested := &t.Spec, &t.Spec.Containers[c.index]
	pod.TerminationGracePeriodSeconds = new(max(1, int64(math.Ceil(l.StopTimeout.Seconds()))))
	if node != "" {
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{byNodeName(corev1.NodeSelectorOpIn, node)},
		}}}
	}
	if !l.KeepProcs && l.Procs == 0 { // an empty value would turn automaxprocs off
		tested.Env = slices.DeleteFunc(tested.Env, func(v corev1.EnvVar) bool { return v.Name == "GOMAXPROCS" })
	}
	for _, entry := range l.Env {
		name, value, _ := strings.Cut(entry, "=")
		variable := corev1.EnvVar{Name: name, Value: strings.ReplaceAll(value, "$", "$$")}
		if !slices.ContainsFunc(tested.Env, func(v corev1.EnvVar) bool { return v.Name == name }) {
			tested.Env = append(tested.Env, variable)
		}
		for i := range tested.Env { // in place, since later variables may refer to it
			if tested.Env[i].Name == name {
				tested.Env[i] = variable
			}
		}
	}
	if l.CPUs != c.CPUs || l.Memory != c.Memory || l.CPURequest > 0 {
		pod.Resources = nil
		setResources(&tested.Resources, l.Limits)
	}
	return t
}

func setResources(r *corev1.ResourceRequirements, l testbed.Limits) {
	cpus := func(n float64) *resource.Quantity {
		return resource.NewMilliQuantity(int64(math.Round(n*1000)), resource.DecimalSI)
	}
	setLimit(r, corev1.ResourceCPU, cpus(l.CPUs))
	setLimit(r, corev1.ResourceMemory, resource.NewQuantity(l.Memory, resource.BinarySI))
	if l.CPURequest == 0 {
		return
	}
	if r.Requests == nil {
		r.Requests = corev1.ResourceList{}
	}
	r.Requests[corev1.ResourceCPU] = *cpus(l.CPURequest)
	delete(r.Limits, corev1.ResourceCPU)
}

// setLimit keeps a request that equals the limit equal, and any other within it.
func setLimit(r *corev1.ResourceRequirements, name corev1.ResourceName, limit *resource.Quantity) {
	if limit.IsZero() {
		return
	}
	if request, ok := r.Requests[name]; ok && (request.Equal(r.Limits[name]) || request.Cmp(*limit) > 0) {
		r.Requests[name] = *limit
	}
	if r.Limits == nil {
		r.Limits = corev1.ResourceList{}
	}
	r.Limits[name] = *limit
}

func byNodeName(operator corev1.NodeSelectorOperator, node string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: operator, Values: []string{node}}}}
}
