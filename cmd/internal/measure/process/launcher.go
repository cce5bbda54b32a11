// Package process starts a program, reads its output in bounded memory, and ends it with all
// its descendants, even if this process is killed.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

const (
	// runIDVariable is set in the environment of every program. It shows which run a
	// daemon belongs to after the daemon has left its process group and its parent has
	// exited.
	runIDVariable = "SWEEP_RUN_ID"

	// CleanTimeout is the longest to wait for killed processes to go.
	CleanTimeout = 10 * time.Second
	// StopTimeout is the usual time from SIGTERM to SIGKILL.
	StopTimeout = time.Second

	outputGrace     = time.Second // for the last of a stopped program's output
	launcherTimeout = 30 * time.Second
)

// A Launcher is a shell that waits until it is told to exec the program. While it
// waits it can be moved into a cgroup, so that the Go runtime sees the CPU limit
// when it starts.
//
// The launcher leaves a watchdog process in its process group, which blocks on a
// pipe from this process. The pipe closes however this process ends, even by
// SIGKILL, and the watchdog then kills the group. The watchdog also keeps a systemd
// scope, and so its counters, alive after a batch program ends.
type Launcher struct {
	Options
	cmd          *exec.Cmd
	process      *os.Process // the shell, and then the program
	script       *os.File
	watchdogPipe *os.File
	watchdog     int

	outputs []*os.File
	copying sync.WaitGroup

	exited   chan struct{}
	exitedAt time.Time
	state    *os.ProcessState
	exitErr  error
}

// Options say how a [Launcher] is started.
type Options struct {
	// Name is from [NewName].
	Name string
	// Wrapper is a command that runs the shell, if there is one.
	Wrapper []string
	// CleanUp is a command that the watchdog runs before it kills the process group.
	CleanUp        []string
	Stdout, Stderr io.Writer
	// OwnsUnlabelledOrphans claims the orphans that have cleared their environment, and so
	// do not show whose they are.
	OwnsUnlabelledOrphans bool
	// CountsPeakMemory is needed for [Launcher.FinalPeakMemory].
	CountsPeakMemory bool
}

// NewLauncher starts the shell. The caller must close it.
func NewLauncher(ctx context.Context, o Options) (*Launcher, error) {
	argv := append(slices.Clone(o.Wrapper), "/bin/sh", "-s")
	l := &Launcher{Options: o, cmd: exec.Command(argv[0], argv[1:]...), exited: make(chan struct{})}
	l.cmd.Env = append(os.Environ(), runIDVariable+"="+o.Name)
	report, err := l.start()
	if err != nil {
		return nil, err
	}
	defer report.Close()

	_ = report.SetReadDeadline(time.Now().Add(launcherTimeout))
	defer context.AfterFunc(ctx, func() { _ = report.Close() })()
	if l.CountsPeakMemory = l.CountsPeakMemory && canAdopt; l.CountsPeakMemory {
		err = l.replaceShell(report)
	}
	go l.await()
	if err == nil {
		const watchdog = "( (trap '' TERM HUP INT; read line <&4; %s\nkill -9 -$$; kill -9 0) >/dev/null 2>&1 3>&- & echo $! >&3 )"
		l.watchdog, err = l.askForPID(report, fmt.Sprintf(watchdog, cli.ShellWords(o.CleanUp)))
	}
	if err != nil {
		l.Close(l.Tree)
		return nil, fmt.Errorf("%s could not start a program", argv[0])
	}
	return l, nil
}

// askForPID has the shell run a command that reports a process.
func (l *Launcher) askForPID(report io.Reader, command string) (pid int, err error) {
	_, _ = fmt.Fprintln(l.script, command) // a failed write shows as a missing answer
	_, err = fmt.Fscanln(report, &pid)
	return pid, err
}

// replaceShell has a child of the shell take its place. Go starts a process within its own
// memory, so the kernel takes this process's size for the shell's peak. A child starts from zero.
func (l *Launcher) replaceShell(report io.Reader) error {
	pid, err := l.askForPID(report, "/bin/sh -c 'echo $$ >&3; kill -9 $PPID; exec /bin/sh -s'; exit")
	if err != nil {
		return err
	}
	child, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	rememberChild(pid)
	_, _ = l.process.Wait() // which makes the child ours
	l.process = child
	return nil
}

func (l *Launcher) await() {
	l.state, l.exitErr = l.process.Wait()
	l.exitedAt = time.Now()
	if l.exitErr == nil && !l.state.Success() {
		l.exitErr = &exec.ExitError{ProcessState: l.state}
	}
	close(l.exited)
}

