package process

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

// started holds the children that this package has started in process groups of
// their own. Any other child outside our group is an orphan that we have adopted.
var started = struct {
	sync.Mutex
	pids map[int]bool
}{pids: map[int]bool{}}

// RunCommand runs cmd to its end, in a process group of its own. A plain Run would have it
// taken for an orphan.
func RunCommand(cmd *exec.Cmd) error {
	if err := startChild(cmd); err != nil {
		return err
	}
	defer forgetChild(cmd.Process.Pid)
	return cmd.Wait()
}

func startChild(cmd *exec.Cmd) error {
	ownGroup(cmd)
	started.Lock()
	defer started.Unlock()
	adoptOrphans(true)
	err := cmd.Start()
	if err == nil {
		started.pids[cmd.Process.Pid] = true
	}
	adoptOrphans(len(started.pids) > 0)
	return err
}

func rememberChild(pid int) {
	started.Lock()
	defer started.Unlock()
	started.pids[pid] = true
}

func forgetChild(pid int) {
	started.Lock()
	defer started.Unlock()
	delete(started.pids, pid)
	adoptOrphans(len(started.pids) > 0)
}

// orphans lists the adopted children that have the given run ID and, if unlabelled
// is set, those that have none.
func orphans(runID string, unlabelled bool) []int {
	started.Lock()
	defer started.Unlock()
	return slices.DeleteFunc(children(os.Getpid()), func(pid int) bool {
		if started.pids[pid] || inOurGroup(pid) {
			return true
		}
		own := runIDOf(pid)
		return own != runID && (own != "" || !unlabelled)
	})
}

func runIDOf(pid int) string {
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	for entry := range strings.SplitSeq(string(env), "\x00") {
		if runID, ok := strings.CutPrefix(entry, runIDVariable+"="); ok {
			return runID
		}
	}
	return ""
}
