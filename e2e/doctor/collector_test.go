package doctor_test

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os/exec"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

type collector struct {
	CPUShare        float64 `json:"cpu_share"`
	LiveBytes       float64 `json:"live_bytes"`
	CyclesPerSecond float64 `json:"cycles_per_second"`
}

type ownFigures struct {
	at                       time.Time
	cycles, live, gcCPU, cpu float64
}

// startChurn returns its PID, and a function that asks for its own figures.
func startChurn(t *testing.T, program string, liveMiB int, env ...string) (int, func() ownFigures) {
	t.Helper()
	needPtrace(t)
	cmd := exec.Command(program, fmt.Sprint("-live=", liveMiB))
	cmd.Env = testenv.CleanEnv(env...)
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if errIn != nil || errOut != nil {
		t.Fatal(errIn, errOut)
	}
	pid, lines := launch(t, cmd), bufio.NewReader(out)
	if _, err := lines.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return pid, func() (f ownFigures) {
		_, _ = io.WriteString(in, "\n")
		if _, err := fmt.Fscanln(lines, &f.cycles, &f.live, &f.gcCPU, &f.cpu); err != nil {
			t.Fatal(err)
		}
		f.at = time.Now()
		return f
	}
}

func TestTheCollectorsFiguresAreTheProgramsOwn(t *testing.T) {
	for _, toolchain := range []string{"local", "go1.27.3"} {
		t.Run(toolchain, func(t *testing.T) {
			program := testenv.Build(t, "./testdata/churn", append(withToolchain(t, toolchain), "-ldflags=-s -w")...)
			pid, ask := startChurn(t, program, 12)
			cmd := doctorCommand(t, "--json --sample 4s", pid)
			before := ask()
			r := rows(t, cmd)[0]
			after := ask()
			if r.Collector == nil {
				t.Fatalf("got %+v", r)
			}
			got := *r.Collector
			seconds := after.at.Sub(before.at).Seconds()
			want := collector{(after.gcCPU - before.gcCPU) / (after.cpu - before.cpu + r.Sample.Waiting*seconds), after.live, (after.cycles - before.cycles) / seconds}
			want.CPUShare = min(want.CPUShare, 1)
			t.Logf("doctor read %+v, and the program says %+v, with %.2f s of waiting a second", got, want, r.Sample.Waiting)
			// The two cover slightly different times. The live heap includes whatever was
			// allocated during one collection, which a busy machine can make much.
			isNear := func(a, b float64) bool { return math.Abs(a/b-1) <= 0.25 }
			if !isNear(got.CPUShare, want.CPUShare) || !isNear(got.CyclesPerSecond, want.CyclesPerSecond) || got.LiveBytes < 12<<20 || got.LiveBytes > 3*want.LiveBytes {
				t.Error("they differ by too much")
			}
			r.want(t)
		})
	}
}

func TestThrashingIsFound(t *testing.T) {
	pid, _ := startChurn(t, testenv.Build(t, "./testdata/churn", "-ldflags=-s -w"), 60, "GOMEMLIMIT=64MiB")
	if r := inspectWithSample(t, pid); r.finding("gc-thrashing").Severity != "warning" {
		t.Errorf("got %+v, %+v", r, r.Collector)
	}
}
