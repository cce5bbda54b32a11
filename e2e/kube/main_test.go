//go:build linux

// Package kube tests fitprocs on a real Kubernetes cluster, through the real
// kubectl and helm. make test-kube provides the cluster.
package kube

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/kube/cluster"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const (
	repository = "../.."

	toolRepository = "localhost/fitprocs-test/fitprocs"
	toolTag        = "v1" // as in the manual
	toolImage      = toolRepository + ":" + toolTag
	// appImage has testdata/app as /app, and again with the import as /fitted.
	appImage = "localhost/fitprocs-test/app:dev"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var images struct {
	sync.Once
	loaded bool
}

// requireCluster skips the test if there is no cluster. Otherwise it sees to
// it that the nodes have images of the code as it is now.
func requireCluster(t *testing.T) {
	t.Helper()
	dir := os.Getenv("TEST_CLUSTER")
	if dir == "" {
		testenv.Lack(t, "kube", "needs a Kubernetes cluster: run make test-kube")
	}
	images.Do(func() {
		c := &cluster.Cluster{Dir: dir}
		loadImage(t, c, toolImage, readFile(t, "deploy/Dockerfile"), map[string]string{
			"fitprocs": filepath.Join(repository, "bin/fitprocs"),
		})
		loadImage(t, c, appImage, "FROM scratch\nCOPY app fitted /\nENTRYPOINT [\"/app\"]\n", map[string]string{
			"app":    testenv.Build(t, "./testdata/app"),
			"fitted": testenv.Build(t, "./testdata/app", "-tags=auto"),
		})
		images.loaded = true
	})
	if !images.loaded {
		t.Fatal("the images could not be loaded: see the first test")
	}
}

func loadImage(t *testing.T, c *cluster.Cluster, name, dockerfile string, programs map[string]string) {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFile(t, filepath.Join(dir, "Dockerfile"), dockerfile)
	for to, from := range programs {
		program, err := os.ReadFile(from)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, to), program, 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := c.LoadImage(t.Context(), name, dir); err != nil {
		t.Fatal(err)
	}
}

// readFile reads a file of the repository.
func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repository, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
