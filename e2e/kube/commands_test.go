//go:build linux

package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// waitTimeout only keeps a failing test from hanging. It is no claim about speed.
const waitTimeout = 4 * time.Minute

var timeoutFlag = "--timeout=" + waitTimeout.String()

// A command runs at the repository's root unless it has a dir, with the plugin on its PATH.
type command struct {
	argv  []string
	input string
	dir   string
}

type result struct {
	argv           []string
	stdout, stderr string
	status         int
}

func (r result) String() string {
	return fmt.Sprintf("%s: exit status %d\n%s%s", strings.Join(r.argv, " "), r.status, r.stdout, r.stderr)
}

func kubectl(args ...string) command { return command{argv: append([]string{"kubectl"}, args...)} }
func helm(args ...string) command    { return command{argv: append([]string{"helm"}, args...)} }
func shell(script string) command    { return command{argv: []string{"sh", "-ec", script}} }

func (c command) withInput(input string) command {
	c.input = input
	return c
}

// try runs the command, whatever its exit status.
func (c command) try(t *testing.T) result {
	t.Helper()
	bin, err := filepath.Abs(filepath.Join(repository, "bin"))
	if err != nil {
		t.Fatal(err)
	}
	// Not the test's context, which has ended by the time of its cleanups.
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout+time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, c.argv[0], c.argv[1:]...)
	cmd.Dir, cmd.Env = cmp.Or(c.dir, repository), testenv.CleanEnv("PATH="+bin+":"+os.Getenv("PATH"),
		"KUBECONFIG="+cmp.Or(os.Getenv("TEST_KUBECONFIG"), os.DevNull))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.input), &stdout, &stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{c.argv, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// run returns the output of a command that must succeed.
func (c command) run(t *testing.T) string {
	t.Helper()
	r := c.try(t)
	if r.status != 0 {
		t.Fatal(r)
	}
	return strings.TrimSpace(r.stdout)
}

// decode reads the JSON that a successful command printed.
func decode[T any](r result) (value T, err error) {
	if r.status != 0 || json.Unmarshal([]byte(r.stdout), &value) != nil {
		err = fmt.Errorf("no JSON from %v", r)
	}
	return value, err
}

// eventually repeats check until it returns nil.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(3 * time.Second) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still, after %v: %v", waitTimeout, err)
		}
	}
}

func (c command) eventuallySucceeds(t *testing.T) {
	t.Helper()
	eventually(t, func() error {
		if r := c.try(t); r.status != 0 {
			return errors.New(r.String())
		}
		return nil
	})
}

// eventuallyPrints repeats a command until its output is want.
func (c command) eventuallyPrints(t *testing.T, want string) {
	t.Helper()
	eventually(t, func() error {
		if r := c.try(t); r.status != 0 || strings.TrimSpace(r.stdout) != want {
			return fmt.Errorf("want %q from %v", want, r)
		}
		return nil
	})
}
