package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// A createdCgroup is a cgroup that we made, by the directory of each controller. On v2
// the three are one. A controller that is not used has "".
type createdCgroup struct {
	v2                   bool
	cpu, cpuacct, memory string
}

func (g *createdCgroup) dirs() []string {
	dirs := []string{g.cpu, g.cpuacct, g.memory}
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return dir == "" })
}

// createCgroup creates a cgroup with the given limits. It is placed as close to this
// process's cgroup as the kernel allows, so that any limits on the user also apply
// to the program.
func createCgroup(name string, l testbed.Limits) (*createdCgroup, error) {
	own, err := cgroup.Self().Dirs()
	if err != nil {
		return nil, err
	}
	g := &createdCgroup{v2: !own.V1, cpu: filepath.Join(own.CPU[0], name)}
	switch {
	case g.v2:
		parent, err := v2Parent(own.CPU, l)
		if err != nil {
			return nil, err
		}
		g.cpu = filepath.Join(parent, name)
		g.memory = g.cpu
	case needsMemoryCgroup(l) && len(own.Memory) == 0:
		return nil, errors.New("the memory controller is not mounted")
	case needsMemoryCgroup(l):
		g.memory = filepath.Join(own.Memory[0], name)
	}
	if own.V1 && len(own.CPUAcct) > 0 {
		g.cpuacct = filepath.Join(own.CPUAcct[0], name)
	}
	if err := g.create(l); err != nil {
		return nil, errors.Join(err, g.remove())
	}
	return g, nil
}

func needsMemoryCgroup(l testbed.Limits) bool { return l.Memory > 0 || l.CountMemory }

// v2Parent returns the nearest cgroup in chain that enables the needed controllers
// for its children. On cgroup v2, only the host's root can do that while it also has
// processes of its own.
func v2Parent(chain []string, l testbed.Limits) (string, error) {
	needed := []string{"cpu"}
	if needsMemoryCgroup(l) {
		needed = append(needed, "memory")
	}
	for _, dir := range chain {
		enabled, _ := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control"))
		if !slices.ContainsFunc(needed, func(c string) bool { return !slices.Contains(strings.Fields(string(enabled)), c) }) {
			return dir, nil
		}
	}
	// Only the host's root has no cgroup.type file. A container's root has processes,
	// so enabling cpu there would turn it into a threaded domain permanently.
	top := chain[len(chain)-1]
	if _, err := os.Stat(filepath.Join(top, "cgroup.type")); err == nil {
		return "", fmt.Errorf("neither the cgroup %s nor any of its parents enables these controllers for its children: %s", chain[0], strings.Join(needed, " and "))
	}
	return top, write(top, "cgroup.subtree_control", "+"+strings.Join(needed, " +"))
}

func write(dir, name string, value any) error {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(f, value)
	return errors.Join(err, f.Close())
}

func (g *createdCgroup) create(l testbed.Limits) error {
	for _, dir := range g.dirs() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return fmt.Errorf("cannot make a cgroup in %s: %w", filepath.Dir(dir), errors.Unwrap(err))
		}
	}
	if l.Memory > 0 {
		limit, swap, swapValue := "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", l.Memory
		if g.v2 {
			limit, swap, swapValue = "memory.max", "memory.swap.max", 0
		}
		if err := write(g.memory, limit, l.Memory); err != nil {
			return err
		}
		// Swap is turned off, or the program could use more than its limit. The file is
		// missing if the kernel does not account for swap.
		_ = write(g.memory, swap, swapValue)
	}
	if l.CPUs == 0 {
		return nil
	}
	if g.v2 {
		return write(g.cpu, "cpu.max", fmt.Sprint(quotaMicros(l), l.Period.Microseconds()))
	}
	if err := write(g.cpu, "cpu.cfs_period_us", l.Period.Microseconds()); err != nil {
		return err
	}
	if err := write(g.cpu, "cpu.cfs_quota_us", quotaMicros(l)); err != nil {
		return fmt.Errorf("%w; cgroup v1 does not allow a CPU limit above that of a parent cgroup, so try a lower --cpus", err)
	}
	return nil
}

func (g *createdCgroup) add(pid int) error {
	for _, dir := range g.dirs() {
		if err := write(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	return nil
}

func (g *createdCgroup) remove() error {
	var err error
	for _, dir := range g.dirs() {
		err = errors.Join(err, removeCgroup(dir))
	}
	return err
}

// removeCgroup kills whatever is in a cgroup and removes it. A killed process
// keeps it busy for a moment.
func removeCgroup(top string) error {
	deadline := time.Now().Add(process.CleanTimeout)
	for _, dir := range subtree(top) {
		for {
			err := os.Remove(dir)
			if err == nil || errors.Is(err, fs.ErrNotExist) {
				break
			}
			if !errors.Is(err, syscall.EBUSY) || time.Now().After(deadline) {
				return err
			}
			process.KillAll(process.ReadPIDs(filepath.Join(dir, "cgroup.procs")))
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

// clearStaleCgroups looks through whole hierarchies, since the killed sweep
// may have run from another login, and so below another parent.
func clearStaleCgroups() []string {
	own, _ := cgroup.Self().Dirs()
	var tops, cleared []string
	for _, chain := range [][]string{own.CPU, own.CPUAcct, own.Memory} {
		if len(chain) > 0 {
			tops = append(tops, chain[len(chain)-1])
		}
	}
	for _, top := range slices.Compact(tops) {
		for _, dir := range subtree(top) {
			if process.IsStale(filepath.Base(dir)) && removeCgroup(dir) == nil {
				cleared = append(cleared, "cgroup "+dir)
			}
		}
	}
	return cleared
}

// subtree lists dir and the cgroups below it, deepest first.
func subtree(dir string) []string {
	var dirs []string
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	slices.Reverse(dirs)
	return dirs
}
