package release

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// newTag returns an image name of this process's own, and removes the image
// when the test ends.
func newTag(t *testing.T, name string) string {
	tag := fmt.Sprintf("fitprocs-test-%s:%d", name, os.Getpid())
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", "--force", tag).Run() }) // it may never have been built
	return tag
}

func needDocker(t *testing.T) {
	testenv.Docker(t)
	testenv.Tool(t, "make")
	if runtime.NumCPU() < 2 {
		testenv.Lack(t, "cpus", "a CPU limit of 1 has an effect only with 2 CPUs or more")
	}
}

func TestReleaseFiles(t *testing.T) {
	testenv.Slow(t)
	needDocker(t)
	for _, tool := range []string{"nfpm", "zip", "dpkg"} {
		testenv.Tool(t, tool)
	}
	platforms, only := []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64", "windows_amd64"}, ""
	if testing.Short() { // a cold cache needs minutes for the others
		platforms, only = []string{"linux_" + runtime.GOARCH}, "linux/"+runtime.GOARCH
	}
	image := newTag(t, "dist")
	plain := testenv.Build(t, "./testdata/plain")
	repository := clone(t, "IMAGE="+image, "PLAIN="+plain, "ARCH="+runtime.GOARCH, "PLATFORMS="+only)
	repository.run("git tag v1.2.3; make dist")
	in := func(t *testing.T) shell {
		return shell{t, t.TempDir(), append(repository.env, "DIST="+filepath.Join(repository.dir, "dist"))}
	}

	t.Run("checksums", func(t *testing.T) {
		in(t).expect(`cd "$DIST"; sha256sum -c SHA256SUMS`, append([]string{`_image_\w+\.tar\.gz: OK`, `\.deb: OK`, `^kubectl-fitprocs_.*: OK`, `^fitprocs\.yaml: OK`}, platforms...)...)
	})
	for _, platform := range platforms {
		t.Run(platform, func(t *testing.T) { checkArchive(in(t), platform) })
	}

	t.Run("krew", func(t *testing.T) {
		in(t).expect(`cd "$DIST"; sed -n 's|.* uri: .*/||p; s|.* sha256: "\(.*\)"|\1|p' fitprocs.yaml |
			while read -r file && read -r sum; do echo "$sum  $file"; done | sha256sum -c`, platforms...)
		in(t).expect(`tar -xf "$DIST/kubectl-fitprocs_1.2.3_linux_$ARCH.tar.gz"; ls ./*/LICENSE; ./*/kubectl-fitprocs --version`, ` v1\.2\.3$`)
	})

	t.Run("deb", func(t *testing.T) {
		s := in(t)
		s.run(`mkdir -p var/lib/dpkg/info var/lib/dpkg/updates; : >var/lib/dpkg/status
			PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD" --log=dpkg.log --force-not-root --path-include='*' \
				-i "$DIST/fitprocs_1.2.3_linux_$ARCH.deb"`)
		s.expect("usr/bin/fitprocs version", `^fitprocs v1\.2\.3 `)
		s.expect("gzip -dc usr/share/man/man1/fitprocs-explain.1.gz", `^\.TH "FITPROCS-EXPLAIN"`, "--pid")
		s.expect("cat usr/share/bash-completion/completions/fitprocs usr/share/zsh/vendor-completions/_fitprocs usr/share/fish/*/fitprocs.fish",
			"__start_fitprocs", "^#compdef fitprocs", "^complete -c fitprocs")
		out, err := testenv.NewCgroup(t, 1).Command(filepath.Join(s.dir, "usr/bin/fitprocs"), "exec", "--", plain).Output()
		if err != nil || string(out) != "GOMAXPROCS=1\n" {
			t.Errorf("under a quota of 1: %q, %v", out, err)
		}
	})

	t.Run("image", func(t *testing.T) {
		s, app := in(t), newTag(t, "app")
		s.run(`docker rmi "$IMAGE"; docker load -i "$DIST/fitprocs_1.2.3_image_$ARCH.tar.gz"`)
		s.write("Dockerfile", strings.ReplaceAll(documented(t, "In your image"), "fitprocs:latest", image))
		s.run(`cp "$PLAIN" app; docker build --quiet --tag ` + app + " .")
		s.expect("docker run --rm --network=none --cpus=1 --entrypoint=/app "+app, "^GOMAXPROCS=2$")
		s.expect("docker run --rm --network=none --cpus=1 "+app, "^GOMAXPROCS=1$")
	})
}

func checkArchive(s shell, platform string) {
	name := "fitprocs_1.2.3_" + platform
	system, arch, _ := strings.Cut(platform, "_")
	if system == "windows" {
		s.expect(fmt.Sprintf(`zip --show-files "$DIST/%s.zip"`, name), "/LICENSE$", `/fitprocs\.exe$`)
		return
	}
	s.expect(fmt.Sprintf(`tar -xvf "$DIST/%s.tar.gz"; go version -m %[1]s/fitprocs`, name),
		"/LICENSE$", "/man/fitprocs.1.gz$", "CGO_ENABLED=0$", "GOOS="+system+"$", "GOARCH="+arch+"$")
}
