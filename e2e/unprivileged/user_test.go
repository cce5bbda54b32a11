//go:build linux

// Package unprivileged tests that, for an ordinary user, every subcommand
// either works or says what it needs.
package unprivileged

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	osuser "os/user"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

const (
	commandPackage = "github.com/fitprocs/fitprocs/cmd/fitprocs"
	nobody         = 65534
	commandTimeout = 2 * time.Minute // only keeps a failing test from hanging
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A user runs the command in a home of its own. The zero user is the test's.
type user struct {
	home       string
	credential *syscall.Credential
}

func newUser(t *testing.T, groups ...uint32) user {
	t.Helper()
	testenv.Root(t)
	home, err := os.MkdirTemp("", "fitprocs-test-") // only root may enter t.TempDir's parent
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	if err := os.Chown(home, nobody, nobody); err != nil {
		t.Fatal(err)
	}
	return user{home, &syscall.Credential{Uid: nobody, Gid: nobody, Groups: groups}}
}

func dockerGroup(t *testing.T) uint32 {
	t.Helper()
	testenv.Docker(t)
	group, err := osuser.LookupGroup("docker")
	if err != nil {
		testenv.Lack(t, "docker-group", "%v", err)
	}
	gid, err := strconv.ParseUint(group.Gid, 10, 32)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(gid)
}

func (u user) command(t *testing.T, args string) *exec.Cmd {
	t.Helper()
	program := testenv.Build(t, commandPackage)
	ctx, cancel := context.WithTimeout(t.Context(), commandTimeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, strings.Fields(args)...)
	cmd.Dir, cmd.Env = u.home, []string{"HOME=" + u.home, "PATH=/usr/local/bin:/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: u.credential}
	return cmd
}

// expect runs the command to its end, and returns both of its streams.
func (u user) expect(t *testing.T, args string, status int, wants ...string) string {
	t.Helper()
	cmd := u.command(t, args)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Errorf("fitprocs %s: got %v, want status %d\n%s", args, err, status, out)
	}
	for _, want := range wants {
		if !strings.Contains(string(out), want) {
			t.Errorf("fitprocs %s does not say %q:\n%s", args, want, out)
		}
	}
	return string(out)
}

// start runs the command until the test ends. It returns the PID once a line
// of output holds want.
func (u user) start(t *testing.T, args, want string) string {
	t.Helper()
	cmd := u.command(t, args)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	var seen []string
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(lines.Text(), want) {
			return strconv.Itoa(cmd.Process.Pid)
		}
		seen = append(seen, lines.Text())
	}
	t.Fatalf("fitprocs %s does not say %q:\n%s", args, want, strings.Join(seen, "\n"))
	return ""
}
