package advise

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/e2e/advise/simulate"
)

// Each command of the manual's page prints the block that follows it, in which "…" stands for
// text that was left out. Package kube runs the page's kubectl commands.
func TestTheManualShowsWhatIsPrinted(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/tasks/advise.md")
	must(t, err)
	prometheus := newDatabase(t,
		service("cart", fillsWithGarbage, func(s *simulate.Service) { s.Pods, s.CPURequest = 3, 2 }),
		service("search", func(s *simulate.Service) { s.Pods, s.Leak, s.GOMEMLIMIT, s.Autoscaled = 2, 2000, 3600*mib, "cpu" }),
		service("web", func(s *simulate.Service) {
			s.Pods, s.CPU, s.Settings = 2, 0.6, simulate.Settings{CPURequest: 0.25, CPULimit: 0.5, MemoryRequest: 512 * mib, MemoryLimit: 512 * mib, GOMEMLIMIT: 450 * mib}
		}),
		service("web", func(s *simulate.Service) {
			s.Namespace, s.Client, s.Pods, s.Holdout, s.Live, s.Allocation, s.CPU = "trial", simulate.Fitprocs, 10, 5, 10*mib, 250*mib, 0.8
			s.Settings = simulate.Settings{CPURequest: 1.25, CPULimit: 2, MemoryRequest: 512 * mib, MemoryLimit: 512 * mib}
		}),
	).record(t, 30*time.Hour).serve(t)
	examples := regexp.MustCompile("(?m)^fitprocs advise --prometheus http://prometheus:9090 ((?:.*\\\\\n)*.*)\n(?s:.*?)```text\n(?s:(.*?))```").FindAllStringSubmatch(string(page), -1)
	if len(examples) != 2 {
		t.Fatalf("found %d examples", len(examples))
	}
	for _, example := range examples {
		args := strings.Fields(strings.ReplaceAll(example[1], "\\\n", ""))
		if i := slices.Index(args, "--out"); i >= 0 {
			args[i+1] = t.TempDir()
		}
		got := prometheus.run(t, args...)
		if !regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(example[2]), "…", ".*") + "$").MatchString(got) {
			t.Errorf("%s prints:\n%s", args, got)
		}
	}
}
