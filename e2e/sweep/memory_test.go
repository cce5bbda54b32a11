//go:build linux

package sweep

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/internal/guest"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const mib = 1 << 20

// memoryJob measures the memory program. It is a server if flags have a --rate.
func memoryJob(t testing.TB, subcommand, flags, own string) *job {
	if strings.Contains(flags, "--rate") {
		addr := freeAddr(t)
		flags, own = flags+" --url "+addr, own+" -addr "+addr
	}
	return newJob(t, subcommand, t.TempDir(), strings.Fields(flags+" -- "+testenv.Build(t, memoryPackage)+" "+own)...)
}

func TestPeakMemoryMissesNothing(t *testing.T) {
	const server = "--runner docker --rate 2 --duration 1500ms --warmup 0 --timeout 30s"
	for name, c := range map[string]struct {
		flags, own  string
		least, most int64
	}{
		"a child that comes and goes":  {server, "-child 48", 48, 150},
		"a file in memory":             {server, "-shm 40", 40, 60},
		"a job's last moment":          {"--runner none", "-sleep 300ms -last 12", 12, 24},
		"a job smaller than the sweep": {"--runner none", "", 1, 12},
	} {
		t.Run(name, func(t *testing.T) {
			if c.flags == server {
				testenv.Docker(t)
			}
			j := memoryJob(t, "sweep", c.flags+" --procs 1 --rounds 1", c.own)
			j.expect(t, 0)
			if got := j.results(t).Runs[0].PeakMemory / mib; got < c.least || got > c.most {
				t.Errorf("%d MiB, want %d to %d", got, c.least, c.most)
			}
		})
	}
}

// The objective is so lax that the speed of the machine does not decide.
const laxSizing = "--runner docker --cpus 1 --procs 1 --slo p50=3s --duration 300ms --rounds 6 "

func TestThePrintedBlockPassesDoctor(t *testing.T) {
	testenv.Slow(t)
	testenv.Docker(t)
	const own = "-keep 40 -shm 30 -cache 4"
	j := memoryJob(t, "size", laxSizing+"--rate 40", own)
	j.expect(t, 0, "is for other processes or files in memory", "The settings below held", "More memory would save", "GOMEMLIMIT=")
	if got := j.results(t).Sizing.Block.Memory / mib; got < 90 || got > 160 {
		t.Errorf("a limit of %d MiB for 75:\n%s", got, &j.output)
	}
	if _, err := os.Stat(filepath.Join(j.out, "charts", "memory.svg")); err != nil {
		t.Error(err)
	}

	name, addr := fmt.Sprint("fitprocs-test-block-", os.Getpid()), freeAddr(t)
	flags := regexp.MustCompile(`(?m)^--cpus .*`).FindString(j.output.String())
	image := testenv.Image(t, testenv.Build(t, memoryPackage))
	start := fmt.Sprint("run --detach --network host --name ", name, " ", flags, " ", image, " /memory -addr ", addr, " ", own)
	t.Cleanup(func() { _ = exec.Command("docker", "rm", "--force", name).Run() })
	if out, err := exec.Command("docker", strings.Fields(start)...).CombinedOutput(); err != nil {
		t.Fatalf("docker %s: %v\n%s", start, err, out)
	}
	eventually(t, "the server", func() bool { return listening(addr) })
	if out, err := exec.Command(j.Path, "doctor", "--check", name).CombinedOutput(); err != nil {
		t.Errorf("doctor on %s: %v\n%s", flags, err, out)
	}
}

func TestNoLimitIsGivenWhileMemoryRises(t *testing.T) {
	testenv.Slow(t)
	testenv.Docker(t)
	j := memoryJob(t, "size", laxSizing+"--rate 40 --memory-wait 1s", "-cache 400")
	j.expect(t, 0, "No memory limit is given", "was still rising", "limits: {cpu: 1000m}")
}

func TestSizeABatchJob(t *testing.T) {
	testenv.Slow(t)
	testenv.Docker(t)
	// It takes over a tenth of a second of CPU, for which the lower limit needs ten seconds.
	j := memoryJob(t, "size", "--runner docker --cpus 0.01,1 --procs 1 --slo time=4s --no-cpu-limit --check", "-cache 20 -steps 1500 -sleep 200ms")
	j.expect(t, 0, "Use a CPU request of 1 and no CPU limit", "was stopped, far past its deadline", "held to the job's end", "--cpu-shares 1024 --memory")
	if b := j.results(t).Sizing.Block; b.CPUs != 0 || b.Memory < 26*mib || b.Memory > 64*mib {
		t.Errorf("%+v:\n%s", b, &j.output)
	}
}

func TestAdopt(t *testing.T) {
	testenv.Slow(t)
	testenv.Docker(t)
	const flags = "--adopt --runner docker --cpus 1 --memory 256Mi --rounds 4 --duration 300ms "
	j := newJob(t, "sweep", t.TempDir(), strings.Fields(flags+"--warmup 500ms --workload json")...)
	j.expect(t, 0, "With fitprocs/heapbudget, throughput", "peak memory is")
	peaks := map[string]int64{}
	for _, run := range j.results(t).Runs {
		peaks[run.Candidate] = max(peaks[run.Candidate], run.PeakMemory)
		if want, ok := map[string]int{"today": 2, "auto": 1}[run.Candidate]; ok && run.Live.GOMAXPROCS != want {
			t.Errorf("%s ran with GOMAXPROCS=%d", run.Candidate, run.Live.GOMAXPROCS)
		}
	}
	if peaks["heapbudget"] < peaks["auto"]+8*mib {
		t.Errorf("the budget took no memory: %v", peaks)
	}
	memoryJob(t, "sweep", flags+"--rate 20", "").expect(t, 1, "--adopt needs a build that has the import")
}

// The job's memory is a child's and a file's, and its peak is its last moment.
func TestTheCgroupRunnerSizesMemory(t *testing.T) {
	const size = `fitprocs size --runner cgroup --cpus 1 --procs 1 --rounds 4 --slo time=5m --before-run 'rm -f /dev/shm/*' -- memory -shm 20 -child 30 -steps 1 2>&1`
	spec := guestSpec(t, map[string]string{})
	spec.Programs = append(spec.Programs, testenv.Build(t, memoryPackage, "GOARCH=amd64"))
	spec.Script = `cd $(mktemp -d); mkdir /dev/shm; mount -t tmpfs tmpfs /dev/shm
` + size + `
echo -cpu -memory > /sys/fs/cgroup/cgroup.subtree_control; rm -f /dev/shm/*; echo 3 > /proc/sys/vm/drop_caches
umount /sys/fs/cgroup; mount -t tmpfs tmpfs /sys/fs/cgroup
for c in cpu,cpuacct memory; do
	mkdir /sys/fs/cgroup/$c
	for try in $(seq 30); do mount -t cgroup -o $c cgroup /sys/fs/cgroup/$c 2>/dev/null && break; sleep 1; done
done
` + size
	output := guest.Run(t, spec).Output
	for _, version := range []string{"v1", "v2"} {
		if !regexp.MustCompile(`(?s)\(cgroup ` + version + `\)[^(]*(\([^c][^(]*)*It needs (5\d|6\d)MiB.*?held to the job's end`).MatchString(output) {
			t.Errorf("no right answer on cgroup %s:\n%s", version, output)
		}
	}
}
