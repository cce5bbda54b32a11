package explain

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/internal/guest"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A pod's CPU limit is found from inside the pod, from another pod's cgroup namespace,
// and in a tree that was copied as the manual describes.
func TestExplainOnARealV2Kernel(t *testing.T) {
	testenv.Slow(t)
	guest.Require(t)
	manual, err := os.ReadFile("../../docs/tasks/doctor.md")
	if err != nil {
		t.Fatal(err)
	}
	copyTree := regexp.MustCompile("(?s)```sh\n(find .*?)```").FindSubmatch(manual)
	if copyTree == nil {
		t.Fatal("the manual no longer shows how to copy a tree")
	}
	result := guest.Run(t, guest.Spec{
		Programs: []string{
			testenv.Build(t, "github.com/fitprocs/fitprocs/cmd/fitprocs", "GOARCH=amd64"),
			testenv.Build(t, "./testdata/newcgroupns", "GOARCH=amd64"),
		},
		Script: `set -e
cd /sys/fs/cgroup
mkdir -p pods/a/app pods/b/tool
echo +cpu > pods/cgroup.subtree_control
echo 250000 > pods/a/cpu.max
echo $$ > pods/a/app/cgroup.procs
cd /
fitprocs explain
` + string(copyTree[1]) + `
sleep 600 &
echo $$ > /sys/fs/cgroup/pods/b/tool/cgroup.procs
newcgroupns fitprocs explain --pid $!
`,
	})
	if result.Status != 0 || strings.Count(result.Output, "from /sys/fs/cgroup/pods/a/cpu.max") != 3 ||
		strings.Count(result.Output, "CPU limit of 2.5, rounded up") != 3 {
		t.Errorf("status %d:\n%s", result.Status, result.Output)
	}
}
