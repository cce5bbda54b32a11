// Package docs holds the manual to the product. docs/start/install.md is run by
// package release, and the copying of a tree by package explain.
package docs

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

const module = "github.com/fitprocs/fitprocs"

func TestMain(m *testing.M) { testenv.Main(m) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// blocks returns the code blocks of a page that are in a language.
func blocks(page, language string) (found []string) {
	for _, m := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		found = append(found, m[1])
	}
	return found
}

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"../../*.md", "../../*/*.md", "../../docs/*/*.md", "../../deploy/chart/*.md"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			texts[path] = read(t, path)
		}
	}
	if len(texts) < 10 {
		t.Fatalf("found only %d pages", len(texts))
	}
	return texts
}

func TestLinksLeadSomewhere(t *testing.T) {
	texts := pages(t)
	link, heading := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation := regexp.MustCompile(`[^\w -]`)
	for path, text := range texts {
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			_, err := os.Stat(target)
			found := m[2] == ""
			for _, h := range heading.FindAllStringSubmatch(texts[target], -1) {
				found = found || m[2] == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")
			}
			if err != nil || !found {
				t.Errorf("%s: broken link %s", path, m[0])
			}
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	recorded, err := os.ReadFile("../../api/variables.txt")
	names := regexp.MustCompile(`FITPROCS_\w+`).FindAllString(string(recorded), -1)
	if len(names) == 0 {
		t.Fatalf("no variables are recorded: %v", err)
	}
	texts := pages(t)
	for _, name := range names {
		if !strings.Contains(texts["../../docs/reference/settings.md"]+texts["../../docs/tasks/exec.md"], "`"+name+"`") {
			t.Errorf("%s is not documented", name)
		}
	}
}

// Each sweep and sizing in the manual runs, in short rounds, with the hash workload
// as its servers, and prints a table of figures.
func TestSweepsInTheManualRun(t *testing.T) {
	testenv.Slow(t)
	testenv.NewCgroup(t, 1) // the means to set a quota
	fitprocs := testenv.Build(t, module+"/cmd/fitprocs")
	measuring := regexp.MustCompile(`(?m)^fitprocs (?:sweep|size) (?:.*\\\n)*.*`)
	measuredRow := regexp.MustCompile(`(?m)^  (GOMAXPROCS|candidate) .*\n.*\n  \S.*  [\d.,]*[1-9]`)
	ran := map[string]bool{}
	for path, text := range pages(t) {
		for _, command := range measuring.FindAllString(text, -1) {
			// One needs a second machine, and package sweep runs images and memory limits, in Docker.
			if ran[command] || regexp.MustCompile(`ssh |--image|--memory `).MatchString(command) {
				continue
			}
			ran[command] = true
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			listener.Close()
			flags, program, _ := strings.Cut(strings.ReplaceAll(command, "127.0.0.1:8080", listener.Addr().String()), " -- ")
			flags += map[bool]string{true: " --rounds 2 --memory-wait 0", false: " --rounds 1"}[strings.HasPrefix(flags, "fitprocs size")]
			if !regexp.MustCompile(`--workload (cpu|busy)`).MatchString(flags) {
				flags += " --duration 300ms"
			}
			cmd := exec.Command("sh", "-ec", flags+" -- "+program)
			cmd.Dir, cmd.Env = t.TempDir(), testenv.CleanEnv("PATH="+filepath.Dir(fitprocs)+":"+os.Getenv("PATH"))
			for _, name := range []string{"server", "server-v1", "server-v2"} {
				if err := os.WriteFile(filepath.Join(cmd.Dir, name), []byte("#!/bin/sh\nexec fitprocs workload hash --addr \"$2\"\n"), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			var progress strings.Builder
			cmd.Stderr = &progress
			out, err := cmd.Output()
			if err != nil || !measuredRow.Match(out) || strings.Contains(progress.String(), "failed") {
				t.Errorf("%s: %s: %v\n%s%s", path, command, err, &progress, out)
			}
		}
	}
	if len(ran) < 10 {
		t.Errorf("found only %d sweeps", len(ran))
	}
}
