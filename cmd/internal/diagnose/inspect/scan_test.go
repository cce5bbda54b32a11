package inspect_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func wantNote(t *testing.T, p *doctor.Process, text string) {
	t.Helper()
	if p == nil || !strings.Contains(strings.Join(p.Notes, "\n"), text) {
		t.Errorf("no note with %q in %+v", text, p)
	}
}

func TestReportOfAPod(t *testing.T) {
	host := newFakeHost(t)
	host.add(41, host.program, podGroup(1))
	host.write(fmt.Sprintf("/var/log/containers/web-0_shop_app-%064x.log", 1), "")
	host.add(42, host.root+"/proc/41/status", "/system.slice/other.service") // not Go
	report := host.report(inspect.Sampling(func() { host.setCounters(podGroup(1), 10, 6) }))
	report.Processes[0].GoVersion = "go1.26.0"
	var text strings.Builder
	host.must(report.WriteText(&text, doctor.Style{Verbose: true}))
	const want = `PID  PROGRAM  WHERE           GO      CPU LIMIT  GOMAXPROCS   SET BY  MEMORY LIMIT  GOMEMLIMIT  THREADS  CPU USED  IN GC  THROTTLED  WORST
41   idle     shop/web-0/app  1.26.0  2          64 measured  go      1GiB          none        9        0.00      -      60%        error

41 idle shop/web-0/app
  error procs-above-quota: GOMAXPROCS is 64, but the CPU limit is 2: under load Go runs up to 64 threads at once, which use up the quota early in a period, and the whole process is then throttled until the next period
    fix: kubectl fitprocs doctor -n shop pod/web-0  # this prints the command to set GOMAXPROCS=2 in the pod's workload, which restarts its pods; or, to have it chosen at each start, put "fitprocs exec --" before the program's command, with fitprocs copied into the image
  warning throttled: the CPU limit of 2 throttled the process in 6 of 10 periods, while it used 0.00 CPUs on average: GOMAXPROCS is too high, so even a short burst of work uses up the quota
    fix: kubectl fitprocs doctor -n shop pod/web-0  # this prints the command to set GOMAXPROCS=2 in the pod's workload, which restarts its pods; or, to have it chosen at each start, put "fitprocs exec --" before the program's command, with fitprocs copied into the image
  info no-memory-limit: GOMEMLIMIT is not set, so Go does not know about the memory limit of 1GiB, and its garbage collector may free memory too late to stay under it; the process uses 0B now
    fix: kubectl fitprocs doctor -n shop pod/web-0  # this prints the command to set GOMEMLIMIT=921MiB in the pod's workload, which restarts its pods; this GOMEMLIMIT is 90% of the memory limit; or, to have it chosen at each start, put "fitprocs exec --" before the program's command, with fitprocs copied into the image

Go processes: 1, with findings: 1
`
	if text.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &text, want)
	}
}

func TestExitAndReuseDuringTheSample(t *testing.T) {
	host := newFakeHost(t)
	for pid := 1; pid <= 3; pid++ {
		host.add(pid, host.program, podGroup(pid))
	}
	found := host.scan(inspect.Sampling(func() {
		host.setStat(2, 200, 5000)
		host.must(os.RemoveAll(host.root + "/proc/1"))
	}))
	for pid := 1; pid <= 2; pid++ {
		if wantNote(t, found[pid], "exited during the scan"); found[pid].Sample != nil {
			t.Errorf("%d has another process's sample", pid)
		}
	}
	if p := found[3]; p.Sample == nil || len(p.Notes) > 0 {
		t.Errorf("the third suffered too: %+v", p)
	}
}

// block replaces a process's environ with a pipe, so that reading it hangs.
func (t *fakeHost) block(pid int) string {
	path := t.root + t.file(pid, "environ")
	t.must(os.Remove(path))
	t.must(exec.Command(testenv.Tool(t, "mkfifo"), path).Run())
	return path
}

func TestReuseWhileItsFilesAreRead(t *testing.T) {
	host := newFakeHost(t)
	host.add(1, host.program, podGroup(1))
	pipe := host.block(1)
	go func() {
		w, _ := os.OpenFile(pipe, os.O_WRONLY, 0) // returns once the scan has got that far
		host.setStat(1, 200, 0)
		w.Close()
	}()
	s := &inspect.Scanner{}
	s.SetTimeout(time.Minute)
	p := host.scan(s)[1]
	if wantNote(t, p, "during the scan"); p.GOMAXPROCS != nil || len(p.Findings) > 0 {
		t.Errorf("got %+v", p)
	}
}

