package docs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// A reader is someone who follows a page, in a directory of their own.
type reader struct {
	t    *testing.T
	page string
	dir  string
	// setup is run before each script, in the same shell.
	setup string
	// unique replaces the manual's names for images and containers, so that the
	// test cannot touch any of the user's.
	unique *strings.Replacer
}

// run returns what a script prints, on both streams.
func (r *reader) run(script string) (string, error) {
	fitprocs := testenv.Build(r.t, module+"/cmd/fitprocs")
	cmd := exec.Command("sh", "-ec", "sudo() { \"$@\"; }\n"+r.setup+"\n"+r.unique.Replace(script))
	cmd.Dir, cmd.Env = r.dir, testenv.CleanEnv("PATH="+filepath.Dir(fitprocs)+":"+os.Getenv("PATH"), "GOWORK=off")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (r *reader) mustRun(script string) string {
	r.t.Helper()
	out, err := r.run(script)
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// useDocker gives the manual's image and container a unique name, and removes them at the end.
func (r *reader) useDocker() {
	testenv.Docker(r.t)
	name := fmt.Sprintf("fitprocs-manual-%d", os.Getpid())
	r.unique = strings.NewReplacer("my-app", name, "my-api", name, " api", " "+name, "\napi\n", "\n"+name+"\n")
	r.t.Cleanup(func() { _, _ = r.run("docker rm -f api || true; docker rmi -f my-app") })
}

// savedResults copies what a page's own sweep once measured.
func savedResults(dir string) func(*reader) {
	return func(r *reader) {
		testenv.WriteFile(r.t, filepath.Join(r.dir, dir, "results.json"), read(r.t, "testdata/"+dir+".json"))
		r.setup = `fitprocs() { command fitprocs "$@" 2>/dev/null; }` // the pages leave out the warnings
	}
}

// examples has an entry for each page under docs/tasks that shows a command's output, or
// for each such part of it, named by the start of its heading.
var examples = map[string]struct {
	prepare func(*reader)
	// varying matches what differs between machines or runs.
	varying string
	// fails is the command that must not succeed.
	fails string
	then  func(*reader)
}{
	"measure.md: Choosing limits":           {prepare: savedResults("sizing")},
	"measure.md: Should I adopt":            {prepare: savedResults("adopt")},
	"measure.md: Finding the best settings": {prepare: savedResults("results")},
	"measure.md: Checking a new build":      {prepare: savedResults("builds")},
	"doctor.md: Seeing one process": {prepare: func(r *reader) {
		root, _ := testenv.Tree(r.t, read(r.t, "testdata/pod.txtar"))
		r.setup = fmt.Sprintf(`fitprocs() { command fitprocs "$@" --root %q; }`, root)
	}},
	"exec.md": {
		prepare: func(r *reader) { r.setup = "export FITPROCS_CPU_LIMIT=1 FITPROCS_MEMORY_LIMIT=100Mi" },
		fails:   "GOMEMLIMIT=1024Mi fitprocs explain",
	},
	"library.md: Adding the import": {
		prepare: func(r *reader) {
			r.useDocker()
			top, _ := filepath.Abs("../..")
			testenv.WriteFile(r.t, filepath.Join(r.dir, "main.go"), blocks(r.page, "go")[0])
			testenv.WriteFile(r.t, filepath.Join(r.dir, "go.mod"),
				fmt.Sprintf("module app\ngo 1.21\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, top))
			r.mustRun(blocks(r.page, "sh")[1])
			// Docker relays a container's two streams in either order, so hold one back.
			r.setup = `docker() { command docker "$@" >stdout && cat stdout; }`
		},
		varying: `\d{4}/\d\d/\d\d [\d:]+`,
	},
	"doctor.md: Checking a host": {
		prepare: func(r *reader) {
			testenv.Root(r.t)
			r.useDocker()
			r.mustRun(fmt.Sprintf(`cp %q ./"api"
				printf 'FROM scratch\nCOPY ./api /\nENTRYPOINT ["/api"]\n' | docker build -t my-api -f - .
				docker run -d --name api --network none --cpus 0.5 --memory 256m --env GOMAXPROCS=8 my-api`,
				testenv.Build(r.t, "./testdata/api")))
		},
		// A PID, Go's version, and the threads and CPU in use.
		varying: `(?m)^\d+ |1\.\d+\.\d+|\d+ +\d\.\d\d( +(\d+%|-)){2}`,
		then: func(r *reader) {
			if out := r.mustRun(blocks(r.page, "sh")[0]); !regexp.MustCompile(`(?m) 1 measured .* ok$`).MatchString(out) {
				r.t.Errorf("the fix has not cured the container:\n%s", out)
			}
		},
	},
}

// A console block holds commands, each after "$ ", and what they print. In
// that, "…" stands for text that was left out.
func TestExamplesPrintWhatTheManualShows(t *testing.T) {
	testenv.Linux(t)
	unchecked := 0
	for _, page := range pages(t) {
		unchecked += len(blocks(page, "console"))
	}
	for name, example := range examples {
		file, heading, isPart := strings.Cut(name, ": ")
		page := read(t, "../../docs/tasks/"+file)
		if isPart {
			_, page, _ = strings.Cut(page, "\n## "+heading)
			page, _, _ = strings.Cut(page, "\n## ")
		}
		sessions := blocks(page, "console")
		unchecked -= len(sessions)
		if len(sessions) == 0 {
			t.Errorf("%s has no example with output", name)
		}
		t.Run(name, func(t *testing.T) {
			r := &reader{t: t, page: page, dir: t.TempDir(), unique: strings.NewReplacer()}
			example.prepare(r)
			for _, session := range sessions {
				script, want := splitSession(session)
				got, err := r.run(script)
				if (err != nil) != (strings.TrimSpace(script) == example.fails) || !sameOutput(r.unique.Replace(want), r.unique.Replace(got), example.varying) {
					t.Errorf("%sended with %v, and printed:\n%s\nThe manual shows:\n%s", script, err, got, want)
				}
			}
			if example.then != nil {
				example.then(r)
			}
		})
	}
	if unchecked != 0 {
		t.Errorf("%d examples with output are not in the table of examples", unchecked)
	}
}

func splitSession(session string) (script, output string) {
	for line := range strings.Lines(session) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			script += command
		} else {
			output += line
		}
	}
	return script, output
}

// sameOutput ignores the amount of space, since a table's columns move with
// the parts that vary.
func sameOutput(want, got, varying string) bool {
	normal := func(text string) string {
		if varying != "" {
			text = regexp.MustCompile(varying).ReplaceAllString(text, "* ")
		}
		return strings.Join(strings.Fields(text), " ")
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(normal(want)), "…", ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(normal(got))
}

func TestSameOutput(t *testing.T) {
	for got, same := range map[string]bool{
		"pid 7   has 2\nand more": true,
		"pid 7 has 3 and more":    false,
		"oops: pid 7 has 2 and x": false,
		"":                        false,
	} {
		if sameOutput("pid 41 has 2 and …", got, `pid \d+`) != same {
			t.Errorf("%q: want %v", got, same)
		}
	}
}
