package fitprocs

import (
	"github.com/fitprocs/fitprocs/internal/guard"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Target says which process [Plan] looks at. The zero value is the calling process.
type Target struct {
	// PID is the ID of another process, or 0 for the calling one.
	PID int
	// Root is a directory that holds a copy of a machine's proc/ and sys/ files, to be
	// read in place of this machine's.
	Root string
	// Getenv looks up the target's environment variables. It defaults to those that the
	// process PID started with or, without a PID, to os.Getenv.
	Getenv func(name string) string
}

// Plan returns the values that fitprocs would give a Go program that started with the
// target's limits and environment. It changes nothing, and gives the values whatever
// FITPROCS_MODE says. If fitprocs would leave GOMAXPROCS to the Go runtime, Procs.Value
// is the number of usable CPUs.
//
// As with [Start], an error reports bad settings. The Status is still valid, and was
// worked out without those settings.
func Plan(target Target) (status Status, err error) {
	bug := guard.Run(func() {
		plan := target.plan()
		f := facts{plan: plan, values: plan.AtLaunch()}
		status, err = f.describe(), settingErrors(plan.Problems.Errors)
	})
	if bug != nil {
		return Status{}, bug
	}
	return status, err
}

func (target Target) plan() *policy.Plan {
	env := settings.OwnEnv()
	var reader *limits.Reader
	var usableErr, envErr error
	if target.PID == 0 && target.Root == "" {
		reader = limits.Self()
	} else {
		other := cgroup.NewHost(target.Root).Process(target.PID)
		var usable int
		usable, usableErr = other.AllowedCPUs()
		reader = limits.NewReader(other, func() int { return usable }, nil)
	}
	if target.Getenv != nil {
		env = settings.Env{Get: target.Getenv}
	} else if target.PID != 0 {
		var entries []string
		entries, envErr = reader.Process.Environ()
		env = settings.EnvOf(entries)
	}

	s, problems := settings.Resolve(settings.Defaults(), settings.Code{}, env)
	if usableErr != nil {
		problems.Warnf("cannot read the usable CPUs: %v", usableErr)
	}
	if envErr != nil {
		problems.Warnf("cannot read the process's environment, so it is taken to be empty: %v", envErr)
	}
	return policy.Decide(policy.Inputs{Settings: s, Problems: problems, Reading: reader.Read(&s, &limits.Platform{})})
}
