//go:build linux

// Package kube tests fitprocs on a real Kubernetes cluster, through the real
// kubectl and helm. The tests delete namespaces, so they use only the cluster that
// TEST_KUBECONFIG names, and never the current one. make test-kube provides a cluster.
package kube

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

const (
	repository = "../.."

	toolRepository = "localhost/fitprocs-test/fitprocs"
	toolTag        = "v1" // as in the manual
	toolImage      = toolRepository + ":" + toolTag
	// appImage has testdata/app as /app, and again with the import as /fitted.
	appImage = "localhost/fitprocs-test/app:dev"
	// busyboxImage sleeps unless it is given a command.
	busyboxImage = "localhost/fitprocs-test/shell:dev"
)

const busyboxDockerfile = `FROM scratch
COPY busybox /bin/
RUN ["/bin/busybox", "--install", "-s", "/bin"]
CMD ["/bin/sleep", "inf"]
`

func TestMain(m *testing.M) { testenv.Main(m) }

var setUp struct {
	sync.Once
	done bool
}

// requireCluster skips the test if no cluster is named. Otherwise it sees to
// it that the nodes are known, and have images of the code as it is now.
func requireCluster(t *testing.T) {
	t.Helper()
	if os.Getenv("TEST_KUBECONFIG") == "" {
		testenv.Lack(t, "kube", "needs a Kubernetes cluster: run make test-kube")
	}
	setUp.Do(func() {
		if os.Getenv("TEST_LOAD_IMAGE") == "" {
			t.Fatal("set TEST_LOAD_IMAGE to a command that puts a Docker image on every node, such as 'kind load docker-image'")
		}
		loadImage(t, toolImage, readFile(t, "deploy/Dockerfile"), map[string]string{
			"fitprocs": filepath.Join(repository, "bin/fitprocs"),
		})
		loadImage(t, appImage, "FROM scratch\nCOPY app fitted /\nENTRYPOINT [\"/app\"]\n", map[string]string{
			"app":    testenv.Build(t, "./testdata/app"),
			"fitted": testenv.Build(t, "./testdata/app", "-tags=auto"),
		})
		loadImage(t, busyboxImage, busyboxDockerfile, map[string]string{"busybox": testenv.Tool(t, "busybox")})
		findNodes(t)
		setUp.done = true
	})
	if !setUp.done {
		t.Fatal("the cluster could not be set up: see the first test")
	}
}

func loadImage(t *testing.T, name, dockerfile string, programs map[string]string) {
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
	command{argv: []string{"docker", "build", "--quiet", "--no-cache", "--network=none", "--tag", name, dir}}.run(t)
	defer command{argv: []string{"docker", "image", "rm", name}}.run(t)
	shell(os.Getenv("TEST_LOAD_IMAGE") + " " + name).run(t)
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
