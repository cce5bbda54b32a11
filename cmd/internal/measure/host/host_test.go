package host

import (
	"net"
	"net/url"
	"os"
	"slices"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestSplitCores(t *testing.T) {
	for _, c := range []struct {
		cores, procs int
		cpuLimit     float64
		generator    int
	}{{2, 1, 0.5, 0}, {4, 24, 2, 1}, {4, 1, 2.5, 0}, {16, 24, 4, 4}, {8, 6, 0, 2}, {8, 8, 0, 0}, {8, 0, 0, 0}} {
		if _, generator := splitCores(make([]int, c.cores), []testbed.Launch{{Limits: testbed.Limits{CPUs: 0.1}}, {Limits: testbed.Limits{CPUs: c.cpuLimit}, Procs: c.procs}}); len(generator) != c.generator {
			t.Errorf("%+v: the generator got %d", c, len(generator))
		}
	}
}

func TestGCTraceJoinsTheProgramsGODEBUG(t *testing.T) {
	for want, env := range map[string][]string{
		"GODEBUG=gctrace=1":     withGCTrace(nil, ""),
		"GODEBUG=b=2,gctrace=1": withGCTrace(nil, "b=2"),
		"GODEBUG=a=1,gctrace=1": withGCTrace([]string{"GODEBUG=a=1"}, "b=2"),
	} {
		if env[len(env)-1] != want {
			t.Errorf("%q does not end in %s", env, want)
		}
	}
}

func TestEndpoint(t *testing.T) {
	for _, c := range [][3]string{
		{"http://:80/a", "", "http://127.0.0.1:80/a"}, {"http://localhost:81/", "", "http://localhost:81/"},
		{"https://localhost/", "10.0.0.2", "https://10.0.0.2:443/"}, {"http://proxy:82/", "10.0.0.2", "http://proxy:82/"},
		{"http://[::1]:83/", "fd00::2", "http://[fd00::2]:83/"},
	} {
		if u, _ := url.Parse(c[0]); endpoint(u, c[1]).String() != c[2] {
			t.Errorf("%q: got %s", c, endpoint(u, c[1]))
		}
	}
}

func TestTheProgramItselfMustListen(t *testing.T) {
	testenv.Linux(t)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	other, err := process.Tool{Args: []string{"sleep", "60"}}.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer other.Stop()
	u := &url.URL{Scheme: "http", Host: l.Addr().String()}
	if with, without := checkListener(append(other.Tree(), os.Getpid()), u), checkListener(other.Tree(), u); with != nil || without == nil {
		t.Errorf("with the listener: %v; without: %v", with, without)
	}
}

func TestCloseUndoesThePinning(t *testing.T) {
	testenv.Linux(t)
	before := usableCores()
	if len(before) < 2 {
		testenv.Lack(t, "cpus", "needs 2 CPUs")
	}
	// Open would pin only on four.
	h := &host{ourCores: before}
	if err := pinSelf(before[:1]); err != nil || len(usableCores()) != 1 {
		t.Fatalf("%v, on %v", err, usableCores())
	}
	if err := h.Close(); err != nil || !slices.Equal(usableCores(), before) {
		t.Errorf("%v, on %v", err, usableCores())
	}
}
