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

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

const (
	// runIDVariable is set in the environment of every program. It shows which run a
	// daemon belongs to after the daemon has left its process group and its parent has
	// exited.
	runIDVariable = "SWEEP_RUN_ID"

	outputGrace     = time.Second // for the last of a stopped program's output
	launcherTimeout = 30 * time.Second
	cleanTimeout    = 10 * time.Second
)

// A launcher is a shell that waits until it is told to exec the program. While it
// waits it can be moved into a cgroup, so that the Go runtime sees the CPU limit
// when it starts.
//
// The launcher leaves a watchdog process in its process group, which blocks on a
// pipe from this process. The pipe closes however this process ends, even by
// SIGKILL, and the watchdog then kills the group. The watchdog also keeps a systemd
// scope, and so its counters, alive after a batch program ends.
type launcher struct {
	id           string
	cmd          *exec.Cmd
	script       io.WriteCloser
	watchdogPipe *os.File
	watchdog     int
	// ownsUnlabelledOrphans treats orphans that have no runIDVariable, because they
	// cleared their environment, as this launcher's.
	ownsUnlabelledOrphans bool

	outputs []*os.File
	copying sync.WaitGroup

	exited   chan struct{}
	exitedAt time.Time
	exitErr  error
}

// startLauncher starts the shell, through the wrapper command if there is one. The
// watchdog runs the shell command cleanUp before it kills the process group.
func startLauncher(ctx context.Context, id string, wrapper []string, cleanUp string, p Program) (*launcher, error) {
	argv := append(slices.Clone(wrapper), "/bin/sh", "-s")
	l := &launcher{id: id, cmd: exec.Command(argv[0], argv[1:]...), exited: make(chan struct{})}
	l.cmd.Env = append(os.Environ(), runIDVariable+"="+id)
	ownGroup(l.cmd)
	report, err := l.start(p)
	if err != nil {
		return nil, err
	}
	defer report.Close()

	// A failed write shows below, as a missing answer.
	_, _ = fmt.Fprintf(l.script, "( (trap '' TERM HUP INT; read line <&4; %s\nkill -9 0) >/dev/null 2>&1 3>&- & echo $! >&3 )\n", cleanUp)
	_ = report.SetReadDeadline(time.Now().Add(launcherTimeout))
	defer context.AfterFunc(ctx, func() { _ = report.Close() })()
	line, err := bufio.NewReader(report).ReadString('\n')
	if err == nil {
		l.watchdog, err = strconv.Atoi(strings.TrimSpace(line))
	}
	if err != nil {
		l.close(l.processTree)
		return nil, fmt.Errorf("%s could not start a program", argv[0])
	}
	return l, nil
}

// start starts the shell, and returns the pipe on which it reports.
func (l *launcher) start(p Program) (*os.File, error) {
	var failure error
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		failure = errors.Join(failure, err)
		return r, w
	}
	report, reportEnd := pipe()
	watchdogPipeEnd, watchdogPipe := pipe()
	stdout, stdoutEnd := pipe()
	stderr, stderrEnd := pipe()
	defer closeAll(reportEnd, watchdogPipeEnd, stdoutEnd, stderrEnd)
	l.cmd.Stdout, l.cmd.Stderr, l.cmd.ExtraFiles = stdoutEnd, stderrEnd, []*os.File{reportEnd, watchdogPipeEnd}
	if failure == nil {
		l.script, failure = l.cmd.StdinPipe()
	}
	if failure == nil {
		failure = startChild(l.cmd)
	}
	if failure != nil {
		closeAll(report, watchdogPipe, stdout, stderr)
		return nil, failure
	}
	l.watchdogPipe = watchdogPipe
	l.forward(stdout, p.Stdout)
	l.forward(stderr, p.Stderr)
	go func() {
		l.exitErr = l.cmd.Wait()
		l.exitedAt = time.Now()
		close(l.exited)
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
func (l *launcher) forward(from *os.File, to io.Writer) {
	if to == nil {
		to = io.Discard
	}
	l.outputs = append(l.outputs, from)
	l.copying.Go(func() { _, _ = io.Copy(to, from) })
}

func (l *launcher) pid() int { return l.cmd.Process.Pid }

// execProgram tells the shell to replace itself with the program.
func (l *launcher) execProgram(args, env []string) error {
	script := "unset GOMAXPROCS\n"
	if len(env) > 0 {
		script += "export " + shellWords(env) + "\n"
	}
	_, err := io.WriteString(l.script, script+"exec "+shellWords(args)+" </dev/null 3>&- 4<&-\n")
	return err
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = cli.ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}

// processTree lists the launcher's process and its descendants.
func (l *launcher) processTree() []int {
	roots := orphans(l.id, l.ownsUnlabelledOrphans)
	select {
	case <-l.exited:
	default:
		roots = append(roots, l.pid())
	}
	return descendants(roots)
}

// terminate asks the program to stop, and gives it time to.
func (l *launcher) terminate(timeout time.Duration) {
	signalGroup(l.pid(), false)
	select {
	case <-l.exited:
	case <-time.After(timeout):
	}
}

// close kills the process group and whatever members lists.
func (l *launcher) close(members func() []int) {
	unreaped := members() // list them first: once their parents are dead, they cannot be traced
	signalGroup(l.pid(), true)
	killAll(unreaped)
	<-l.exited
	for deadline := time.Now().Add(cleanTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		left := members()
		killAll(left)
		unreaped = append(unreaped, left...)
		slices.Sort(unreaped)
		unreaped = slices.DeleteFunc(slices.Compact(unreaped), tryReap)
		if tryReapGroup(l.pid()) && len(left)+len(unreaped) == 0 {
			break
		}
	}
	forgetChild(l.cmd)
	closeAll(l.watchdogPipe)
	for _, f := range l.outputs {
		_ = f.SetReadDeadline(time.Now().Add(outputGrace))
	}
	l.copying.Wait()
	closeAll(l.outputs...)
}
