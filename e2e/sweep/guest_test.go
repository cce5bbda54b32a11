//go:build linux

package sweep

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/internal/guest"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// guestScript sweeps with the runner in $1: a server, a busy batch program,
// one that goes over its memory, and a sweep that is killed.
const guestScript = `
cd $(mktemp -d)
sweep="fitprocs sweep --runner $1 --rounds 1 --procs 2"
$sweep --out a --cpus 1.5 --memory 128Mi --duration 1s --timeout 1m --workload hash
echo "server: $?" $(grep -E '"(program|generator)_cpus"' a/results.json)
$sweep --out b --cpus 0.2 --period 50ms --metric '^([0-9]+) 50000' --better higher \
	sh -c 'cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/cpu.max; timeout 2 sh -c "while :; do :; done"; true'
echo "batch: $?" $(grep -E '"(metric|cpu_cores|throttled_periods)": [0-9]' b/results.json)
$sweep --out c --memory 16Mi dd if=/dev/zero of=/dev/null bs=64M count=1
$sweep --out d --cpus 0.5 sh -c 'setsid sleep 600 & echo $! > daemon; exec sleep 600' &
until [ -s daemon ]; do sleep 1; done
kill -9 $!; wait
$sweep --out e --cpus 0.5 true
sleep 1
echo "left:" $(find /sys/fs/cgroup -name 'fitprocs-*'; grep -s sleeping /proc/$(cat daemon)/status) .
`

func checkGuest(t *testing.T, output, runner string) {
	t.Helper()
	for _, want := range []string{
		`with a CPU limit of 1.5 \(` + runner + `\)`,
		`server: 0 "program_cpus": "0-5", "generator_cpus": "6-7"`,
		`batch: 0 "metric": 10000, "cpu_cores": 0\.[012]\d*, "throttled_periods": [1-9]`,
		`the program failed \(signal: (killed|terminated)\)`,
		`left: \.`,
	} {
		if !regexp.MustCompile(want).MatchString(output) {
			t.Fatalf("the output lacks %s:\n%s", want, output)
		}
	}
}

// guestSpec holds the command and the given texts, by their paths.
func guestSpec(t *testing.T, texts map[string]string) guest.Spec {
	testenv.Slow(t)
	guest.Require(t)
	spec := guest.Spec{Programs: []string{testenv.Build(t, commandPackage, "GOARCH=amd64")}}
	texts["/sweeps"] = guestScript
	spec.AddTexts(t, texts)
	return spec
}

func TestCgroupV2Runner(t *testing.T) {
	spec := guestSpec(t, map[string]string{})
	// As on a real host, the sweep starts in a cgroup that cannot take children.
	spec.Script = `ip link set lo up
mkdir /sys/fs/cgroup/login; echo $$ > /sys/fs/cgroup/login/cgroup.procs
echo -cpu -memory > /sys/fs/cgroup/cgroup.subtree_control
sh /sweeps cgroup`
	checkGuest(t, guest.Run(t, spec).Output, "cgroup v2")
}

// TestSystemdRunner boots this machine's systemd, and sweeps as root and then
// as a user with a manager of their own.
func TestSystemdRunner(t *testing.T) {
	const divider = "as a user"
	spec := guestSpec(t, map[string]string{
		"/etc/systemd/user/default.target": "[Unit]\nDefaultDependencies=no\n",
		"/etc/systemd/user/sweeps.service": guest.Service + "Environment=PATH=/usr/local/bin:/usr/bin:/bin\nExecStart=/bin/sh -c 'sh /sweeps systemd >/tmp/log 2>&1; touch /tmp/done'\n",
		"/etc/systemd/system/user.service": guest.Service + "User=user\nDelegate=cpu memory\nRuntimeDirectory=user/1000\nEnvironment=XDG_RUNTIME_DIR=/run/user/1000\n" +
			"ExecStart=" + guest.Systemd + " --user --unit=sweeps.service\n",
	})
	spec.UseSystemd(t)
	spec.Script = fmt.Sprintf(`chmod 755 /; chmod 1777 /tmp
sh /sweeps systemd
echo %s
systemctl start user.service
until [ -e /tmp/done ] || ! systemctl -q is-active user.service; do sleep 1; done
cat /tmp/log`, divider)
	root, user, _ := strings.Cut(guest.Run(t, spec).Output, divider)
	checkGuest(t, root, "systemd scope, cgroup v2")
	checkGuest(t, user, "systemd scope, cgroup v2")
}
