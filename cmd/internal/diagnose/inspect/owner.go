package inspect

import (
	"cmp"
	"os"
	"regexp"
	"strings"
)

var (
	// A container's cgroup is named "<id>", "docker-<id>.scope",
	// "cri-containerd-<id>.scope" or "…:crio:<id>", and on ECS "<task>-<number>". A
	// name with "conmon" in it is that of the container's monitor, not of the
	// container.
	containerName = regexp.MustCompile(`(?:^|[-:])([0-9a-f]{64})(?:\.scope)?$|^([0-9a-f]{32}-[0-9]+)$`)
	podName       = regexp.MustCompile(`pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})`)
	// The kubelet links each container's log as <pod>_<namespace>_<container>-<id>.log.
	logName = regexp.MustCompile(`^([a-z0-9.-]+)_([a-z0-9-]+)_([a-z0-9-]+)-([0-9a-f]{64})\.log$`)
)

// ownerOf reads a cgroup path. Where containers nest, the innermost wins.
func ownerOf(cgroupPath string) Owner {
	var o Owner
	for name := range strings.SplitSeq(cgroupPath, "/") {
		if m := podName.FindStringSubmatch(name); m != nil {
			o.PodUID = strings.ReplaceAll(m[1], "_", "-")
		}
		if m := containerName.FindStringSubmatch(name); m != nil && !strings.Contains(name, "conmon") {
			o.ContainerID, o.Unit = m[1]+m[2], ""
		} else if strings.HasSuffix(name, ".service") {
			o.Unit = Printable(name)
		}
	}
	return o
}

// kubernetesNames maps container IDs to names, from the listing of the kubelet's
// directory of log links. That takes no API access, and opens no log.
func kubernetesNames(dir string) map[string]Owner {
	const maxEntries = 1 << 16
	f, err := os.Open(dir)
	if err != nil {
		return nil // not a Kubernetes node
	}
	defer f.Close()
	entries, _ := f.Readdirnames(maxEntries)
	names := map[string]Owner{}
	for _, entry := range entries {
		if m := logName.FindStringSubmatch(entry); m != nil {
			names[m[4]] = Owner{Pod: m[1], Namespace: m[2], Container: m[3]}
		}
	}
	return names
}

// ShortID is the container's ID as `docker ps` and `crictl ps` show it.
func (o Owner) ShortID() string {
	if len(o.ContainerID) == 64 {
		return o.ContainerID[:12]
	}
	return o.ContainerID
}

// InService is false in user@.service, which holds a user's whole session.
func (o Owner) InService() bool { return o.Unit != "" && !strings.HasPrefix(o.Unit, "user@") }

// Label returns the most useful name that is known for the owner, or "".
func (o Owner) Label() string {
	switch {
	case o.Pod != "":
		return o.Namespace + "/" + o.Pod + "/" + o.Container
	case o.PodUID != "":
		return "pod " + o.PodUID[:8] + "/" + o.ShortID()
	case o.ContainerID != "":
		return cmp.Or(o.Container, o.ShortID())
	}
	return o.Unit
}
