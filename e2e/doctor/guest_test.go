package doctor_test

import (
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/internal/guest"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// Doctor runs as in the DaemonSet: in a cgroup namespace of its own, with the
// host's tree mounted read-only.
func TestAPodLevelLimitOnARealV2Kernel(t *testing.T) {
	testenv.Slow(t)
	guest.Require(t)
	result := guest.Run(t, guest.Spec{
		Programs: []string{
			testenv.Build(t, "github.com/fitprocs/fitprocs/cmd/fitprocs", "GOARCH=amd64"),
			testenv.Build(t, "../explain/testdata/newcgroupns", "GOARCH=amd64"),
			buildApp(t, "GOARCH=amd64"),
		},
		Script: `set -e
cd /sys/fs/cgroup
mkdir -p pods/web/a pods/web/b pods/tool/doctor
echo +cpu > pods/cgroup.subtree_control
echo +cpu > pods/web/cgroup.subtree_control
for group in web web/a web/b; do echo 30000 > pods/$group/cpu.max; done
for name in a b; do
	app -busy=1 -procs=1 > /$name.log &
	until grep -q ready /$name.log; do sleep 1; done
	echo $! > pods/web/$name/cgroup.procs
done
echo $$ > pods/tool/doctor/cgroup.procs
mount -o remount,bind,ro /sys/fs/cgroup
NO_COLOR=1 newcgroupns fitprocs doctor --sample 5s
`,
	})
	for text, want := range map[string]int{"warning throttled: the parent cgroup's CPU limit": 2, "warning shared-quota": 2, "cannot be written from here": 4} {
		if result.Status != 0 || strings.Count(result.Output, text) != want {
			t.Fatalf("want %q %d times; status %d:\n%s", text, want, result.Status, result.Output)
		}
	}
}
