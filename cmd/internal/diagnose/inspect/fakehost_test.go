package inspect_test

import (
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fakeHost is a directory that imitates a host with cgroup v2. Its processes run a
// real executable, and their memory is a sparse file laid out by that executable's
// symbol table.
type fakeHost struct {
	testing.TB
	root    string
	program string
	entry   uint64
	symbols map[string]uint64
}

func newFakeHost(t testing.TB) *fakeHost {
	testenv.Linux(t)
	host := &fakeHost{TB: t, root: t.TempDir(), program: testenv.Build(t, "./testdata/idle", "GOARCH=amd64"), symbols: map[string]uint64{}}
	file, err := elf.Open(host.program)
	host.must(err)
	defer file.Close()
	symbols, err := file.Symbols()
	host.must(err)
	for _, s := range symbols {
		host.symbols[s.Name] = s.Value
	}
	host.entry = file.Entry
	host.write("/proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n")
	return host
}

func (t *fakeHost) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *fakeHost) write(path, content string) {
	t.must(os.MkdirAll(filepath.Dir(t.root+path), 0o755))
	t.must(os.WriteFile(t.root+path, []byte(content), 0o644))
}

func (t *fakeHost) file(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

func (t *fakeHost) setStat(pid, started, ticks int) {
	t.write(t.file(pid, "stat"), fmt.Sprintf("%d (app) S 1 1 1 0 -1 0 0 0 0 0 %d 0 0 0 20 0 9 0 %d%s\n", pid, ticks, started, strings.Repeat(" 0", 30)))
}

func (t *fakeHost) setCounters(group string, periods, throttled int) {
	t.write("/sys/fs/cgroup"+group+"/cpu.stat", fmt.Sprintf("usage_usec 0\nnr_periods %d\nnr_throttled %d\nthrottled_usec 0\n", periods, throttled))
}

// add makes a process with a GOMAXPROCS of 64, a CPU limit of 2 and 64 usable CPUs.
func (t *fakeHost) add(pid int, program, group string, env ...string) {
	t.setStat(pid, 100, 0)
	t.write(t.file(pid, "status"), "Cpus_allowed_list:\t0-63\n")
	t.write(t.file(pid, "cgroup"), "0::"+group+"\n")
	t.write(t.file(pid, "environ"), strings.Join(append(env, strings.Repeat("SOME_SERVICE_PORT=tcp://service:8080\x00", 100)), "\x00"))
	t.write(t.file(pid, "auxv"), string(binary.LittleEndian.AppendUint64([]byte{9, 7: 0}, t.entry)))
	t.must(os.Symlink(program, t.root+t.file(pid, "exe")))
	t.write("/sys/fs/cgroup"+group+"/cpu.max", "200000 100000\n")
	t.write("/sys/fs/cgroup"+group+"/memory.max", "1073741824\n")
	t.write("/sys/fs/cgroup"+group+"/cgroup.procs", "")
	t.setCounters(group, 0, 0)

	memory, err := os.Create(t.root + t.file(pid, "mem"))
	t.must(err)
	defer memory.Close()
	for addr, value := range map[uint64]uint64{
		t.symbols["runtime.gomaxprocs"]:        64,
		t.symbols["runtime.gcController"]:      100,
		t.symbols["runtime.gcController"] + 8:  math.MaxInt64,
		t.symbols["runtime.gcController"] + 16: 4 << 20,
	} {
		_, err := memory.WriteAt(binary.LittleEndian.AppendUint64(nil, value), int64(addr))
		t.must(err)
	}
}

// report scans the host. Every scan also checks that the findings follow from
// the snapshots alone, by sending those through JSON.
func (t *fakeHost) report(s *inspect.Scanner) *doctor.Report {
	t.Helper()
	s.SetRoot(t.root)
	direct, err := s.Scan(t.Context())
	t.must(err)
	encoded, err := json.Marshal(direct)
	t.must(err)
	var decoded inspect.Result
	t.must(json.Unmarshal(encoded, &decoded))
	report := doctor.Diagnose(direct)
	if again := doctor.Diagnose(&decoded); !reflect.DeepEqual(report, again) || !reflect.DeepEqual(direct, &decoded) {
		t.Errorf("JSON changed the snapshots or their findings: %s", encoded)
	}
	return report
}

func (t *fakeHost) scan(s *inspect.Scanner) map[int]*doctor.Process {
	t.Helper()
	report, byPID := t.report(s), map[int]*doctor.Process{}
	for _, p := range report.Processes {
		byPID[p.PID] = p
	}
	return byPID
}

func podGroup(n int) string {
	return fmt.Sprintf("/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod%08x_0000_4000_8000_000000000000.slice/cri-containerd-%064x.scope", n, n)
}
