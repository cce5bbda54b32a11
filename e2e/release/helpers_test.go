// Package release tests what users install: the modules as go get finds them,
// the release files, the examples, and the recorded API.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

const (
	module   = "github.com/fitprocs/fitprocs"
	checkout = "../.."
)

func TestMain(m *testing.M) { testenv.Main(m) }

// shell runs scripts in a directory, and ends the test when one fails.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

// newShell returns a shell in an empty directory, with a git configuration of
// its own that reaches no other host.
func newShell(t *testing.T, env ...string) shell {
	testenv.Linux(t)
	testenv.Tool(t, "git")
	return shell{t, t.TempDir(), testenv.CleanEnv(append(env,
		"GIT_CONFIG_GLOBAL="+filepath.Join(t.TempDir(), "gitconfig"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"MAKEFLAGS=", "MAKELEVEL=")...)}
}

func (s shell) run(script string) string {
	s.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, s.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// expect runs a script whose output must match every pattern.
func (s shell) expect(script string, patterns ...string) {
	s.t.Helper()
	out := s.run(script)
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(out) {
			s.t.Errorf("%s: want %q in:\n%s", script, pattern, out)
		}
	}
}

func (s shell) write(name, content string) {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644); err != nil {
		s.t.Fatal(err)
	}
}

// clone returns a shell in a new repository, whose one commit holds the
// checkout as it is now, uncommitted work included.
func clone(t *testing.T, env ...string) shell {
	top, err := filepath.Abs(checkout)
	if err != nil {
		t.Fatal(err)
	}
	s := newShell(t, append(env, "CHECKOUT="+top)...)
	s.run(`git init -q -b main
		git --work-tree="$CHECKOUT" add -A
		git -c user.name=test -c user.email=test@example.invalid commit -qm snapshot
		git reset -q --hard`)
	return s
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(checkout, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// documented returns the first code block under a heading of docs/start/install.md.
func documented(t *testing.T, heading string) string {
	t.Helper()
	_, section, _ := strings.Cut(read(t, "docs/start/install.md"), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	block := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindStringSubmatch(section)
	if block == nil {
		t.Fatalf("docs/start/install.md has no code under %q", heading)
	}
	return block[1]
}
