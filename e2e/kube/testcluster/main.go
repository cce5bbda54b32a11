//go:build linux

// Command testcluster starts and removes the cluster that e2e/kube tests on.
//
//	testcluster run COMMAND...  runs a command against the cluster
//	testcluster up              starts a cluster and keeps it
//	testcluster down            removes it
//	testcluster load IMAGE      copies an image from Docker to its nodes
//
// run uses the cluster that up has kept. If there is none, it starts one and
// removes it afterwards. The command finds kubectl and helm on its PATH, and
// the cluster in TEST_KUBECONFIG and TEST_LOAD_IMAGE.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fitprocs/fitprocs/e2e/kube/cluster"
)

// keptFile, in a cluster's directory, tells it from one that a killed run left.
const keptFile = "kept"

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := dispatch(ctx, os.Args[1:])
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func dispatch(ctx context.Context, args []string) error {
	if len(args) == 2 && args[0] == "load" { // run holds the lock meanwhile
		c, err := cluster.Find(ctx)
		if err != nil {
			return err
		}
		return c.LoadImage(ctx, args[1])
	}
	lock, err := cluster.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	switch {
	case len(args) > 1 && args[0] == "run":
		return run(ctx, args[1:])
	case len(args) == 1 && args[0] == "up":
		return up(ctx)
	case len(args) == 1 && args[0] == "down":
		return cluster.Remove(ctx)
	}
	return errors.New("usage: testcluster run COMMAND... | up | down | load IMAGE")
}

func up(ctx context.Context) error {
	c, err := cluster.Start(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("The cluster is up. To use kubectl and helm on it:\n\n\texport PATH=%q:$PATH KUBECONFIG=%q\n", c.Bin(), c.Kubeconfig())
	return os.WriteFile(filepath.Join(c.Dir, keptFile), nil, 0o644)
}

func run(ctx context.Context, argv []string) error {
	if c, err := cluster.Find(ctx); err == nil {
		if _, err := os.Stat(filepath.Join(c.Dir, keptFile)); err == nil {
			log.Print("using the cluster that is up")
			return runOn(ctx, c, argv)
		}
	}
	c, err := cluster.Start(ctx)
	if err != nil {
		return err
	}
	return errors.Join(runOn(ctx, c, argv), cluster.Remove(ctx))
}

func runOn(ctx context.Context, c *cluster.Cluster, argv []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	env := append(c.Env(), "TEST_KUBECONFIG="+c.Kubeconfig(), fmt.Sprintf("TEST_LOAD_IMAGE=%q load", self),
		"TEST_REQUIRE=kube kube-v1 kube-v2 "+os.Getenv("TEST_REQUIRE"))
	// Through env, so that the command is looked up on the new PATH.
	cmd := exec.CommandContext(ctx, "env", append(env, argv...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// go test does not pass a signal on to its tests, so the whole group gets it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", argv[0], err)
	}
	return nil
}
