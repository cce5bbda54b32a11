package release

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// newUser returns the environment of someone who has followed the first step of the
// manual. It has an empty module cache, because an old version of fitprocs in the real
// cache could be taken for the latest. The real cache serves as its proxy, to save
// downloads.
func newUser(t *testing.T) []string {
	origin := clone(t)
	goEnv := func(name string) string { return strings.TrimSpace(origin.run("go env " + name)) }
	home := t.TempDir()
	s := newShell(t, "CLONE="+origin.dir, "GOWORK=off", "GOENV="+filepath.Join(home, "env"),
		"GOPATH="+home, "GOMODCACHE="+filepath.Join(home, "mod"), "GOBIN="+filepath.Join(home, "bin"),
		"GOPROXY=file://"+goEnv("GOMODCACHE")+"/cache/download,"+goEnv("GOPROXY"), "GOSUMDB=off",
		"GOPRIVATE=", "GONOPROXY=", "GOTOOLCHAIN=local", "CGO_ENABLED=0",
		"GOFLAGS=-modcacherw -trimpath", // so that the cache can be removed, and its path costs no recompiling
	)
	s.run(documented(t, "Point Go at the clone"))
	return s.env
}

func TestInstallFromAClone(t *testing.T) {
	testenv.Slow(t)
	env := newUser(t)
	consumer := func(t *testing.T, program string) shell {
		s := shell{t, t.TempDir(), env}
		s.write("go.mod", "module example.com/consumer\n\ngo 1.21\n")
		s.write("main.go", program)
		return s
	}

	t.Run("library", func(t *testing.T) {
		s := consumer(t, read(t, "examples/hello/main.go"))
		s.run(documented(t, "The library"))
		s.expect("go mod tidy; cat go.mod", `^go 1\.21$`)
		s.expect("go list -m all", `\Aexample.com/consumer\n`+module+` v\S+\n\z`)
		linked := strings.Fields(s.run("go list -deps"))
		if !slices.Contains(linked, module+"/auto") || slices.Contains(linked, "net") {
			t.Errorf("want auto without net, got %v", linked)
		}
		s.expect("go build; FITPROCS_CPU_LIMIT=1 ./consumer", `^GOMAXPROCS=1 on`)
	})

	// This is the only place where the adapters' tests run against the oldest client
	// libraries that they support. In the workspace, other modules require newer ones.
	for i, adapter := range []string{"fitprom", "fitotel"} {
		t.Run(adapter, func(t *testing.T) {
			s := consumer(t, `package main; import _ "`+module+"/"+adapter+`"; func main() {}`)
			s.run(strings.Split(documented(t, "The metrics adapters"), "\n")[i])
			s.expect("go build; go mod tidy; cat go.mod", `^go 1\.21$`, module+"/"+adapter+" v")
			s.expect("go test -mod=mod -v -run 'Example|OfTheMoment' "+module+"/"+adapter, `^--- PASS: Example`)
		})
	}

	t.Run("command", func(t *testing.T) {
		s := shell{t, t.TempDir(), env}
		s.run(documented(t, "The command"))
		s.expect(`"$GOBIN/fitprocs" version`, `^fitprocs v0\.0\.0-\d{14}-[0-9a-f]{12} go`)
		s.expect(`FITPROCS_CPU_LIMIT=1 "$GOBIN/fitprocs" env`, `GOMAXPROCS=1$`)
	})

	t.Run("plugin", func(t *testing.T) {
		s := shell{t, t.TempDir(), env}
		s.run(documented(t, "The kubectl plugin"))
		s.expect(`"$GOBIN/kubectl-fitprocs" --version`, ` v0\.0\.0-\d{14}-[0-9a-f]{12}$`)
	})
}
