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

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/tail"
)

const (
	dockerLabel   = "fitprocs.sweep"
	dockerTimeout = 2 * time.Minute
)

// docker runs programs in containers. It never pulls an image.
type docker struct {
	Container
	// made holds the image that we made around each local program, and must remove.
	made map[string]madeImage
	// ids holds the ID of each image, so that a tag that moves changes nothing.
	ids map[string]string
}

type madeImage struct{ tag, entrypoint, digest string }

func (*docker) Kind() string   { return Docker }
func (*docker) String() string { return "docker" }

// dockerDo runs the docker command to its end. It takes no cancellation: the
// engine would go on, and make what nobody removes.
func dockerDo(timeout time.Duration, stdin io.Reader, args ...string) (string, error) {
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
	if _, err := dockerDo(cleanTimeout, nil, "version", "--format", "{{.Server.Version}}"); err != nil {
		return nil, fmt.Errorf("the engine must be running, and you must be root or in the docker group: %w", err)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r := &docker{Container: c.Container, made: map[string]madeImage{}, ids: map[string]string{}}
	for _, image := range c.Images {
		id, err := dockerDo(dockerTimeout, nil, "image", "inspect", "--format", "{{.Id}}", "--", image)
		if err != nil {
			return nil, fmt.Errorf("there is no image %q here, and a sweep pulls nothing; docker pull or build it first", image)
		}
		r.ids[image] = id
	}
	for _, binary := range c.Binaries {
		if err := r.wrap(binary); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

func (r *docker) wrap(binary string) (err error) {
	if _, done := r.made[binary]; done {
		return nil
	}
	image := madeImage{tag: newName()}
	if image.digest, err = new(digests).Identify(Program{Args: []string{binary}}); err != nil {
		return err
	}
	if image.entrypoint, err = importImage(image.tag, binary); err == nil {
		r.made[binary] = image
	}
	return err
}

func (r *docker) Identify(p Program) (string, error) {
	if p.Image != "" {
		return r.ids[p.Image], nil
	}
	return r.made[p.Args[0]].digest, nil
}

func (r *docker) Close() error {
	var all error
	for _, image := range r.made {
		_, err := dockerDo(dockerTimeout, nil, "rmi", "--force", image.tag)
		all = errors.Join(all, err)
	}
	return all
}

// createArgs also returns the command's input: the variables, which ps would show
// among its arguments.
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
		if strings.ContainsAny(entry, "\r\n") || !strings.Contains(entry, "=") { // a file cannot say these
			args = append(args, "--env", entry)
		} else {
			envFile += entry + "\n"
		}
	}
	if p.Image != "" {
		return slices.Concat(args, []string{"--", r.ids[p.Image]}, p.Args), envFile
	}
	image := r.made[p.Args[0]]
	return slices.Concat(args, []string{"--", image.tag, image.entrypoint}, p.Args[1:]), envFile
}

func (r *docker) Start(ctx context.Context, p Program) (*Process, error) {
	name := newName()
	remove := []string{"rm", "--force", "--volumes", name}
	g, err := openGate(ctx, name, nil, "docker "+shellWords(remove), p)
	if err != nil {
		return nil, err
	}
	proc := &Process{done: make(chan struct{}), sample: func() Usage { return Usage{} }, members: func() []int { return nil }}
	create, envFile := r.createArgs(name, p)
	if _, err := dockerDo(dockerTimeout, strings.NewReader(envFile), create...); err != nil {
		g.close(g.family)
		return nil, err
	}
	proc.stop = sync.OnceValue(func() error {
		if _, err := dockerDo(dockerTimeout, nil, "kill", "--signal", "TERM", name); err == nil {
			select {
			case <-g.exited:
			case <-time.After(p.stopTimeout()):
			}
		}
		_, err := dockerDo(dockerTimeout, nil, remove...)
		g.terminate(outputGrace)
		g.close(g.family)
		<-proc.done
		return err
	})
	go func() {
		<-g.exited
		proc.exit = containerExit(name, g.exitErr)
		close(proc.done)
	}()
	err = g.release([]string{"docker", "start", "--attach", name}, nil)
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
	out, err := dockerDo(dockerTimeout, nil, "container", "inspect", "--format", "{{json .}}", name)
	if err == nil {
		err = json.Unmarshal([]byte(out), &c)
	}
	return c, err
}

// containerExit takes the engine's times, which leave out the making of the
// container.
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
	// The engine drops a limit that its kernel lacks.
	if c.HostConfig.CPUQuota != l.quotaMicros() || c.HostConfig.Memory != l.Memory {
		return fmt.Errorf("%w: the Docker engine dropped them; `docker info` says what its kernel lacks", ErrNoQuota)
	}
	proc.started = c.State.StartedAt
	if runtime.GOOS == "linux" { // elsewhere its network is in a virtual machine
		for _, network := range c.NetworkSettings.Networks {
			proc.address = network.IPAddress
		}
	}
	gauge, err := newGauge(c.State.Pid, c.ID)
	if err != nil {
		return nil
	}
	// The cgroup of a short program may go while it is being read.
	if err := gauge.confirm(l); err != nil && len(gauge.members()) > 0 {
		return fmt.Errorf("%w: %w", ErrNoQuota, err)
	}
	proc.members = gauge.members
	proc.sample = func() Usage {
		return gauge.count(processUsage(gauge.members()))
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
		names, err := dockerDo(3*time.Second, nil, kind.noun, "ls", "--all", "--filter", "label="+dockerLabel, "--format", "{{."+kind.field+"}}")
		if err != nil || ctx.Err() != nil {
			break
		}
		for name := range strings.FieldsSeq(names) {
			if !isStale(name) {
				continue
			}
			if _, err := dockerDo(dockerTimeout, nil, kind.noun, "rm", "--force", name); err == nil {
				cleared = append(cleared, kind.noun+" "+name)
			}
		}
	}
	return cleared
}