// signal reaches the program even if it has started a process group of its own.
func (l *Launcher) signal(kill bool) {
	for _, group := range slices.Compact([]int{l.PID(), l.cmd.Process.Pid}) {
		signalGroup(group, kill)
	}
}

// start starts the shell, and returns the pipe on which it reports.
func (l *Launcher) start() (*os.File, error) {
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
	scriptEnd, script := pipe()
	defer closeAll(reportEnd, watchdogPipeEnd, stdoutEnd, stderrEnd, scriptEnd)
	l.cmd.Stdin, l.cmd.Stdout, l.cmd.Stderr = scriptEnd, stdoutEnd, stderrEnd
	l.cmd.ExtraFiles = []*os.File{reportEnd, watchdogPipeEnd}
	if failure == nil {
		failure = startChild(l.cmd)
	}
	if failure != nil {
		closeAll(report, watchdogPipe, stdout, stderr, script)
		return nil, failure
	}
	l.process, l.script, l.watchdogPipe = l.cmd.Process, script, watchdogPipe
	l.forward(stdout, l.Stdout)
	l.forward(stderr, l.Stderr)
	return report, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// forward copies output itself, since exec.Cmd would make Wait wait for every
// grandchild that holds the pipe.
func (l *Launcher) forward(from *os.File, to io.Writer) {
	if to == nil {
		to = io.Discard
	}
	l.outputs = append(l.outputs, from)
	l.copying.Go(func() { _, _ = io.Copy(to, from) })
}

// PID is that of the shell, and then of the program.
func (l *Launcher) PID() int { return l.process.Pid }

// Exec tells the shell to replace itself with the program.
func (l *Launcher) Exec(args, env []string) error {
	script := "unset GOMAXPROCS\n"
	if len(env) > 0 {
		script += "export " + cli.ShellWords(env) + "\n"
	}
	_, err := io.WriteString(l.script, script+"exec "+cli.ShellWords(args)+" </dev/null 3>&- 4<&-\n")
	return err
}

// Exited is closed when the program's first process has ended.
func (l *Launcher) Exited() <-chan struct{} { return l.exited }

// Wait waits for [Launcher.Exited], and returns when that was. The error is nil for status 0.
func (l *Launcher) Wait() (time.Time, error) {
	<-l.exited
	return l.exitedAt, l.exitErr
}

// FinalCPU returns the CPU time of a program that has ended, and otherwise nil.
func (l *Launcher) FinalCPU() *time.Duration {
	if state := l.finalState(); state != nil {
		return new(state.UserTime() + state.SystemTime())
	}
	return nil
}

// FinalPeakMemory returns the most that a program which has ended, or one of its children,
// had resident, and otherwise 0.
func (l *Launcher) FinalPeakMemory() int64 {
	if state := l.finalState(); state != nil && l.CountsPeakMemory {
		return peakMemory(state)
	}
	return 0
}

func (l *Launcher) finalState() *os.ProcessState {
	select {
	case <-l.exited:
		return l.state
	default:
		return nil
	}
}

// IsWatchdog reports whether pid is the watchdog, which is no part of the program.
func (l *Launcher) IsWatchdog(pid int) bool { return pid == l.watchdog }

// Tree lists the launcher's process and its descendants.
func (l *Launcher) Tree() []int {
	roots := orphans(l.Name, l.OwnsUnlabelledOrphans)
	select {
	case <-l.exited:
	default:
		roots = append(roots, l.PID())
	}
	return Descendants(roots)
}

// Terminate asks the program to stop, and gives it time to.
func (l *Launcher) Terminate(timeout time.Duration) {
	l.signal(false)
	select {
	case <-l.exited:
	case <-time.After(timeout):
	}
}

// Close kills the process group and whatever members lists.
func (l *Launcher) Close(members func() []int) {
	unreaped := members() // list them first: once their parents are dead, they cannot be traced
	l.signal(true)
	KillAll(unreaped)
	<-l.exited
	for deadline := time.Now().Add(CleanTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		left := members()
		KillAll(left)
		unreaped = append(unreaped, left...)
		slices.Sort(unreaped)
		unreaped = slices.DeleteFunc(slices.Compact(unreaped), tryReap)
		if tryReapGroup(l.cmd.Process.Pid) && len(left)+len(unreaped) == 0 {
			break
		}
	}
	forgetChild(l.PID())
	forgetChild(l.cmd.Process.Pid)
	closeAll(l.watchdogPipe, l.script)
	for _, f := range l.outputs {
		_ = f.SetReadDeadline(time.Now().Add(outputGrace))
	}
	l.copying.Wait()
	closeAll(l.outputs...)
}
