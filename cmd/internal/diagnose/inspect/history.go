package inspect

import (
	"cmp"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// History is what the kernel and Docker have kept of a process's past. Its cgroups'
// counters of CPU time and throttling are in [CPULevel].
type History struct {
	Age time.Duration // of the process; 0 if unknown
	// Peak is the most resident memory that it has had, less the files that it maps now.
	Peak     int64
	Kills    Kills
	Restarts int // by Docker's restart policy
}

// Kills are the processes of a container or a service that the kernel killed for lack of memory.
type Kills struct {
	Count int
	// Limit is the most memory that the cgroup can have had at the last one, and Ago how
	// long ago that was. Each is 0 if it is unknown.
	Limit int64
	Ago   time.Duration
	// OnFullMachine says that the last one had nothing to do with a cgroup's limit.
	OnFullMachine bool
}

// clockTick is the unit of the times in /proc/PID/stat.
const clockTick = 10 * time.Millisecond

func readUptime(root string) time.Duration {
	data, _ := os.ReadFile(root + "/proc/uptime")
	seconds, _, _ := strings.Cut(string(data), " ")
	uptime, _ := time.ParseDuration(seconds + "s")
	return uptime
}

// readMemory fills in the memory that the process holds, and has held.
func (s *scanState) readMemory(p *Snapshot, id int) {
	proc, err := s.proc.Proc(id)
	if err != nil {
		return
	}
	status, _ := proc.NewStatus() // zero where the kernel does not say
	p.Anonymous = int64(status.RssAnon)
	p.History.Peak = max(p.Anonymous, int64(status.VmHWM)-int64(status.RssFile))
}

// readHistory looks for kills in two places. A cgroup counts them, but is made anew at each
// restart. The kernel's log outlasts that, but needs privileges and is overwritten in time.
func (s *scanState) readHistory(p *Snapshot, stat procfs.ProcStat, group *cgroup.Process) {
	p.History.Age = max(0, s.uptime-time.Duration(stat.Starttime)*clockTick)
	if len(p.Limits.MemoryChain) == 0 {
		return
	}
	own := p.Limits.MemoryChain[0]
	if p.Owner.ContainerID == "" && !p.Owner.InService() && own.Max <= 0 {
		return // the cgroup's other processes have nothing to do with this one
	}
	kills, counted := s.loggedKills()[killKey(own.Path)], group.MemoryHistory()
	kills.Count = max(kills.Count, int(counted.Kills))
	// A cgroup that has never been full had its kills under a lower limit, or on a full machine.
	if counted.Kills > 0 && kills.Limit == 0 && !kills.OnFullMachine && counted.Peak < own.Max/10*9 {
		kills.Limit = counted.Peak
	}
	p.History.Kills = kills
}

// killKey prefers the container's ID, since a cgroup namespace changes the path.
func killKey(cgroupPath string) string { return cmp.Or(ownerOf(cgroupPath).ContainerID, cgroupPath) }

// The kernel's own messages have a priority below 8. A process can forge only the others.
var (
	limitLine = regexp.MustCompile(`^<[0-7]>(?:\[[^]]*\] ?)*memory: usage \d+kB, limit (\d+)kB`)
	killLine  = regexp.MustCompile(`^<[0-7]>(?:\[ *([\d.]+)\])?(?:\[[^]]*\])? ?oom-kill:constraint=(\w+),.*?,task_memcg=(.*?),task=`)
)

// parseKills sums up the kernel's log by [killKey].
func parseKills(log string, uptime time.Duration) map[string]Kills {
	kills := map[string]Kills{}
	var limitKiB int64
	for line := range strings.Lines(log) {
		if m := limitLine.FindStringSubmatch(line); m != nil {
			limitKiB, _ = strconv.ParseInt(m[1], 10, 64)
		} else if m := killLine.FindStringSubmatch(line); m != nil {
			key := killKey(m[3])
			last := Kills{Count: kills[key].Count + 1, OnFullMachine: m[2] != "CONSTRAINT_MEMCG"}
			if !last.OnFullMachine {
				last.Limit = limitKiB << 10
			}
			if at, err := time.ParseDuration(m[1] + "s"); err == nil {
				last.Ago = max(time.Second, uptime-at)
			}
			kills[key], limitKiB = last, 0
		}
	}
	return kills
}
