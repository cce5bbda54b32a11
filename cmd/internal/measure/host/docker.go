package host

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

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

const (
	dockerLabel   = "fitprocs.sweep"
	dockerTimeout = 2 * time.Minute
)

// docker runs programs in containers. It never pulls an image.
type docker struct {
	host *host
	// built holds the image that was built around each local program. Close removes
	// them.
	built map[string]builtImage
	// found holds each image as it was at the start, in case its tag is moved during the sweep.
	found map[string]foundImage
}

type foundImage struct {
	ID     string
	Config struct{ Env []string }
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
	var stderr process.Tail
	var stdout strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	cmd.Env = slices.DeleteFunc(cmd.Environ(), setsProcs)
	if err := process.RunCommand(cmd); err != nil {
		return "", stderr.Explain(fmt.Errorf("docker %s: %w", args[0], err))
	}
	return strings.TrimSpace(stdout.String()), nil
}

func setsProcs(entry string) bool { return strings.HasPrefix(entry, "GOMAXPROCS=") }

func openDocker(ctx context.Context, h *host) (runner, error) {
	if _, err := exec.LookPath("docker"); err != nil {
		return nil, errors.New("docker is not installed")
	}
	if _, err := runDocker(process.CleanTimeout, nil, "version", "--format", "{{.Server.Version}}"); err != nil {
		return nil, fmt.Errorf("the Docker engine must be running, and you must be root or in the docker group: %w", err)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r := &docker{host: h, built: map[string]builtImage{}, found: map[string]foundImage{}}
	for _, l := range h.launches {
		var err error
		if l.Image != "" {
			err = r.findImage(l.Image)
		} else {
			err = r.buildImageFor(l.Args[0])
		}
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

func (r *docker) findImage(image string) error {
	if _, done := r.found[image]; done {
		return nil
	}
	out, err := runDocker(dockerTimeout, nil, "image", "inspect", "--format", "{{json .}}", "--", image)
	if err != nil {
		return fmt.Errorf("there is no local image %q, and a sweep never pulls images; run docker pull or docker build first", image)
	}
	var found foundImage
	err = json.Unmarshal([]byte(out), &found)
	r.found[image] = found
	return err
}

func (r *docker) GODEBUG(l testbed.Launch) string {
	return lastGODEBUG(r.found[l.Image].Config.Env, "")
}

func (*docker) CheckMemoryLimit(context.Context) error {
	can, err := runDocker(dockerTimeout, nil, "info", "--format", "{{.MemoryLimit}}")
	if err == nil && can != "true" {
		err = errors.New("the Docker engine's kernel does not support it")
	}
	return err
}

func (r *docker) buildImageFor(binary string) (err error) {
	if _, done := r.built[binary]; done {
		return nil
	}
	image := builtImage{tag: process.NewName()}
	if image.digest, err = digestOf([]string{binary}); err != nil {
		return err
	}
	if image.entrypoint, err = importImage(image.tag, binary); err == nil {
		r.built[binary] = image
	}
	return err
}

func (r *docker) Identify(l testbed.Launch) (string, error) {
	if l.Image != "" {
		return r.found[l.Image].ID, nil
	}
	return r.built[l.Args[0]].digest, nil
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
func (r *docker) createArgs(name string, l testbed.Launch) (args []string, envFile string) {
	spec := &r.host.spec
	args = []string{"create", "--name", name, "--env-file", "/dev/stdin", "--label", dockerLabel, "--pull", "never", "--log-driver", "none", "--no-healthcheck"}
	if runtime.GOOS == "linux" || spec.Network != "" {
		args = append(args, "--network", cmp.Or(spec.Network, "host"))
	}
	// Elsewhere, a container cannot share the host's network.
	if u := cmp.Or(r.host.url, r.host.readyURL); runtime.GOOS != "linux" && u != nil && u.Port() != "" {
		args = append(args, "--publish", "127.0.0.1:"+u.Port()+":"+u.Port())
	}
	for _, volume := range spec.Volumes {
		args = append(args, "--volume", volume)
	}
	if spec.Entrypoint != "" {
		args = append(args, "--entrypoint", spec.Entrypoint)
	}
	if l.CPUs > 0 {
		args = append(args, "--cpu-quota", fmt.Sprint(quotaMicros(l.Limits)), "--cpu-period", fmt.Sprint(l.Period.Microseconds()))
	}
	if l.Memory > 0 {
		args = append(args, "--memory", fmt.Sprint(l.Memory), "--memory-swap", fmt.Sprint(l.Memory))
	}
	if len(r.host.cores) > 0 {
		args = append(args, "--cpuset-cpus", coreList(r.host.cores))
	}
	env := l.Env
	if !slices.ContainsFunc(env, setsProcs) && !l.KeepProcs {
		env = append(slices.Clone(env), "GOMAXPROCS") // a bare name unsets the image's value
	}
	for _, entry := range env {
		if strings.ContainsAny(entry, "\r\n") || !strings.Contains(entry, "=") { // an env file cannot express these
			args = append(args, "--env", entry)
		} else {
			envFile += entry + "\n"
		}
	}
	if l.Image != "" {
		return slices.Concat(args, []string{"--", r.found[l.Image].ID}, l.Args), envFile
	}
	image := r.built[l.Args[0]]
	return slices.Concat(args, []string{"--", image.tag, image.entrypoint}, l.Args[1:]), envFile
}

func (r *docker) Start(ctx context.Context, i *instance) error {
	name := process.NewName()
	remove := []string{"rm", "--force", "--volumes", name}
	shell, err := process.NewLauncher(ctx, process.Options{
		Name: name, CleanUp: append([]string{"docker"}, remove...), Stdout: i.stdout, Stderr: i.stderr,
	})
	if err != nil {
		return err
	}
	i.sample, i.PIDs = func() testbed.Counters { return testbed.Counters{} }, func() []int { return nil }
	create, envFile := r.createArgs(name, i.launch)
	if _, err := runDocker(dockerTimeout, strings.NewReader(envFile), create...); err != nil {
		shell.Close(shell.Tree)
		return err
	}
	i.stop = sync.OnceValue(func() error {
		if _, err := runDocker(dockerTimeout, nil, "kill", "--signal", "TERM", name); err == nil {
			select {
			case <-shell.Exited():
			case <-time.After(i.launch.StopTimeout):
			}
		}
		_, err := runDocker(dockerTimeout, nil, remove...)
		shell.Stop()
		<-i.done
		return err
	})
	go func() {
		_, err := shell.Wait()
		i.exit = containerExit(name, err)
		close(i.done)
	}()
	err = shell.Exec([]string{"docker", "start", "--attach", name}, nil)
	if err == nil {
		err = watchContainer(ctx, name, i)
	}
	if err != nil {
		return errors.Join(err, i.stop())
	}
	return nil
}

func clearStaleDocker(ctx context.Context) []string {
	var cleared []string
	for _, kind := range []struct{ noun, field string }{{"container", "Names"}, {"image", "Repository"}} {
		names, err := runDocker(3*time.Second, nil, kind.noun, "ls", "--all", "--filter", "label="+dockerLabel, "--format", "{{."+kind.field+"}}")
		if err != nil || ctx.Err() != nil {
			break
		}
		for name := range strings.FieldsSeq(names) {
			if !process.IsStale(name) {
				continue
			}
			if _, err := runDocker(dockerTimeout, nil, kind.noun, "rm", "--force", name); err == nil {
				cleared = append(cleared, kind.noun+" "+name)
			}
		}
	}
	return cleared
}
