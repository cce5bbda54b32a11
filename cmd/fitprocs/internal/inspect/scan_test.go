package inspect_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/doctor"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/inspect"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func wantNote(t *testing.T, p *doctor.Process, text string) {
	t.Helper()
	if p == nil || !strings.Contains(strings.Join(p.Notes, "\n"), text) {
		t.Errorf("no note with %q in %+v", text, p)
	}
}

func TestReportOfAPod(t *testing.T) {
	tr := newTree(t)
	tr.add(41, tr.program, podGroup(1))
	tr.write(fmt.Sprintf("/var/log/containers/web-0_shop_app-%064x.log", 1), "")
	tr.add(42, tr.root+"/proc/41/status", "/system.slice/other.service") // not Go
	report := tr.report(inspect.Sampling(func() { tr.setCounters(podGroup(1), 10, 6) }))
	report.Processes[0].GoVersion = "go1.26.0"
	var text strings.Builder
	tr.must(report.WriteText(&text, false))
	const want = `PID  PROGRAM  WHERE           GO      QUOTA  GOMAXPROCS   SET BY  MEMORY  GOMEMLIMIT  THREADS  CPU   THROTTLED  WORST
41   idle     shop/web-0/app  1.26.0  2      64 measured  go      1GiB    none        9        0.00  60%        error

41 idle shop/web-0/app
  error procs-above-quota: GOMAXPROCS is 64, but the quota is 2 CPUs: a burst spends the quota early in a period, and every thread stalls for the rest
    fix: kubectl fitprocs doctor -n shop pod/web-0  # prints the patch to set GOMAXPROCS=2 in the pod's workload, which restarts its pods; or start it with: fitprocs exec -- idle
  warning throttled: the quota of 2 CPUs ran out in 6 of 10 periods while this process used 0.00: too many Ps spend it in bursts
    fix: kubectl fitprocs doctor -n shop pod/web-0  # prints the patch to set GOMAXPROCS=2 in the pod's workload, which restarts its pods; or start it with: fitprocs exec -- idle
  info no-memory-limit: GOMEMLIMIT is not set, so the collector does not know of the memory limit of 1GiB; 0B is resident
    fix: kubectl fitprocs doctor -n shop pod/web-0  # prints the patch to set GOMEMLIMIT=921MiB in the pod's workload, which restarts its pods; 90% of the memory limit

Go processes: 1, with findings: 1
`
	if text.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &text, want)
	}
}

func TestExitAndReuseDuringTheSample(t *testing.T) {
	tr := newTree(t)
	for pid := 1; pid <= 3; pid++ {
		tr.add(pid, tr.program, podGroup(pid))
	}
	found := tr.scan(inspect.Sampling(func() {
		tr.setStat(2, 200, 5000)
		tr.must(os.RemoveAll(tr.root + "/proc/1"))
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
func (t *tree) block(pid int) string {
	path := t.root + t.file(pid, "environ")
	t.must(os.Remove(path))
	t.must(exec.Command(testenv.Tool(t, "mkfifo"), path).Run())
	return path
}

func TestReuseWhileItsFilesAreRead(t *testing.T) {
	tr := newTree(t)
	tr.add(1, tr.program, podGroup(1))
	pipe := tr.block(1)
	go func() {
		w, _ := os.OpenFile(pipe, os.O_WRONLY, 0) // returns once the scan has got that far
		tr.setStat(1, 200, 0)
		w.Close()
	}()
	s := &inspect.Scanner{}
	s.SetTimeout(time.Minute)
	p := tr.scan(s)[1]
	if wantNote(t, p, "during the scan"); p.GOMAXPROCS != nil || len(p.Findings) > 0 {
		t.Errorf("got %+v", p)
	}
}

func TestAReadThatHangsCostsOneRow(t *testing.T) {
	tr := newTree(t)
	tr.add(1, tr.program, podGroup(1))
	tr.add(2, tr.program, podGroup(2))
	pipe := tr.block(1)
	s := &inspect.Scanner{}
	s.SetTimeout(time.Second)
	wantNote(t, tr.scan(s)[1], "does not finish")
	s.SetTimeout(time.Hour) // the next scan must not try again
	if found := tr.scan(s); found[2].GOMAXPROCS.Value != 64 {
		t.Errorf("got %+v", found[2])
	}
	tr.must(os.WriteFile(pipe, nil, 0))
}

func TestWhatCannotBeReadIsNeverCalledMeasured(t *testing.T) {
	tr := newTree(t)
	tr.write("/damaged", "\x7fELF\x02\x01")
	tr.add(1, tr.program, podGroup(1), "GOMAXPROCS=5", "GOMEMLIMIT=2GiB")
	tr.add(2, tr.program, podGroup(2))
	tr.add(3, tr.root+"/damaged", podGroup(3))
	tr.add(4, tr.program, podGroup(4))
	tr.must(os.Remove(tr.root + "/proc/1/mem"))
	tr.write("/proc/2/mem", "")
	tr.must(os.Truncate(tr.root+"/proc/2/mem", 1<<30)) // all zeros
	tr.write("/sys/fs/cgroup"+podGroup(4)+"/cpu.max", "\x1b[2J")
	found := tr.scan(&inspect.Scanner{})

	if p := found[1]; *p.GOMAXPROCS != (doctor.Procs{Value: 5, How: doctor.Inferred, SetBy: doctor.ByEnv, Fit: 2}) || p.GOMEMLIMIT.How != doctor.Inferred || *p.GOMEMLIMIT.Bytes != 2<<30 ||
		p.Worst() != doctor.Warning || !strings.Contains(p.Findings[0].Message, "5 (inferred)") {
		t.Errorf("got %+v", p)
	}
	if wantNote(t, found[2], "makes no sense"); found[2].GOMAXPROCS.How != doctor.Inferred {
		t.Errorf("got %+v", found[2].GOMAXPROCS)
	}
	wantNote(t, found[3], "cut short")
	if wantNote(t, found[4], "quota is unknown"); found[4].Assessed() || found[4].GOMAXPROCS.Fit != 0 {
		t.Errorf("got %+v", found[4])
	}
}

func TestCacheForgetsExecutablesThatNoLongerRun(t *testing.T) {
	tr := newTree(t)
	tr.add(1, tr.program, podGroup(1))
	tr.add(2, tr.program, podGroup(2))
	s := &inspect.Scanner{}
	tr.scan(s)
	first := s.Cached()
	tr.scan(s)
	if second := s.Cached(); len(first) != 1 || len(second) != 1 || first[0] != second[0] {
		t.Errorf("analysed again: %v, then %v", first, second)
	}
	s.PIDs = []int{3}
	tr.scan(s)
	tr.scan(s)
	if n := len(s.Cached()); n != 0 {
		t.Errorf("%d are still held", n)
	}
}
