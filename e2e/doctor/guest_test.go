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
NO_COLOR=1 newcgroupns fitprocs doctor --verbose --ignore waiting-for-cpu --sample 5s
`,
	})
	for text, want := range map[string]int{"warning throttled: the parent cgroup's CPU limit": 2, "warning shared-quota": 2, "cannot be written from here": 4} {
		if result.Status != 0 || strings.Count(result.Output, text) != want {
			t.Fatalf("want %q %d times; status %d:\n%s", text, want, result.Status, result.Output)
		}
	}
}

// The fixes are run as printed. Two of the services set GOMAXPROCS in the places that are
// hardest to override, and one has a name as systemd escapes it.
func TestTheFixesWorkUnderARealSystemd(t *testing.T) {
	testenv.Slow(t)
	guest.Require(t)
	spec := guest.Spec{Programs: []string{testenv.Build(t, "github.com/fitprocs/fitprocs/cmd/fitprocs", "GOARCH=amd64"), buildApp(t, "GOARCH=amd64")}}
	const units, app = "/etc/systemd/system/", guest.Service + "ExecStart=/bin/sh -c 'exec app $FLAGS'\nEnvironment=KEPT=yes\n"
	spec.AddTexts(t, map[string]string{
		units + `a\x2db.service`:                 app + "CPUQuota=100%\nEnvironmentFile=/etc/variables\n",
		"/etc/variables":                         "GOMAXPROCS=8\nALSO_KEPT=yes\n",
		units + "edited.service":                 app + "CPUQuota=200%\nMemoryMax=128M\n",
		units + "edited.service.d/override.conf": "[Service]\nEnvironment=GOMAXPROCS=8 GOMEMLIMIT=1GiB\n",
		units + "killed.service":                 guest.Service + "ExecStart=/bin/sh -c '[ -e /once ] || { touch /once; exec app -keep=100; }; exec app'\nMemoryMax=32M\nRestart=always\n",
	})
	spec.UseSystemd(t)
	spec.Script = `set -e
set -- 'a\x2db' edited killed
pids() { for unit; do systemctl show --value --property=MainPID "$unit"; done; }
check() { sleep 5; fitprocs doctor --sample 0 --check $(pids "$@"); }
systemctl start "$@"
until [ "$(systemctl show --value --property=NRestarts killed)" = 1 ]; do sleep 1; done
check "$@" >/before || echo "before: $?"
cat /before
sed -n 's/^  fix: //p' /before >/fixes
sh -e /fixes
check "$@"
for pid in $(pids "$@"); do echo variables: $(tr '\0' '\n' </proc/$pid/environ | grep -E 'KEPT|^GO' | sort); done
systemctl show --property=MemoryMax killed
`
	result := guest.Run(t, spec)
	for _, want := range []string{
		"before: 3", "warning oom-killed",
		"variables: ALSO_KEPT=yes GOMAXPROCS=1 KEPT=yes", "variables: GOMEMLIMIT=115MiB KEPT=yes", "variables: GOMEMLIMIT=43MiB", "MemoryMax=50331648",
	} {
		if result.Status != 0 || !strings.Contains(result.Output, want) {
			t.Fatalf("want %q; status %d:\n%s", want, result.Status, result.Output)
		}
	}
}
