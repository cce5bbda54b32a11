//go:build linux

// Package cluster runs a real Kubernetes cluster, built from Go modules and
// Debian packages, with no registry. The control plane and two nodes are Docker
// containers, and a third node is a QEMU guest with cgroup v2. There is no
// kube-proxy or DNS, so reach pods by their addresses or by port-forward.
//
// A machine has one such cluster at a time.
package cluster

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// files are the scripts and configuration that the cluster's machines read.
//
//go:embed files
var files embed.FS

// startTimeout is far more than the guest needs on a busy machine.
const startTimeout = 10 * time.Minute

// Cluster is a running cluster.
type Cluster struct {
	// Dir holds its credentials, its programs and the guest's disk and logs.
	Dir string
}

// Start builds what is not yet cached, removes any earlier cluster, and starts
// a new one. It leaves nothing behind if it fails.
func Start(ctx context.Context) (_ *Cluster, err error) {
	if err := prepareHost(ctx); err != nil {
		return nil, err
	}
	bin, err := buildPrograms(ctx)
	if err != nil {
		return nil, err
	}
	machine, err := buildMachine(ctx)
	if err != nil {
		return nil, err
	}
	if err := Remove(ctx); err != nil {
		return nil, err
	}
	dir, err := cachePath("state")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir}
	defer func() {
		if err != nil {
			if ctx.Err() == nil {
				c.printLogs(ctx)
			}
			err = errors.Join(err, Remove(ctx))
		}
	}()
	log.Print("starting the cluster")
	if err := c.writeState(bin); err != nil {
		return nil, err
	}
	if err := c.startContainers(ctx, machine); err != nil {
		return nil, err
	}
	if err := c.startGuest(ctx, machine); err != nil {
		return nil, err
	}
	if err := c.awaitReady(ctx); err != nil {
		return nil, err
	}
	if err := c.loadBusybox(ctx, machine); err != nil {
		return nil, err
	}
	return c, nil
}

// Find returns the cluster that an earlier Start left, if it still works.
func Find(ctx context.Context) (*Cluster, error) {
	dir, err := cachePath("state")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir}
	if err := errors.Join(c.checkRunning(ctx), c.checkReady(ctx)); err != nil {
		return nil, err
	}
	return c, nil
}

// Remove removes the cluster, or what a killed run left of one, and keeps what
// was built. It finishes even if ctx is cancelled.
func Remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	dir, err := cachePath("state")
	if err != nil {
		return err
	}
	c := &Cluster{Dir: dir}
	// The directory names the guest's process, so it stays until that has gone.
	if err := errors.Join(c.removeGuest(ctx), removeContainers(ctx)); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// Bin is the directory that holds kubectl and helm.
func (c *Cluster) Bin() string { return c.path("bin") }

// Kubeconfig is the file that makes its user the cluster's admin.
func (c *Cluster) Kubeconfig() string { return c.path("state", "kubeconfig") }

// Env returns the variables that point kubectl and helm at the cluster, and
// keep them out of the user's own files.
func (c *Cluster) Env() []string {
	return []string{
		"PATH=" + c.Bin() + ":" + os.Getenv("PATH"),
		"KUBECONFIG=" + c.Kubeconfig(),
		"KUBECACHEDIR=" + c.path("kubectl"),
		"KUBERC=off",
		"HELM_CACHE_HOME=" + c.path("helm"),
		"HELM_CONFIG_HOME=" + c.path("helm"),
		"HELM_DATA_HOME=" + c.path("helm"),
		"NO_PROXY=" + strings.TrimSuffix(subnet+","+os.Getenv("NO_PROXY"), ","),
	}
}

func (c *Cluster) path(names ...string) string {
	return filepath.Join(c.Dir, filepath.Join(names...))
}

// writeState writes bin and state, which every machine finds under /cluster.
func (c *Cluster) writeState(bin string) error {
	state, err := credentials(controlAddress, time.Now())
	if err != nil {
		return err
	}
	state["routes"], state["token"] = []byte(routes()), []byte(rand.Text())
	scripts, err := fs.ReadDir(files, "files")
	if err != nil {
		return err
	}
	for _, script := range scripts {
		if state[script.Name()], err = files.ReadFile("files/" + script.Name()); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(c.path("state"), 0o700); err != nil {
		return err
	}
	for name, data := range state {
		if err := os.WriteFile(c.path("state", name), data, 0o700); err != nil {
			return err
		}
	}
	return os.Symlink(bin, c.Bin())
}

// awaitReady returns when the cluster can run pods, or a part of it has stopped.
func (c *Cluster) awaitReady(ctx context.Context) error {
	for deadline := time.Now().Add(startTimeout); ; {
		if err := c.checkRunning(ctx); err != nil {
			return err
		}
		err := c.checkReady(ctx)
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the cluster was not ready after %v: %w", startTimeout, err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(2 * time.Second):
		}
	}
}

func (c *Cluster) checkRunning(ctx context.Context) error {
	if c.guestPID() == 0 {
		return fmt.Errorf("the guest %s is not running", V2Node.Name)
	}
	return checkContainers(ctx)
}

func (c *Cluster) checkReady(ctx context.Context) error {
	wait := []string{"wait", "--for=condition=Ready", "--timeout=0"}
	for _, node := range Nodes {
		wait = append(wait, "node/"+node.Name)
	}
	// No pod is admitted before the controllers have made this account.
	for _, args := range [][]string{wait, {"get", "serviceaccount", "default"}} {
		cmd := c.kubectl(ctx, append(args, "--request-timeout=10s")...)
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) kubectl(ctx context.Context, args ...string) *exec.Cmd {
	cmd := command(ctx, c.path("bin", "kubectl"), args...)
	cmd.Env = append(os.Environ(), c.Env()...)
	return cmd
}

// printLogs shows the end of each log that can still be read.
func (c *Cluster) printLogs(ctx context.Context) {
	for _, name := range containerNames() {
		// Unlike docker exec, this works on a container that has stopped.
		_ = run(ctx, "docker", "cp", name+":/var/log", c.path(name))
		if out, err := command(ctx, "docker", "logs", "--tail=15", name).CombinedOutput(); err == nil {
			log.Printf("%s:\n%s", name, out)
		}
	}
	out, _ := command(ctx, "find", c.Dir, "-maxdepth", "2", "-name", "*.log", "-exec", "tail", "-v", "-n15", "{}", "+").Output()
	log.Printf("logs:\n%s", out)
}
