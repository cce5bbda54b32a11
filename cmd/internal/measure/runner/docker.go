package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/tail"
)

const (
	dockerLabel   = "fitprocs.sweep"
	dockerTimeout = 2 * time.Minute
)

// docker runs programs in containers. It never pulls an image.
type docker struct {
	Container
	// built holds the image that was built around each local program. Close removes
	// them.
	built map[string]builtImage
	// ids holds the ID of each image, in case its tag is moved during the sweep.
	ids map[string]string
}

type builtImage struct{ tag, entrypoint, digest string }

func (*docker) Kind() string   { return Docker }
func (*docker) String() string { return "docker" }

// runDocker runs the docker command to its end. It cannot be cancelled, because the
// engine would carry on regardless, and create a container that nothing removes.
func runDocker(timeout time.Duration, stdin io.Reader, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "docker", args...)
	var stderr tail.Buffer
	var stdout strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	cmd.Env = slices.DeleteFunc(cmd.Environ(), setsProcs)
	ownGroup(cmd)
	err := startChild(cmd)
	if err == nil {
		err = cmd.Wait()
		forgetChild(cmd)
	}
	if err != nil {
		return "", stderr.Explain(fmt.Errorf("docker %s: %w", args[0], err))
	}
	return strings.TrimSpace(stdout.String()), nil
}

func setsProcs(entry string) bool { return strings.HasPrefix(entry, "GOMAXPROCS=") }