func TestAReadThatHangsCostsOneRow(t *testing.T) {
	host := newFakeHost(t)
	host.add(1, host.program, podGroup(1))
	host.add(2, host.program, podGroup(2))
	pipe := host.block(1)
	// Only the read that hangs gets a short time-out, so the machine's speed cannot matter.
	s := &inspect.Scanner{PIDs: []int{1}}
	s.SetTimeout(time.Millisecond)
	wantNote(t, host.scan(s)[1], "timed out")

	s.PIDs = nil
	s.SetTimeout(time.Hour) // a second try at the first process would hang the test
	found := host.scan(s)
	if wantNote(t, found[1], "timed out"); found[2].GOMAXPROCS.Value != 64 {
		t.Errorf("got %+v", found[2])
	}
	host.must(os.WriteFile(pipe, nil, 0))
}

func TestWhatCannotBeReadIsNeverCalledMeasured(t *testing.T) {
	host := newFakeHost(t)
	host.write("/damaged", "\x7fELF\x02\x01")
	host.add(1, host.program, podGroup(1), "GOMAXPROCS=5", "GOMEMLIMIT=2GiB")
	host.add(2, host.program, podGroup(2))
	host.add(3, host.root+"/damaged", podGroup(3))
	host.add(4, host.program, podGroup(4))
	host.must(os.Remove(host.root + "/proc/1/mem"))
	host.write("/proc/2/mem", "")
	host.must(os.Truncate(host.root+"/proc/2/mem", 1<<30)) // all zeros
	host.write("/sys/fs/cgroup"+podGroup(4)+"/cpu.max", "\x1b[2J")
	found := host.scan(&inspect.Scanner{})

	if p := found[1]; *p.GOMAXPROCS != (doctor.Procs{Value: 5, How: doctor.Inferred, SetBy: doctor.ByEnv, Fit: 2}) || p.GOMEMLIMIT.How != doctor.Inferred || *p.GOMEMLIMIT.Bytes != 2<<30 ||
		p.Worst() != doctor.Warning || !strings.Contains(p.Findings[0].Message, "5 (inferred)") {
		t.Errorf("got %+v", p)
	}
	if wantNote(t, found[2], "makes no sense"); found[2].GOMAXPROCS.How != doctor.Inferred {
		t.Errorf("got %+v", found[2].GOMAXPROCS)
	}
	wantNote(t, found[3], "cut short")
	if wantNote(t, found[4], "CPU limit is unknown"); found[4].Assessed() || found[4].GOMAXPROCS.Fit != 0 {
		t.Errorf("got %+v", found[4])
	}
}

func TestCacheForgetsExecutablesThatNoLongerRun(t *testing.T) {
	host := newFakeHost(t)
	host.add(1, host.program, podGroup(1))
	host.add(2, host.program, podGroup(2))
	s := &inspect.Scanner{}
	host.scan(s)
	first := s.Cached()
	host.scan(s)
	if second := s.Cached(); len(first) != 1 || len(second) != 1 || first[0] != second[0] {
		t.Errorf("analysed again: %v, then %v", first, second)
	}
	s.PIDs = []int{3}
	host.scan(s)
	host.scan(s)
	if n := len(s.Cached()); n != 0 {
		t.Errorf("%d are still held", n)
	}
}

func TestTheRuntimeThatStartsAContainerIsLeftOut(t *testing.T) {
	host := newFakeHost(t)
	host.add(41, host.program, podGroup(1))
	host.add(42, host.program, podGroup(1), "GOMAXPROCS=64")
	host.write(host.file(42, "stat"), "42 (runc:[2:INIT]) S"+strings.Repeat(" 0", 49)+"\n")
	if all := host.scan(&inspect.Scanner{}); len(all) != 1 || all[41] == nil {
		t.Errorf("got %v", all)
	}
	if named := host.scan(&inspect.Scanner{PIDs: []int{42}})[42]; named.Assessed() || !strings.Contains(named.Notes[0], "container runtime") {
		t.Errorf("got %+v", named)
	}
}
