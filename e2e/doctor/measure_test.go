package doctor_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// withToolchain returns the options that build with a release of Go, or with the "local" one.
func withToolchain(t *testing.T, toolchain string) []string {
	if toolchain == "local" {
		return nil
	}
	testenv.Slow(t)
	probe := exec.Command("go", "version")
	probe.Env = testenv.CleanEnv("GOTOOLCHAIN=" + toolchain)
	if err := probe.Run(); err != nil {
		testenv.Lack(t, "go1.27", "%v", err)
	}
	return []string{"GOTOOLCHAIN=" + toolchain}
}

func TestMeasuresWhatTheProgramSet(t *testing.T) {
	needCPUs(t)
	builds := map[string][]string{
		"plain":            nil,
		"stripped":         {"-ldflags=-s -w"},
		"stripped PIE":     {"-ldflags=-s -w", "-buildmode=pie"},
		"stripped cgo PIE": {"-ldflags=-s -w", "-buildmode=pie", "CGO_ENABLED=1"},
	}
	for _, toolchain := range []string{"local", "go1.27.3"} {
		for name, options := range builds {
			t.Run(toolchain+"/"+name, func(t *testing.T) {
				group := testenv.NewCgroup(t, 1)
				if strings.Contains(name, "cgo") {
					testenv.Slow(t)
					testenv.Tool(t, "gcc")
				}
				r := inspectNow(t, start(t, group.Command(buildApp(t, append(withToolchain(t, toolchain), options...)...), "-procs=7", "-memory=12345678"), "GOMAXPROCS=3"))
				r.wantProcs(t, 7, "program")
				r.want(t, "procs-above-quota", "env-overridden")
				if r.GOMEMLIMIT != (setting{12345678, "measured", "program"}) || r.CPU.Cores != 1 || r.Threads < 2 ||
					r.Findings[0].Severity != "error" || toolchain != "local" && r.GoVersion != toolchain {
					t.Errorf("got %+v", r)
				}
			})
		}
	}
}

func TestDeletedExecutable(t *testing.T) {
	path := writeFile(t, t.TempDir()+"/gone", readFile(t, buildApp(t)))
	pid := start(t, exec.Command(path, "-procs=5"))
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	writeFile(t, path, []byte("its successor"))
	r := inspectNow(t, pid)
	if r.wantProcs(t, 5, "program"); r.Program != "gone" {
		t.Errorf("the program is %q", r.Program)
	}
}

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// getJSON waits for a server to start.
func getJSON(t *testing.T, url string, v any) {
	t.Helper()
	client := http.Client{Timeout: 10 * time.Second}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		resp, err := client.Get(url)
		if err == nil {
			err = json.NewDecoder(resp.Body).Decode(v)
			resp.Body.Close()
		}
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestPrometheus(t *testing.T) {
	for _, env := range [][]string{nil, {"GOMAXPROCS=5", "GOMEMLIMIT=300MiB"}} {
		t.Run(fmt.Sprint(env), func(t *testing.T) {
			dir, address := t.TempDir(), freeAddress(t)
			cmd := testenv.NewCgroup(t, 1).Command(testenv.Tool(t, "prometheus"), "--web.listen-address="+address,
				"--config.file="+writeFile(t, dir+"/empty.yml", nil), "--storage.tsdb.path="+dir+"/data")
			cmd.Env = append(cmd.Env, env...)
			pid := launch(t, cmd)
			var info struct{ Data struct{ GOMAXPROCS int64 } }
			getJSON(t, "http://"+address+"/api/v1/status/runtimeinfo", &info)
			r := inspectNow(t, pid)
			if r.GOMAXPROCS.How != "measured" || r.GOMAXPROCS.Value != info.Data.GOMAXPROCS || r.GOMEMLIMIT.How != "measured" {
				t.Errorf("Prometheus says %d, and doctor %+v", info.Data.GOMAXPROCS, r)
			}
			if env != nil && (info.Data.GOMAXPROCS != 5 || r.GOMEMLIMIT.Value != 300<<20) {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestEtcd(t *testing.T) {
	client, peer := "http://"+freeAddress(t), "http://"+freeAddress(t)
	cmd := testenv.NewCgroup(t, 1).Command(testenv.Tool(t, "etcd"), "--data-dir="+t.TempDir()+"/data",
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	cmd.Env = append(cmd.Env, "GOMAXPROCS=6", "GOMEMLIMIT=200MiB")
	pid := launch(t, cmd)
	getJSON(t, client+"/version", new(any))
	r := inspectNow(t, pid)
	if r.wantProcs(t, 6, "env"); r.GOMEMLIMIT != (setting{200 << 20, "measured", "env"}) || r.finding("procs-above-quota").Code == "" {
		t.Errorf("got %+v", r)
	}
}

func TestGoInASharedLibrary(t *testing.T) {
	testenv.Slow(t)
	needPtrace(t)
	gcc, dir := testenv.Tool(t, "gcc"), t.TempDir()
	writeFile(t, dir+"/lib.go", []byte(`package main
import "C"
import ("fmt"; "runtime"; "time")
//export Run
func Run() { runtime.GOMAXPROCS(7); fmt.Println("ready"); time.Sleep(2 * time.Minute) }
func main() {}
`))
	build := exec.Command("go", "build", "-C", dir, "-buildmode=c-shared", "-o", "libapp.so", "lib.go")
	build.Env = testenv.CleanEnv("GOWORK=off", "CGO_ENABLED=1")
	output(t, build)
	output(t, exec.Command(gcc, "-o", dir+"/host", writeFile(t, dir+"/host.c", []byte("void Run(void); int main(void) { Run(); }")), dir+"/libapp.so"))
	r := inspectNow(t, start(t, exec.Command(dir+"/host")))
	r.wantProcs(t, 7, "program")
	r.wantNote(t, "libapp.so")

	const leavesMain = `#include <pthread.h>
void Run(void);
static void *run(void *first) { pthread_join((pthread_t)first, 0); Run(); return 0; }
int main(void) { pthread_t t; pthread_create(&t, 0, run, (void *)pthread_self()); pthread_exit(0); }`
	output(t, exec.Command(gcc, "-pthread", "-o", dir+"/host2", writeFile(t, dir+"/host2.c", []byte(leavesMain)), dir+"/libapp.so"))
	inspectWithSample(t, start(t, exec.Command(dir+"/host2"))).wantProcs(t, 7, "program")
}
