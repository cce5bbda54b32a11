package testenv

import (
	"fmt"
	"math/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

const cgroupMount = "/sys/fs/cgroup"

// Cgroup is a CPU cgroup that lasts as long as the test that made it.
type Cgroup struct {
	Dir string // the cpu controller's directory
	V2  bool

	dirs []string // Dir, then cpuacct's where that is a hierarchy of its own
}

// NewCgroup makes a top-level cgroup with a CPU limit, or with none if cpus is 0.
func NewCgroup(t testing.TB, cpus float64) *Cgroup {
	t.Helper()
	Linux(t)
	top := &Cgroup{Dir: cgroupMount, V2: true, dirs: []string{cgroupMount}}
	if _, err := os.Stat(cgroupMount + "/cgroup.controllers"); err != nil {
		cpu, err := filepath.EvalSymlinks(cgroupMount + "/cpu")
		if err != nil {
			Lack(t, "cgroup", "no cpu controller is mounted: %v", err)
		}
		top = &Cgroup{Dir: cpu, dirs: []string{cpu}}
		if acct, err := filepath.EvalSymlinks(cgroupMount + "/cpuacct"); err == nil && acct != cpu {
			top.dirs = append(top.dirs, acct)
		}
	}
	return top.Child(t, cpus)
}

// Child makes a cgroup below g with a CPU limit, or with none if cpus is 0.
func (g *Cgroup) Child(t testing.TB, cpus float64) *Cgroup {
	t.Helper()
	if g.V2 {
		if err := os.WriteFile(g.Dir+"/cgroup.subtree_control", []byte("+cpu"), 0); err != nil {
			Lack(t, "cgroup", "cannot enable the cpu controller: %v", err)
		}
	}
	name := fmt.Sprintf("fitprocs-test-%d-%08x", os.Getpid(), rand.Uint32())
	child := &Cgroup{Dir: filepath.Join(g.Dir, name), V2: g.V2}
	t.Cleanup(func() { child.Remove(t) })
	for _, parent := range g.dirs {
		dir := filepath.Join(parent, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			Lack(t, "cgroup", "cannot make a cgroup: %v", err)
		}
		child.dirs = append(child.dirs, dir)
	}
	child.SetQuota(t, cpus)
	return child
}

// SetQuota sets the CPU limit, assuming the default period. 0 removes it.
func (g *Cgroup) SetQuota(t testing.TB, cpus float64) {
	t.Helper()
	file, value := "cpu.cfs_quota_us", "-1"
	if g.V2 {
		file, value = "cpu.max", "max"
	}
	if cpus > 0 {
		value = strconv.Itoa(int(cpus*100_000 + 0.5))
	}
	if err := os.WriteFile(filepath.Join(g.Dir, file), []byte(value), 0); err != nil {
		t.Fatal(err)
	}
}

// Add moves a process into g.
func (g *Cgroup) Add(t testing.TB, pid int) {
	t.Helper()
	for _, dir := range g.dirs {
		if err := os.WriteFile(dir+"/cgroup.procs", []byte(strconv.Itoa(pid)), 0); err != nil {
			t.Fatal(err)
		}
	}
}

// Command returns a command that is inside g from its first instruction, with
// a [CleanEnv]. Its PID is the program's.
func (g *Cgroup) Command(program string, args ...string) *exec.Cmd {
	const join = `while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs" || exit 125; shift; done; shift; exec "$@"`
	argv := append([]string{"-c", join, "sh"}, g.dirs...)
	cmd := exec.Command("/bin/sh", append(append(argv, "--", program), args...)...)
	cmd.Env = CleanEnv()
	return cmd
}

// Remove deletes g, waiting for processes that are still on their way out.
func (g *Cgroup) Remove(t testing.TB) {
	t.Helper()
	for _, dir := range g.dirs {
		err := os.Remove(dir)
		for try := 0; err != nil && !os.IsNotExist(err) && try < 500; try++ {
			time.Sleep(10 * time.Millisecond)
			err = os.Remove(dir)
		}
		if err != nil && !os.IsNotExist(err) {
			t.Errorf("cgroup left behind: %v", err)
		}
	}
}
