// Package cgroup reads the CPU and memory limits that apply to a process, on hosts with
// cgroup v1, v2 or both.
//
// A limit can be on the process's own cgroup or on any ancestor. That cgroup and its
// visible ancestors are called a chain, and each of them a level: 0 is the process's
// own, 1 its parent, and so on.
//
// Locating the chain means parsing mountinfo, and is done once. After that, a read
// allocates nothing. A read has three outcomes: a limit, no limit, or an error. Nothing
// here is safe for concurrent use.
package cgroup

import (
	"bytes"
	"runtime"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/internal/limits/kfile"
)

// Host is a machine's /proc and cgroup files, either live or copied to a directory. It
// reads the caller's mount table once and keeps it, so make a new Host for each scan of
// other processes.
type Host struct {
	root      string
	mounts    *mountTable
	ancestors map[int]string // hidden path prefixes that reachFromOutside has found, by their depth
}

// NewHost returns the tree under root, or this machine for "".
func NewHost(root string) *Host {
	return &Host{root: root}
}

// file names dir/name. via is "" or the /proc/PID/root that leads to dir.
func (h *Host) file(via, dir, name string) kfile.File {
	if h.root == "" && via == "" {
		return kfile.Kernel(dir, name)
	}
	return kfile.Untrusted(h.root, via+dir, name)
}

// Process is one process's cgroups.
type Process struct {
	host       *Host
	procDir    string
	buf        kfile.Buffer
	cgroupFile kfile.File

	content  string // of cgroupFile, when last read
	member   membership
	err      error // why member is not known
	procSeen bool  // /proc is known to be mounted

	own    *mountTable // the process's mountinfo, if it was needed
	cpu    *cpuGroup
	memory *memoryGroup
	retry  retry
}

const selfDir = "/proc/self"

// Process returns the process with that PID, or for 0 the host's /proc/self.
func (h *Host) Process(pid int) *Process {
	p := &Process{host: h, procDir: selfDir}
	if pid != 0 {
		p.procDir = "/proc/" + strconv.Itoa(pid)
	}
	p.cgroupFile = h.file("", p.procDir, "cgroup")
	p.readMembership()
	return p
}

// Self returns the calling process.
func Self() *Process { return NewHost("").Process(0) }

// readMembership reads which cgroups the process is in, and forgets where the
// old ones were if it has moved.
func (p *Process) readMembership() {
	if p.host.root == "" && runtime.GOOS != "linux" && runtime.GOOS != "android" {
		return
	}
	content, err := p.buf.Read(&p.cgroupFile)
	if kfile.Missing(err) && p.content == "" && p.procIsMounted() {
		err = nil // a kernel without cgroups
	}
	p.err = err
	if err == nil && string(content) != p.content {
		p.content = string(content)
		p.member = parseMembership(p.content)
		p.forget()
	}
}

func (p *Process) procIsMounted() bool {
	if p.procSeen {
		return true
	}
	dir := p.host.file("", p.procDir, "")
	p.procSeen = dir.HasEntries()
	return p.procSeen
}

func (p *Process) forget() { p.own, p.cpu, p.memory = nil, nil, nil }

// CPUPath returns the path of the process's cgroup for the cpu controller, or
// "" if it has none.
func (p *Process) CPUPath() string { return p.member.places[cpu].path }

// AllowedCPUs counts the online CPUs that the process may run on. Its status
// file can also list CPUs that could be plugged in and are not.
func (p *Process) AllowedCPUs() (int, error) {
	file := p.host.file("", p.procDir, "status")
	content, err := p.buf.Read(&file)
	if err != nil {
		return 0, err
	}
	text, _ := field(content, "Cpus_allowed_list:")
	allowed, ok := parseCPUList(text)
	if !ok {
		return 0, file.Malformed(text, "a Cpus_allowed_list such as 0-3")
	}
	if n := countShared(allowed, p.online()); n > 0 {
		return n, nil
	}
	// The list of online CPUs is missing, or uses a container's own numbering, as under
	// LXCFS.
	return countShared(allowed, allowed), nil
}

// Environ returns the NAME=VALUE entries that the process started with.
func (p *Process) Environ() ([]string, error) {
	file := p.host.file("", p.procDir, "environ")
	content, err := p.buf.Read(&file)
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == 0 }), err
}

// OnlineCPUs counts the machine's CPUs, or returns 0 if it cannot.
func (p *Process) OnlineCPUs() int {
	online := p.online()
	return countShared(online, online)
}

func (p *Process) online() cpuList {
	file := p.host.file("", "/sys/devices/system/cpu", "online")
	content, _ := p.buf.Read(&file)
	list, _ := parseCPUList(bytes.TrimSpace(content))
	return list
}
