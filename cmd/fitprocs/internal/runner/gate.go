package runner

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
)

const (
	// markName is set in the environment of every program, to tell whose a daemon
	// is once it has left its process group and lost its parent.
	markName = "SWEEP_RUN_ID"

	outputGrace  = time.Second // for the last of a stopped program's output
	gateTimeout  = 30 * time.Second
	cleanTimeout = 10 * time.Second
)

// A gate is a shell that waits to become the program. Meanwhile it can be put
// in a cgroup, so that the Go runtime finds its quota from the first instant.
//
// The gate leaves a watchdog in its process group, which blocks on a pipe from
// this process. The pipe closes however this process ends, SIGKILL included,
// and the watchdog then kills the group. It also keeps a systemd scope, and
// with it the counters, alive after a batch program ends.
type gate struct {
	id       string
	cmd      *exec.Cmd
	script   io.WriteCloser
	lifeline *os.File
	watchdog int
	// takesUnmarked makes the orphans that have cleared their environment this gate's.
	takesUnmarked bool

	outputs []*os.File
	copying sync.WaitGroup

	exited   chan struct{}
	exitedAt time.Time
	exitErr  error
}

// openGate runs a shell through the wrapper command, if any. The watchdog
// runs the shell command cleanUp before it kills.
func openGate(ctx context.Context, id string, wrapper []string, cleanUp string, p Program) (*gate, error) {
	argv := append(slices.Clone(wrapper), "/bin/sh", "-s")
	g := &gate{id: id, cmd: exec.Command(argv[0], argv[1:]...), exited: make(chan struct{})}
	g.cmd.Env = append(os.Environ(), markName+"="+id)
	ownGroup(g.cmd)
	report, err := g.start(p)
	if err != nil {
		return nil, err
	}
	defer report.Close()

	// A failed write shows below, as a missing answer.
	_, _ = fmt.Fprintf(g.script, "( (trap '' TERM HUP INT; read line <&4; %s\nkill -9 0) >/dev/null 2>&1 3>&- & echo $! >&3 )\n", cleanUp)
	_ = report.SetReadDeadline(time.Now().Add(gateTimeout))
	defer context.AfterFunc(ctx, func() { _ = report.Close() })()
	line, err := bufio.NewReader(report).ReadString('\n')
	if err == nil {
		g.watchdog, err = strconv.Atoi(strings.TrimSpace(line))
	}
	if err != nil {
		g.close(g.family)
		return nil, fmt.Errorf("%s could not start a program", argv[0])
	}
	return g, nil
}

// start starts the shell, and returns the pipe on which it reports.
func (g *gate) start(p Program) (*os.File, error) {
	var failure error
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		failure = errors.Join(failure, err)
		return r, w
	}
	report, reportEnd := pipe()
	lifelineEnd, lifeline := pipe()
	stdout, stdoutEnd := pipe()
	stderr, stderrEnd := pipe()
	defer closeAll(reportEnd, lifelineEnd, stdoutEnd, stderrEnd)
	g.cmd.Stdout, g.cmd.Stderr, g.cmd.ExtraFiles = stdoutEnd, stderrEnd, []*os.File{reportEnd, lifelineEnd}
	if failure == nil {
		g.script, failure = g.cmd.StdinPipe()
	}
	if failure == nil {
		failure = startChild(g.cmd)
	}
	if failure != nil {
		closeAll(report, lifeline, stdout, stderr)
		return nil, failure
	}
	g.lifeline = lifeline
	g.forward(stdout, p.Stdout)
	g.forward(stderr, p.Stderr)
	go func() {
		g.exitErr = g.cmd.Wait()
		g.exitedAt = time.Now()
		close(g.exited)
	}()
	return report, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// forward copies output itself, since exec.Cmd would make Wait wait for every
// grandchild that holds the pipe.
func (g *gate) forward(from *os.File, to io.Writer) {
	if to == nil {
		to = io.Discard
	}
	g.outputs = append(g.outputs, from)
	g.copying.Go(func() { _, _ = io.Copy(to, from) })
}

func (g *gate) pid() int { return g.cmd.Process.Pid }

// release turns the shell into the program.
func (g *gate) release(args, env []string) error {
	script := "unset GOMAXPROCS\n"
	if len(env) > 0 {
		script += "export " + shellWords(env) + "\n"
	}
	_, err := io.WriteString(g.script, script+"exec "+shellWords(args)+" </dev/null 3>&- 4<&-\n")
	return err
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = cli.ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}

// family lists the gate's process and its descendants.
func (g *gate) family() []int {
	roots := orphans(g.id, g.takesUnmarked)
	select {
	case <-g.exited:
	default:
		roots = append(roots, g.pid())
	}
	return descendants(roots)
}

// terminate asks the program to stop, and gives it time to.
func (g *gate) terminate(timeout time.Duration) {
	signalGroup(g.pid(), false)
	select {
	case <-g.exited:
	case <-time.After(timeout):
	}
}

// close kills the process group and whatever members lists.
func (g *gate) close(members func() []int) {
	strays := members() // before the group dies, and their ancestry with it
	signalGroup(g.pid(), true)
	killAll(strays)
	<-g.exited
	for deadline := time.Now().Add(cleanTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		left := members()
		killAll(left)
		strays = append(strays, left...)
		slices.Sort(strays)
		strays = slices.DeleteFunc(slices.Compact(strays), reaped)
		if groupReaped(g.pid()) && len(left)+len(strays) == 0 {
			break
		}
	}
	forgetChild(g.cmd)
	closeAll(g.lifeline)
	for _, f := range g.outputs {
		_ = f.SetReadDeadline(time.Now().Add(outputGrace))
	}
	g.copying.Wait()
	closeAll(g.outputs...)
}
