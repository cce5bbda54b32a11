package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Tool is a command to run in an ephemeral container.
type Tool struct {
	Image   string
	Command []string
	User    *User // nil for the target's
}

// User is a numeric user and group.
type User struct{ UID, GID int64 }

// AddBeside starts a tool in an ephemeral container that sees the processes of the
// target container, and returns the new container's name. The container stays in the
// pod's spec, because Kubernetes cannot remove it.
func (c *Cluster) AddBeside(ctx context.Context, ref Ref, target string, tool Tool) (string, error) {
	pods := c.Core.Pods(ref.Namespace)
	pod, err := pods.Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	security, err := securityContextFor(pod, target, tool.User)
	if err != nil {
		return "", err
	}
	name := "fitprocs-" + rand.String(5)
	var patch struct {
		Spec struct {
			EphemeralContainers []corev1.EphemeralContainer `json:"ephemeralContainers"`
		} `json:"spec"`
	}
	patch.Spec.EphemeralContainers = []corev1.EphemeralContainer{{
		TargetContainerName:      target,
		EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: name, Image: tool.Image, Command: tool.Command, SecurityContext: security},
	}}
	body, err := json.Marshal(patch)
	if err != nil {
		return "", err
	}
	if _, err := pods.Patch(ctx, ref.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, "ephemeralcontainers"); err != nil {
		return "", err
	}
	return name, nil
}

// RunBeside is like AddBeside, but waits for the tool to exit. It returns the tool's
// log, which may have at most limit bytes.
func (c *Cluster) RunBeside(ctx context.Context, ref Ref, target string, tool Tool, limit int64) ([]byte, error) {
	name, err := c.AddBeside(ctx, ref, target, tool)
	if err != nil {
		return nil, err
	}
	ended, err := c.awaitEnd(ctx, ref, name)
	if err != nil {
		return nil, fmt.Errorf("the ephemeral container %s did not finish: %w", name, err)
	}
	log, err := c.Core.Pods(ref.Namespace).GetLogs(ref.Name, &corev1.PodLogOptions{Container: name, LimitBytes: new(limit + 1)}).DoRaw(ctx)
	switch {
	case ended.ExitCode != 0:
		return nil, fmt.Errorf("the ephemeral container %s exited with status %d: %.500s", name, ended.ExitCode, cmp.Or(ended.Message, strings.TrimSpace(string(log)), ended.Reason))
	case int64(len(log)) > limit:
		return nil, fmt.Errorf("the log of the ephemeral container %s is larger than %d MiB", name, limit>>20)
	}
	return log, err
}

func (c *Cluster) awaitEnd(ctx context.Context, ref Ref, container string) (*corev1.ContainerStateTerminated, error) {
	var state corev1.ContainerState
	err := wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		pod, err := c.Core.Pods(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		state = StatusOf(pod, container).State
		if w := state.Waiting; w != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, w.Reason) {
			return false, fmt.Errorf("%s: %s", w.Reason, w.Message)
		}
		return state.Terminated != nil, nil
	})
	return state.Terminated, err
}

// securityContextFor returns the fewest privileges with which the kernel lets a tool
// read the target's processes: the same user and group, and the same capabilities.
// Unless the target runs as root, that meets the restricted Pod Security Standard.
func securityContextFor(pod *corev1.Pod, target string, user *User) (*corev1.SecurityContext, error) {
	theirs := &corev1.SecurityContext{}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == target && c.SecurityContext != nil {
			theirs = c.SecurityContext
		}
	}
	shared := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	uid, gid := cmp.Or(theirs.RunAsUser, shared.RunAsUser), cmp.Or(theirs.RunAsGroup, shared.RunAsGroup)
	if user != nil {
		uid, gid = &user.UID, &user.GID
	} else if reported := StatusOf(pod, target).User; reported != nil && reported.Linux != nil {
		uid, gid = &reported.Linux.UID, &reported.Linux.GID
	}
	if uid == nil {
		return nil, fmt.Errorf("the pod does not say which user runs the container %s; name it with --run-as UID:GID", target)
	}
	ours := Restricted(*uid, 0)
	ours.RunAsGroup, ours.AppArmorProfile, ours.SELinuxOptions = gid, theirs.AppArmorProfile, theirs.SELinuxOptions
	if *uid == 0 { // only root's processes hold their container's capabilities
		ours.Capabilities, ours.AllowPrivilegeEscalation = theirs.Capabilities, theirs.AllowPrivilegeEscalation
	}
	return ours, nil
}

// Restricted runs a container as a user with no privileges.
func Restricted(uid, gid int64) *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsUser: &uid, RunAsGroup: &gid, RunAsNonRoot: new(uid != 0),
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}
