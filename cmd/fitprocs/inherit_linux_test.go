package main

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// These tests check the section "What the program inherits" in docs/tasks/exec.md.

// runWithLauncher runs a shell script in which $RUN is the launcher, and returns its output.
func runWithLauncher(t *testing.T, launcher, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Env = testenv.CleanEnv("RUN="+launcher, "FITPROCS_CPU_LIMIT=10m")
	out, err := cmd.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("%s with RUN=%s: %v, and printed %q", script, launcher, err, out)
	}
	return string(out)
}

const fitprocsExec = "fitprocs exec --"

func TestExecPassesOnWhatEnvDoes(t *testing.T) {
	for name, script := range map[string]string{
		"arguments":        `$RUN cat /proc/self/cmdline; $RUN /bin/../bin/cat /proc/self/cmdline; $RUN printf '[%s]' '' -- -h "$(printf '\377')"`,
		"descriptors":      `$RUN ls /proc/self/fd 3</dev/null 7>/dev/null`,
		"descriptor flags": `$RUN grep -h flags /proc/self/fdinfo/0 /proc/self/fdinfo/1 /proc/self/fdinfo/2 2>&1 | grep ^flags`,
		"unread input":     `echo text | $RUN cat`,
		"resource limits":  `ulimit -Sn 123; ulimit -Ss 4096; $RUN cat /proc/self/limits`,
		"directory, umask": `cd /usr; umask 027; $RUN sh -c 'pwd -P; umask'`,
		"priority":         `nice -n 3 $RUN nice`,
		"affinity":         `taskset -c "$(awk '/^Cpus_allowed_list/ {print $2+0}' /proc/self/status)" $RUN grep Cpus_allowed /proc/self/status`,
		"no PATH":          `set -- $RUN; launcher=$(command -v $1); shift; env -u PATH "$launcher" "$@" echo found`,
		// Go moves between threads only now and then.
		"parent-death signal": `for i in $(seq 20); do setpriv --pdeathsig TERM $RUN setpriv --dump | grep 'death signal: TERM'; done`,
	} {
		t.Run(name, func(t *testing.T) {
			if strings.Contains(script, "setpriv") {
				testenv.Tool(t, "setpriv")
			}
			if got, want := runWithLauncher(t, fitprocsExec, script), runWithLauncher(t, "env", script); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestExecKeepsTheEnvironmentAsGiven(t *testing.T) {
	const settings = "FITPROCS_CPU_LIMIT=10m|FITPROCS_MEMORY_RATIO=off|"
	for given, want := range map[string]string{
		"Z=1|A=|Z=2|no value||=x|B=\xff\n=": "Z=1|A=|Z=2|no value||=x|B=\xff\n=|GOMAXPROCS=1|FITPROCS_EXEC=GOMAXPROCS=1",
		// A shell would take the last value, so none may follow ours.
		"GOMAXPROCS=0|A=1|GOMAXPROCS=9":                                 "GOMAXPROCS=1|A=1|FITPROCS_EXEC=GOMAXPROCS=1",
		"GOMEMLIMIT=1GiB|FITPROCS_EXEC=GOMEMLIMIT=1GiB|GOMEMLIMIT=2GiB": "FITPROCS_EXEC=GOMAXPROCS=1|GOMAXPROCS=1",
	} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		// os/exec would drop the repeated names.
		process, err := os.StartProcess(testenv.Tool(t, "fitprocs"), []string{"fitprocs", "exec", testenv.Tool(t, "cat"), "/proc/self/environ"},
			&os.ProcAttr{Env: strings.Split(settings+given, "|"), Files: []*os.File{nil, w}})
		if err != nil {
			t.Fatal(err)
		}
		w.Close()
		out, err := io.ReadAll(r)
		r.Close()
		if state, waitErr := process.Wait(); err != nil || waitErr != nil || !state.Success() {
			t.Fatal(err, waitErr, state)
		}
		if got := strings.ReplaceAll(string(out), "\x00", "|"); got != settings+want+"|" {
			t.Errorf("given %q:\n got %q\nwant %q", given, got, settings+want+"|")
		}
	}
}

// signalSet returns a field of the program's /proc/self/status.
func signalSet(t *testing.T, launcher, prefix, field string) uint64 {
	t.Helper()
	line := runWithLauncher(t, launcher, prefix+" $RUN sed -n s/^"+field+"://p /proc/self/status")
	set, err := strconv.ParseUint(strings.TrimSpace(line), 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func setOf(signals ...syscall.Signal) (set uint64) {
	for _, signal := range signals {
		set |= 1 << (signal - 1)
	}
	return set
}

func TestExecAndSignals(t *testing.T) {
	if err := exec.Command("env", "--ignore-signal", "true").Run(); err != nil {
		testenv.Lack(t, "coreutils", "env has no --ignore-signal: %v", err)
	}
	libc := setOf(32, 33, 34)                                                                                                 // the C library's own, which env may not be able to touch
	faults := setOf(syscall.SIGILL, syscall.SIGTRAP, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGSYS) | 1<<15 // and SIGSTKFLT
	for _, c := range []struct {
		option, field string
		kept          uint64
	}{
		{"--ignore-signal", "SigIgn", setOf(syscall.SIGHUP, syscall.SIGINT, syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)},
		{"--block-signal", "SigBlk", ^(faults | setOf(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGABRT, syscall.SIGCHLD, syscall.SIGURG, syscall.SIGPROF))},
	} {
		all := signalSet(t, "env", "env "+c.option, c.field) &^ libc
		if got := signalSet(t, fitprocsExec, "env "+c.option, c.field) &^ libc; got != all&c.kept {
			t.Errorf("%s is %#x, want %#x", c.field, got, all&c.kept)
		}
		if got := signalSet(t, fitprocsExec+" env "+c.option, "", c.field) &^ libc; got != all {
			t.Errorf("with env after exec, %s is %#x, want %#x", c.field, got, all)
		}
		if got, want := signalSet(t, fitprocsExec, "", c.field), signalSet(t, "env", "", c.field); got&^want != 0 {
			t.Errorf("%s is %#x, where env leaves %#x", c.field, got, want)
		}
	}
}

func TestExecDiffersFromEnvAsDocumented(t *testing.T) {
	script := t.TempDir() + "/script"
	if err := os.WriteFile(script, []byte("echo ran\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string][]string{
		`$RUN readlink /proc/self/fd/0 <&-`:                                                  {"/dev/null"},
		`$RUN sh -c 'exec readlink /proc/self/fd/0 <&-' || echo closed`:                      {"closed"},
		`$RUN ` + script + `; echo $?; $RUN sh ` + script:                                    {"126", "ran"},
		`trap '' PIPE; eval "$(fitprocs env)"; exec sh -c 'kill -PIPE $$; echo $GOMAXPROCS'`: {"1"},
	} {
		if got := strings.Fields(runWithLauncher(t, fitprocsExec, command)); !slices.Equal(got, want) {
			t.Errorf("%s printed %q, want %q", command, got, want)
		}
	}
}
