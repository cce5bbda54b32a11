//go:build linux

package differential

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
	"github.com/fitprocs/fitprocs/e2e/differential/verdict"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func runInDocker(t *testing.T, b batch) []verdict.Outcome {
	t.Helper()
	subjects := buildSubjects(t, b.Rules.Imports)
	// A signal must end the test in order, or the image would stay.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	t.Cleanup(stop)
	image := testenv.Image(t, subjects...)
	return b.run(ctx, t, func(ctx context.Context, spec program.Spec, build string) (verdict.Run, error) {
		name := fmt.Sprintf("fitprocs-test-%d-%08x", os.Getpid(), rand.Uint32())
		run, err := execute(ctx, spec, "docker", "run", "--rm", "--name", name, "--network=none", "--log-driver=none",
			fmt.Sprint("--cpus=", spec.CPUs), fmt.Sprint("--ulimit=nofile=", spec.NoFile),
			fmt.Sprintf("--memory=%dm", spec.LimitMiB), fmt.Sprintf("--memory-swap=%dm", spec.LimitMiB),
			"--shm-size=1g", "--volume=/data", "--cgroupns=private", image, "/"+build)
		if err != nil || run.Death != "" {
			// One that hung is still there. For the others this fails, as --rm has done it.
			_ = exec.Command("docker", "rm", "--force", "--volumes", name).Run()
		}
		return run, err
	})
}
