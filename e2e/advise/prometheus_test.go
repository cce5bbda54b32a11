// Package advise tests fitprocs advise against a real Prometheus, which promtool fills
// with simulated histories.
package advise

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/e2e/advise/simulate"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const (
	mib, gib = simulate.MiB, 1024 * simulate.MiB
	day      = 24 * time.Hour
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A database is Prometheus' storage, and the cluster whose history it holds.
type database struct {
	*simulate.Cluster
	dir string
}

func newDatabase(t testing.TB, services ...*simulate.Service) *database {
	// Not on a whole minute, since no real scrape is.
	start := time.Date(2026, 1, 5, 7, 0, 13, 0, time.UTC)
	return &database{&simulate.Cluster{Services: services, Now: start, Scrape: time.Minute, Ticks: 4}, t.TempDir()}
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// record lets time pass, and stores the samples. rewrite may change a series' text, or drop it with "".
func (d *database) record(t testing.TB, length time.Duration, rewrite ...func(string) string) *database {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "samples"))
	must(t, err)
	defer os.Remove(file.Name())
	defer file.Close()
	out, texts := bufio.NewWriterSize(file, 1<<20), map[*simulate.Series]string{}
	d.Run(length, func(s *simulate.Series, at time.Time, value float64) {
		text, ok := texts[s]
		if !ok {
			var labels []string
			for pair := range slices.Chunk(s.Labels[2:], 2) {
				labels = append(labels, pair[0]+`="`+escapes.Replace(pair[1])+`"`)
			}
			text = s.Labels[1] + "{" + strings.Join(labels, ",") + "} "
			for _, change := range rewrite {
				text = change(text)
			}
			texts[s] = text
		}
		if text != "" {
			line := strconv.AppendFloat(append(out.AvailableBuffer(), text...), value, 'g', -1, 64)
			_, _ = out.Write(append(strconv.AppendInt(append(line, ' '), at.Unix(), 10), '\n'))
		}
	})
	_, _ = out.WriteString("# EOF\n")
	must(t, out.Flush())
	// It reads the whole file again for each block.
	fill := exec.Command(testenv.Tool(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", "--quiet", "--max-block-duration=1458h", file.Name(), d.dir)
	if said, err := fill.CombinedOutput(); err != nil {
		t.Fatalf("promtool: %v\n%s", err, said)
	}
	return d
}

// A server is a running Prometheus, and the time at which its history ends.
type server struct {
	url   string
	until time.Time
	stop  func()
}

func (d *database) serve(t testing.TB, flags ...string) server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	var log bytes.Buffer
	cmd := exec.Command(testenv.Tool(t, "prometheus"), append(flags, "--config.file="+os.DevNull, "--storage.tsdb.path="+d.dir,
		"--storage.tsdb.retention.time=10y", "--web.listen-address="+listener.Addr().String())...)
	cmd.Stderr = &log
	must(t, cmd.Start())
	s := server{"http://" + listener.Addr().String(), d.Now.Add(7 * time.Second), func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}}
	t.Cleanup(s.stop)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		response, err := http.Get(s.url + "/-/ready")
		if err == nil {
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return s
			}
		}
		if time.Now().After(deadline) {
			s.stop()
			t.Fatalf("Prometheus is not ready: %v\n%s", err, &log)
		}
	}
}

type result struct {
	stdout, stderr string
	state          *os.ProcessState
}

func (r result) String() string { return fmt.Sprintf("%v\n%s%s", r.state, r.stdout, r.stderr) }

// command returns a run of advise. Leading arguments of the form NAME=VALUE go into its environment.
func (s server) command(t testing.TB, args ...string) *exec.Cmd {
	env := testenv.CleanEnv()
	for len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		env, args = append(env, args[0]), args[1:]
	}
	cmd := exec.Command(testenv.Build(t, "github.com/fitprocs/fitprocs/cmd/fitprocs"),
		append([]string{"advise", "--prometheus", s.url, "--until", s.until.Format(time.RFC3339), "--since", "30h"}, args...)...)
	cmd.Env = env
	return cmd
}

func (s server) try(t testing.TB, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := s.command(t, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState}
}

func (s server) run(t testing.TB, args ...string) string {
	t.Helper()
	r := s.try(t, args...)
	if !r.state.Success() {
		t.Fatal(r)
	}
	return r.stdout
}

func (s server) advise(t testing.TB, args ...string) (r report) {
	t.Helper()
	must(t, json.Unmarshal([]byte(s.run(t, append(args, "--json")...)), &r))
	return r
}

// These types are the JSON as a user's script would read it, with 0 for null.

type report struct {
	Workloads []workload
	Frees     frees
	Missing   []struct{ Source string }
	Warnings  []string
}

type frees struct {
	CPUs      float64
	Bytes     float64 `json:"memory_bytes"`
	Collector float64 `json:"extra_collector_cpus"`
}

type settings struct {
	CPURequest    float64 `json:"cpu_request"`
	CPULimit      float64 `json:"cpu_limit"`
	MemoryRequest float64 `json:"memory_request_bytes"`
	MemoryLimit   float64 `json:"memory_limit_bytes"`
	GOMAXPROCS    float64
	GOMEMLIMIT    float64 `json:"gomemlimit_bytes"`
}

type workload struct {
	Cluster, Namespace, Kind, Name, Container, Command string
	Pods                                               int
	Now, Advice                                        settings
	Frees                                              frees
	Use                                                struct {
		Live       float64 `json:"live_bytes"`
		Outside    float64 `json:"outside_bytes"`
		Allocation float64 `json:"allocated_bytes_per_second"`
		CPU        float64 `json:"cpu_p95"`
	}
	Findings []struct{ Code, Severity, Message, Fix string }
	Holdout  struct {
		Measures []struct {
			Name, Verdict                       string
			Holdout, Treated, Change, Low, High float64
		}
	}
}

func (r report) find(t testing.TB, name string) workload {
	t.Helper()
	i := slices.IndexFunc(r.Workloads, func(w workload) bool { return w.Name == name })
	if i < 0 {
		t.Fatalf("there is no advice for %s among %d workloads; warnings: %q", name, len(r.Workloads), r.Warnings)
	}
	return r.Workloads[i]
}

func (w workload) has(code string) bool {
	return slices.ContainsFunc(w.Findings, func(f struct{ Code, Severity, Message, Fix string }) bool { return f.Code == code })
}

// cuts reports whether the advice lowers any request or limit.
func (w workload) cuts() bool {
	lowers := func(now, next float64) bool { return next > 0 && next < now }
	return lowers(w.Now.CPURequest, w.Advice.CPURequest) || lowers(w.Now.CPULimit, w.Advice.CPULimit) ||
		lowers(w.Now.MemoryRequest, w.Advice.MemoryRequest) || lowers(w.Now.MemoryLimit, w.Advice.MemoryLimit)
}
