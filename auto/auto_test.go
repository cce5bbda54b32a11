//go:build linux

package auto

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

const module = "github.com/fitprocs/fitprocs"

// build compiles a program, given as a txtar archive, in a module that has this
// checkout. The module's path sorts after ours and after that of automaxprocs.
func build(t *testing.T, archive string) string {
	t.Helper()
	checkout, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	dir, _ := testenv.Tree(t, fmt.Sprintf("-- go.mod --\nmodule gopkg.example/app\ngo 1.21\nrequire %s v0.0.0\nreplace %[1]s => %q\n%s",
		module, checkout, strings.ReplaceAll(archive, "FITPROCS/", module+"/")))
	cmd := exec.Command("go", "build", "-o", "app")
	cmd.Dir, cmd.Env = dir, testenv.CleanEnv("GOWORK=off", "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "app")
}

func run(t *testing.T, app string, env ...string) (stdout, stderr string) {
	t.Helper()
	var out, log bytes.Buffer
	cmd := exec.Command(app)
	cmd.Env, cmd.Stdout, cmd.Stderr = testenv.CleanEnv(env...), &out, &log
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	return out.String(), log.String()
}

// The package pool has the same standard imports as automaxprocs, so it is initialised
// right after automaxprocs would be.
func TestTheValueIsSetAsEarlyAsByAutomaxprocs(t *testing.T) {
	for _, name := range []string{"auto", "heapbudget", "adaptive", "ecs/auto"} {
		app := build(t, `-- pool/pool.go --
package pool
import (_ "bufio"; _ "fmt"; _ "log"; _ "os"; _ "path/filepath"; "runtime")
var Size = runtime.GOMAXPROCS(0)
-- main.go --
package main
import ("fmt"; _ "FITPROCS/`+name+`"; "gopkg.example/app/pool")
func main() { fmt.Print(pool.Size) }
`)
		if size, log := run(t, app, "FITPROCS_CPU_LIMIT=1", "FITPROCS_MIN=37"); size != "37" || strings.Count(log, "\n") != 1 {
			t.Errorf("%s: the pool's size is %s, and the log:\n%s", name, size, log)
		}
	}
}

// resizing is a program that changes its own CPU limit, and exits when the tuner has
// noticed.
const resizing = `-- main.go --
package main
import ("log/slog"; "os"; "time"; "github.com/fitprocs/fitprocs"; _ "FITPROCS/auto")
func main() {
	if file := map[string]*os.File{"stdout": os.Stdout, "stderr": os.Stderr}[os.Getenv("HANDLER")]; file != nil {
		slog.SetDefault(slog.New(slog.NewTextHandler(file, nil)))
	}
	changed := make(chan fitprocs.Status, 1)
	config := fitprocs.Config{OnChange: func(s fitprocs.Status) { changed <- s }, Interval: 10 * time.Millisecond}
	if os.Getenv("IN_CONFIG") != "" {
		config.Logger = slog.Default()
	}
	fitprocs.Start(config)
	os.WriteFile(os.Getenv("FITPROCS_CPU_LIMIT"), []byte("20m"), 0o644)
	for (<-changed).Limits.CPU.Cores != 0.02 { // the line is logged before the call
	}
}
`

func limitFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "cpu")
	testenv.WriteFile(t, path, "10m")
	return "FITPROCS_CPU_LIMIT=" + path
}

// brokenOutputs returns a pipe with no reader, and a socket whose peer has stopped reading.
func brokenOutputs(t *testing.T) []*os.File {
	var pipe [2]int
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err := errors.Join(err, syscall.Shutdown(pair[0], syscall.SHUT_RD), syscall.Pipe(pipe[:])); err != nil {
		t.Fatal(err)
	}
	syscall.Close(pipe[0])
	t.Cleanup(func() { syscall.Close(pair[0]) })
	return []*os.File{os.NewFile(uintptr(pipe[1]), "pipe"), os.NewFile(uintptr(pair[1]), "socket")}
}

func TestLogging(t *testing.T) {
	app := build(t, resizing)
	t.Run("a closed pipe does not kill the program", func(t *testing.T) {
		for _, env := range [][]string{
			nil, {"FITPROCS_LOG_FORMAT=json"}, {"IN_CONFIG=1"}, {"HANDLER=stderr"}, {"HANDLER=stdout"}, {"HANDLER=stdout", "IN_CONFIG=1"},
		} {
			for _, output := range brokenOutputs(t) {
				cmd := exec.Command(app)
				cmd.Env, cmd.Stdout, cmd.Stderr = testenv.CleanEnv(append(env, limitFile(t))...), output, output
				if err := cmd.Run(); err != nil {
					t.Errorf("%v, to a %s: %v", env, output.Name(), err)
				}
			}
		}
	})
	t.Run("Start keeps the import's log", func(t *testing.T) {
		if _, log := run(t, app, limitFile(t)); !strings.Contains(log, " INFO fitprocs: set GOMAXPROCS=1 (CPU limit of 0.02,") || !strings.Contains(log, ") mode=follow gomaxprocs=1 ") {
			t.Errorf("log:\n%s", log)
		}
	})
	t.Run("JSON lasts until the program sets a logger", func(t *testing.T) {
		own, log := run(t, app, limitFile(t), "FITPROCS_LOG_FORMAT=json", "HANDLER=stdout")
		var line struct {
			Level, Msg string
			GOMAXPROCS int
		}
		if err := json.Unmarshal([]byte(log), &line); err != nil || line.Level != "INFO" || line.GOMAXPROCS != 1 || !strings.Contains(own, "quota=0.02") {
			t.Errorf("%v\n%s%s", err, log, own)
		}
	})
}

func TestAHeapAboveTheLimitIsReported(t *testing.T) {
	app := build(t, `-- main.go --
package main
import ("bytes"; "fmt"; "runtime"; "time"; "github.com/fitprocs/fitprocs"; _ "FITPROCS/auto")
func main() {
	fmt.Print(fitprocs.Current().Status().Thrashing)
	live := bytes.Repeat([]byte{1}, 100<<20)
	runtime.GC()
	for i := 0; i < 6000 && !fitprocs.Current().Status().Thrashing; i++ {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Print(" ", fitprocs.Current().Status().Thrashing)
	runtime.KeepAlive(live)
}
`)
	if out, _ := run(t, app, "FITPROCS_MEMORY_LIMIT=64Mi", "FITPROCS_INTERVAL=10ms"); out != "false true" {
		t.Errorf("Thrashing before and after: %s", out)
	}
}
