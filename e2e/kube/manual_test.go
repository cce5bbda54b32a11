//go:build linux

package kube

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

var (
	code = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```|`([^`\n]+)`")
	// A command may go on over continued lines, or end in a here-document.
	shellCommand = regexp.MustCompile(`(?m)^.*<<'?EOF'?\n(?s:.*?)\nEOF$|^(?:.*\\\n)*.+`)
	kubeProgram  = regexp.MustCompile(`^(?:[^#]*[\s(])?(?:kubectl|helm) `)
)

// kubeCommands returns a page's kubectl and helm commands, in order. Code within
// a sentence counts from four words up; less than that only names a command.
func kubeCommands(page string) (commands []string) {
	for _, m := range code.FindAllStringSubmatch(page, -1) {
		language, block, inline := m[1], m[2], m[3]
		if language == "text" || strings.HasPrefix(language, "json") { // output
			continue
		}
		if len(strings.Fields(inline)) >= 4 {
			block = inline
		}
		for _, line := range shellCommand.FindAllString(block, -1) {
			line, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ ")
			if (prompted || language != "console") && kubeProgram.MatchString(line) {
				commands = append(commands, line)
			}
		}
	}
	return commands
}

func TestCommandsAreFoundInAPage(t *testing.T) {
	page := strings.ReplaceAll(`
Use ~kubectl debug~, or ~helm uninstall a -n b~.
~~~sh
make build # for kubectl fitprocs
helm install a \
  --wait
kubectl apply -f - <<'EOF'
kind: Role
EOF
cat a | kubectl apply -f -
~~~
~~~console
$ kubectl get pods
fix: kubectl patch a
~~~
~~~text
fix: kubectl patch b
~~~`, "~", "`")
	want := []string{
		"helm uninstall a -n b", "helm install a \\\n  --wait", "kubectl apply -f - <<'EOF'\nkind: Role\nEOF",
		"cat a | kubectl apply -f -", "kubectl get pods",
	}
	if got := kubeCommands(page); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Each page, and each main part of a task's page, starts from a cluster without fitprocs,
// and with the Deployment that the manual takes for its examples.
func TestCommandsInTheManualRun(t *testing.T) {
	requireCluster(t)
	addOperatorKinds(t)
	found := 0
	for _, page := range strings.Fields(shell(`find . -name '*.md' -not -path '*/testdata/*' | cut -c3- | sort`).run(t)) {
		parts := []string{readFile(t, page)}
		if strings.HasPrefix(page, "docs/tasks/") {
			parts = strings.Split(parts[0], "\n## ")
		}
		for _, part := range parts {
			commands := kubeCommands(part)
			found += len(commands)
			if len(commands) == 0 {
				continue
			}
			for version, node := range versions {
				t.Run(version+"/"+page, func(t *testing.T) { runPage(t, node, commands) })
			}
		}
	}
	if found < 20 {
		t.Errorf("found only %d commands", found)
	}
}

func runPage(t *testing.T, node string, commands []string) {
	removeInstallation(t)
	kubectl("delete", "namespace", "shop", "--ignore-not-found", timeoutFlag).run(t)
	shop := makeNamespace(t, "shop", node)
	shop.startDeployment(t, "web", tooWidePod)
	installs := regexp.MustCompile(`helm install|daemonset\.yaml`)
	if all := strings.Join(commands, "\n"); strings.Contains(all, "kubectl fitprocs doctor") && !installs.MatchString(all) {
		installChart(t)
		shop.awaitFinding(t, "app", "procs-above-quota", true)
	}
	if strings.Contains(strings.Join(commands, "\n"), "kubectl fitprocs advise") {
		startMonitoring(t)
		namespace{"shop", nodes[0]}.startShop(t, "leaking")
	}
	removeAdditionsAtEnd(t)
	dir := deployWithOurImage(t)
	for _, text := range commands {
		if strings.Contains(text, "kubectl krew") {
			t.Logf("not run, since it needs krew and a published release: %s", text)
			continue
		}
		if strings.Contains(text, " POD ") {
			text = strings.ReplaceAll(text, " POD ", " --namespace=shop "+shop.awaitRollout(t, "web")+" ")
		}
		if strings.Contains(text, "--url") { // a short form, with consent
			text += " --rounds 2 --duration 1s --generator-cpus 1 --yes"
		}
		c := shell(placeholders.Replace(text))
		c.dir = dir
		if strings.Contains(text, "kubectl fitprocs doctor") || strings.Contains(text, "kubectl fitprocs advise") { // it may have to wait for a scan or a scrape
			c.eventuallySucceeds(t)
		} else {
			c.run(t)
		}
		if installs.MatchString(text) {
			awaitAgents(t)
		}
		if strings.Contains(text, "kubectl debug") { // it succeeds whatever becomes of its container
			shop.get("pods", "{.items[*].status.ephemeralContainerStatuses[-1:].state.terminated.exitCode}").eventuallyPrints(t, "0")
		}
	}
}

var placeholders = strings.NewReplacer(
	"registry.example/fitprocs:latest", toolImage,
	"registry.example/fitprocs", toolRepository,
	"IMAGE", toolImage,
	"CONTAINER", "app",
)

// deployWithOurImage returns a directory with a copy of deploy, in which the
// image is named as the manual asks.
func deployWithOurImage(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	err := fs.WalkDir(os.DirFS(repository), "deploy", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text := readFile(t, path)
			if filepath.Ext(path) == ".yaml" {
				text = strings.ReplaceAll(placeholders.Replace(text), "tag: latest", "tag: "+toolTag)
			}
			testenv.WriteFile(t, filepath.Join(dir, path), text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// removeAdditionsAtEnd removes what the test adds outside its own namespaces.
func removeAdditionsAtEnd(t *testing.T) {
	t.Helper()
	before := objects(t)
	t.Cleanup(func() {
		if added := without(objects(t), before); len(added) > 0 {
			agents.kubectl(append([]string{"delete", "--ignore-not-found", "--wait=false"}, added...)...).run(t)
		}
	})
}

// documented returns the one command of a page that holds a phrase.
func documented(t *testing.T, page, phrase string) string {
	t.Helper()
	commands := slices.DeleteFunc(kubeCommands(readFile(t, "docs/"+page)), func(c string) bool { return !strings.Contains(c, phrase) })
	if len(commands) != 1 {
		t.Fatalf("want one command with %q, got %q", phrase, commands)
	}
	return commands[0]
}