func openDocker(ctx context.Context, c Config) (Runner, error) {
	if _, err := exec.LookPath("docker"); err != nil {
		return nil, errors.New("docker is not installed")
	}
	if _, err := runDocker(cleanTimeout, nil, "version", "--format", "{{.Server.Version}}"); err != nil {
		return nil, fmt.Errorf("the Docker engine must be running, and you must be root or in the docker group: %w", err)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r := &docker{Container: c.Container, built: map[string]builtImage{}, ids: map[string]string{}}
	for _, image := range c.Images {
		id, err := runDocker(dockerTimeout, nil, "image", "inspect", "--format", "{{.Id}}", "--", image)
		if err != nil {
			return nil, fmt.Errorf("there is no local image %q, and a sweep never pulls images; run docker pull or docker build first", image)
		}
		r.ids[image] = id
	}
	for _, binary := range c.Binaries {
		if err := r.buildImageFor(binary); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

func (r *docker) buildImageFor(binary string) (err error) {
	if _, done := r.built[binary]; done {
		return nil
	}
	image := builtImage{tag: newName()}
	if image.digest, err = new(digests).Identify(Program{Args: []string{binary}}); err != nil {
		return err
	}
	if image.entrypoint, err = importImage(image.tag, binary); err == nil {
		r.built[binary] = image
	}
	return err
}

func (r *docker) Identify(p Program) (string, error) {
	if p.Image != "" {
		return r.ids[p.Image], nil
	}
	return r.built[p.Args[0]].digest, nil
}

func (r *docker) Close() error {
	var all error
	for _, image := range r.built {
		_, err := runDocker(dockerTimeout, nil, "rmi", "--force", image.tag)
		all = errors.Join(all, err)
	}
	return all
}

// createArgs returns the arguments of "docker create", and the env file to send to
// its standard input. Variables are kept out of the arguments, where ps would show
// them.
func (r *docker) createArgs(name string, p Program) (args []string, envFile string) {
	args = []string{"create", "--name", name, "--env-file", "/dev/stdin", "--label", dockerLabel, "--pull", "never", "--log-driver", "none", "--no-healthcheck"}
	if runtime.GOOS == "linux" || r.Network != "" {
		args = append(args, "--network", cmp.Or(r.Network, "host"))
	}
	if runtime.GOOS != "linux" && r.Port != "" {
		args = append(args, "--publish", "127.0.0.1:"+r.Port+":"+r.Port)
	}
	for _, volume := range r.Volumes {
		args = append(args, "--volume", volume)
	}
	if r.Entrypoint != "" {
		args = append(args, "--entrypoint", r.Entrypoint)
	}
	l := p.Limits
	if l.CPUs > 0 {
		args = append(args, "--cpu-quota", fmt.Sprint(l.quotaMicros()), "--cpu-period", fmt.Sprint(l.Period.Microseconds()))
	}
	if l.Memory > 0 {
		args = append(args, "--memory", fmt.Sprint(l.Memory), "--memory-swap", fmt.Sprint(l.Memory))
	}
	if len(l.Cores) > 0 {
		args = append(args, "--cpuset-cpus", CoreList(l.Cores))
	}
	env := p.Env
	if !slices.ContainsFunc(env, setsProcs) && !p.KeepProcs {
		env = append(slices.Clone(env), "GOMAXPROCS") // a bare name unsets the image's value
	}
	for _, entry := range env {
		if strings.ContainsAny(entry, "\r\n") || !strings.Contains(entry, "=") { // an env file cannot express these
			args = append(args, "--env", entry)
		} else {
			envFile += entry + "\n"
		}
	}
	if p.Image != "" {
		return slices.Concat(args, []string{"--", r.ids[p.Image]}, p.Args), envFile
	}
	image := r.built[p.Args[0]]
	return slices.Concat(args, []string{"--", image.tag, image.entrypoint}, p.Args[1:]), envFile
}

func (r *docker) Start(ctx context.Context, p Program) (*Process, error) {
	name := newName()
	remove := []string{"rm", "--force", "--volumes", name}
	shell, err := startLauncher(ctx, name, nil, "docker "+shellWords(remove), p)
	if err != nil {
		return nil, err
	}
	proc := &Process{done: make(chan struct{}), sample: func() Usage { return Usage{} }, members: func() []int { return nil }}
	create, envFile := r.createArgs(name, p)
	if _, err := runDocker(dockerTimeout, strings.NewReader(envFile), create...); err != nil {
		shell.close(shell.processTree)
		return nil, err
	}
	proc.stop = sync.OnceValue(func() error {
		if _, err := runDocker(dockerTimeout, nil, "kill", "--signal", "TERM", name); err == nil {
			select {
			case <-shell.exited:
			case <-time.After(p.stopTimeout()):
			}
		}
		_, err := runDocker(dockerTimeout, nil, remove...)
		shell.terminate(outputGrace)
		shell.close(shell.processTree)
		<-proc.done
		return err
	})
	go func() {
		<-shell.exited
		proc.exit = containerExit(name, shell.exitErr)
		close(proc.done)
	}()
	err = shell.execProgram([]string{"docker", "start", "--attach", name}, nil)
	if err == nil {
		err = watchContainer(ctx, name, p.Limits, proc)
	}
	if err != nil {
		return nil, errors.Join(err, proc.stop())
	}
	return proc, nil
}

// container is the part of `docker inspect` that matters here.
type container struct {
	ID    string
	State struct {
		Pid                   int
		OOMKilled             bool
		StartedAt, FinishedAt time.Time
	}
	HostConfig      struct{ CPUQuota, Memory int64 }
	NetworkSettings struct {
		Networks map[string]struct{ IPAddress string }
	}
}

func inspect(name string) (container, error) {
	var c container
	out, err := runDocker(dockerTimeout, nil, "container", "inspect", "--format", "{{json .}}", name)
	if err == nil {
		err = json.Unmarshal([]byte(out), &c)
	}
	return c, err
}

// containerExit uses the engine's start and finish times, which leave out the time
// to create the container.
func containerExit(name string, exitErr error) Exit {
	c, err := inspect(name)
	if c.State.OOMKilled && exitErr != nil {
		exitErr = fmt.Errorf("%w, killed for going over the memory limit", exitErr)
	}
	if exitErr == nil {
		exitErr = err
	}
	return Exit{Err: exitErr, Elapsed: max(0, c.State.FinishedAt.Sub(c.State.StartedAt))}
}

// watchContainer waits for the container to start, confirms its limits, and finds its
// counters, which can be read only where the engine shares our kernel.
func watchContainer(ctx context.Context, name string, l Limits, proc *Process) error {
	c, err := awaitStart(ctx, name, proc.done)
	if err != nil {
		return err
	}
	// The engine ignores a limit that its kernel does not support.
	if c.HostConfig.CPUQuota != l.quotaMicros() || c.HostConfig.Memory != l.Memory {
		return fmt.Errorf("%w: the Docker engine ignored them; `docker info` shows which limits its kernel does not support", ErrCannotLimit)
	}
	proc.started = c.State.StartedAt
	if runtime.GOOS == "linux" { // elsewhere its network is in a virtual machine
		for _, network := range c.NetworkSettings.Networks {
			proc.address = network.IPAddress
		}
	}
	reader, err := newCgroupReader(c.State.Pid, c.ID)
	if err != nil {
		return nil
	}
	// The cgroup of a short program may be removed while it is being read.
	if err := reader.checkLimits(l); err != nil && len(reader.members()) > 0 {
		return fmt.Errorf("%w: %w", ErrCannotLimit, err)
	}
	proc.members = reader.members
	proc.sample = func() Usage {
		return reader.addCounters(processUsage(reader.members()))
	}
	return nil
}

func awaitStart(ctx context.Context, name string, done <-chan struct{}) (container, error) {
	for ended := false; ; {
		c, err := inspect(name)
		if err != nil || ended || !c.State.StartedAt.IsZero() {
			return c, err
		}
		select {
		case <-ctx.Done():
			return c, context.Cause(ctx)
		case <-done:
			ended = true
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func clearStaleDocker(ctx context.Context) []string {
	var cleared []string
	for _, kind := range []struct{ noun, field string }{{"container", "Names"}, {"image", "Repository"}} {
		names, err := runDocker(3*time.Second, nil, kind.noun, "ls", "--all", "--filter", "label="+dockerLabel, "--format", "{{."+kind.field+"}}")
		if err != nil || ctx.Err() != nil {
			break
		}
		for name := range strings.FieldsSeq(names) {
			if !isStale(name) {
				continue
			}
			if _, err := runDocker(dockerTimeout, nil, kind.noun, "rm", "--force", name); err == nil {
				cleared = append(cleared, kind.noun+" "+name)
			}
		}
	}
	return cleared
}
