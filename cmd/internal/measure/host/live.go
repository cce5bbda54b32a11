package host

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// ReadLive reads the settings of a program's main Go process. That is the one which
// has used the most CPU time, among those that listen on a port if there are any.
func ReadLive(ctx context.Context, scanner *inspect.Scanner, pids []int) (*results.Live, error) {
	if len(pids) == 0 {
		return nil, testbed.Unverified("the program's processes are not visible from here")
	}
	scanner.PIDs = pids
	scan, err := scanner.Scan(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), error(testbed.Unverified(err.Error())))
	}
	programs := slices.DeleteFunc(scan.Snapshots, func(s *inspect.Snapshot) bool { return s.Binary == nil })
	switch {
	case len(programs) == 0 && scan.Unreadable > 0:
		return nil, testbed.Unverified("the program's processes cannot be read; run as root")
	case len(programs) == 0:
		return nil, testbed.Unverified("none of the program's processes is a Go program")
	}
	s := slices.MaxFunc(programs, func(a, b *inspect.Snapshot) int {
		return slices.Compare(mainProcessRank(a.PID), mainProcessRank(b.PID))
	})
	if s.Live == nil || s.Live.Procs == 0 {
		return nil, testbed.Unverified(cmp.Or(strings.Join(s.Notes, "; "), "the program's memory cannot be read"))
	}
	return liveOf(s), nil
}

func mainProcessRank(pid int) []float64 {
	ports, _ := listeningPorts(pid)
	proc, _ := procfs.NewProc(pid)
	stat, _ := proc.Stat()
	return []float64{min(float64(len(ports)), 1), stat.CPUTime()}
}

func liveOf(s *inspect.Snapshot) *results.Live {
	live := &results.Live{GOMAXPROCS: s.Live.Procs}
	if limit := s.Live.MemoryLimit; limit != nil {
		live.GOMEMLIMIT = results.FormatSetting(*limit)
	}
	if gogc := s.Live.GOGC; gogc != nil {
		live.GOGC = results.FormatSetting(int64(*gogc))
	}
	switch flags := s.Live.Mark.Flags; {
	case flags&(mark.SetsProcs|mark.Adapts) != 0:
		live.Fitprocs = results.SettingProcs
	case flags&mark.Running != 0:
		live.Fitprocs = results.Running
	case s.Binary.Links.Fitprocs:
		live.Fitprocs = results.Linked
	}
	return live
}
