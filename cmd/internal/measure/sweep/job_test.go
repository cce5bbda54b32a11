package sweep

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed/fake"
)

func newJob(t *testing.T) Job {
	return Job{Spec: sweepOf(1, 2), Out: filepath.Join(t.TempDir(), "out"), Command: func(int64) []string { return []string{"fitprocs"} }}
}

func runJob(ctx context.Context, j Job, bed *fake.Testbed) error {
	open := func(context.Context, Spec, io.Writer) (testbed.Testbed, error) { return bed, nil }
	_, err := j.Run(ctx, open, io.Discard, io.Discard)
	return err
}

func wantRuns(t *testing.T, dir string, n int) {
	t.Helper()
	if r, err := results.Load(dir); err != nil || len(r.Runs) != n {
		t.Fatalf("want %d saved runs: %+v, %v", n, r, err)
	}
}

func TestAnInterruptedJobResumes(t *testing.T) {
	j, first := newJob(t), simulated()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	model := first.Model
	first.Model = func(l testbed.Launch, spec results.LoadSpec) fake.Figures {
		if len(first.Launches) == 6 {
			interrupt()
		}
		return model(l, spec)
	}
	if err := runJob(ctx, j, first); err == nil || !strings.Contains(err.Error(), "--resume") {
		t.Fatalf("got %v", err)
	}
	wantRuns(t, j.Out, 5)

	if err := runJob(t.Context(), j, simulated()); err == nil || !strings.Contains(err.Error(), "already holds") {
		t.Fatalf("without Resume: %v", err)
	}
	j.Resume = true
	second := simulated()
	if err := runJob(t.Context(), j, second); err != nil || len(second.Launches) != 7 {
		t.Fatalf("%d more runs, %v", len(second.Launches), err)
	}
	wantRuns(t, j.Out, 12)
}

func TestAJobLeavesAUsersFileAlone(t *testing.T) {
	for _, name := range []string{"RESULTS.md", results.FileName} {
		j := newJob(t)
		j.Out = t.TempDir()
		path := filepath.Join(j.Out, name)
		if err := os.WriteFile(path, []byte("my notes"), 0o644); err != nil {
			t.Fatal(err)
		}
		err := runJob(t.Context(), j, simulated())
		if text, _ := os.ReadFile(path); err == nil || string(text) != "my notes" {
			t.Errorf("%s holds %q after %v", name, text, err)
		}
	}
}
