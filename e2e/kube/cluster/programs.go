//go:build linux

package cluster

import (
	"context"
	_ "embed"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

// The modules are kept as plain files, and written out only for a build. That way the
// project's own tools never load them, or object to their replace lines.
var (
	//go:embed sources/kubernetes.mod
	kubernetesMod string
	//go:embed sources/kubernetes.sum
	kubernetesSum string
	//go:embed sources/kubernetes.go
	kubernetesMain string
	//go:embed sources/containerd.mod
	containerdMod string
	//go:embed sources/containerd.sum
	containerdSum string
)

// A goBuild is one run of go build.
type goBuild struct {
	name  string
	files map[string]string
	args  []string
	links []string // further names of the program called name
}

// Debugging information would take much of the time and memory.
const noDWARF = "-gcflags=all=-dwarf=false"

var (
	goEnv = []string{"CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false"}

	// Helm and kube-state-metrics share this module and these flags, and so the compiled k8s.io packages.
	kubernetesFiles = map[string]string{"go.mod": kubernetesMod, "go.sum": kubernetesSum, "kubernetes.go": kubernetesMain}

	goBuilds = []goBuild{{
		name:  "kubernetes",
		files: kubernetesFiles,
		args: []string{noDWARF, "-ldflags=-s -w" +
			" -X k8s.io/component-base/version.gitVersion=v1.37.2" +
			" -X k8s.io/component-base/version.gitMajor=1" +
			" -X k8s.io/component-base/version.gitMinor=37", "kubernetes.go"},
		links: []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl"},
	}, {
		name:  "helm",
		files: kubernetesFiles,
		args:  []string{noDWARF, "-ldflags=-s -w -X helm.sh/helm/v4/internal/version.version=v4.3.2", "tool"},
	}, {
		name:  "containerd",
		files: map[string]string{"go.mod": containerdMod, "go.sum": containerdSum},
		args:  []string{noDWARF, "-ldflags=-s -w", "-tags=no_btrfs,no_devmapper,no_zfs,no_aufs,no_tracing", "tool"},
	}}
)

// buildPrograms returns a directory with Kubernetes, etcd, helm, kube-state-metrics and containerd.
func buildPrograms(ctx context.Context) (string, error) {
	toolchain, err := output(command(ctx, "go", "version"))
	if err != nil {
		return "", err
	}
	return cached("bin", []string{toolchain, fmt.Sprint(goEnv, goBuilds)}, func(bin string) error {
		log.Print("building the cluster's programs; the first time, this takes about 25 minutes of CPU time")
		for _, build := range goBuilds {
			log.Print("building ", build.name)
			if err := build.run(ctx, bin); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b goBuild) run(ctx context.Context, bin string) error {
	// Go's work files go there too, so that an interrupted build leaves none.
	module := filepath.Join(bin, "module")
	work := filepath.Join(module, "_work")
	if err := os.MkdirAll(work, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(module)
	for name, text := range b.files {
		if err := os.WriteFile(filepath.Join(module, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	cmd := command(ctx, "go", append([]string{"build", "-o", bin + "/"}, b.args...)...)
	cmd.Dir, cmd.Env = module, append(append(os.Environ(), goEnv...), "GOTMPDIR="+work)
	if _, err := output(cmd); err != nil {
		return err
	}
	for _, link := range b.links {
		if err := os.Symlink(b.name, filepath.Join(bin, link)); err != nil {
			return err
		}
	}
	return nil
}
