package doctor

import (
	"reflect"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
)

func placeAt(cgroup, limitOn string) Place {
	return Place{
		Cgroup: cgroup, Period: 100 * time.Millisecond,
		CPU: inspect.Cgroup{Path: limitOn, File: "/cg" + limitOn + "/cpu.max"}, Memory: inspect.Cgroup{Path: limitOn, File: "/cg" + limitOn + "/memory.max"},
	}
}

func TestRender(t *testing.T) {
	const session = "/user.slice/user-7.slice/user@7.service/app.slice"
	shell, service, user := placeAt("/a b", "/a b"), placeAt("/system.slice/a;b.service", "/system.slice/a;b.service"), placeAt(session+"/a.service", session+"/a.service")
	docker := placeAt("/system.slice/docker-abc.scope", "/system.slice/docker-abc.scope")
	docker.ContainerID = "abc"
	someSwap, anySwap := docker, docker
	someSwap.Swap, anySwap.Swap = 4, -1
	readOnly, shortPeriod, pod, unnamedPod := shell, docker, docker, docker
	readOnly.CPU.ReadOnly, shortPeriod.Period = true, 50*time.Millisecond
	pod.InPod, pod.Namespace, pod.Pod, unnamedPod.InPod = true, "shop", "web-0", true
	cpu, parent, procs, remove := Change{CPULimit: 1.5}, Change{CPULimit: 1.5, OnParent: true}, setting("GOMAXPROCS", "1"), Change{Unset: []string{"GOGC"}}
	for _, c := range []struct {
		change Change
		place  Place
		want   string
	}{
		{cpu, shell, `echo 150000 > '/cg/a b/cpu.max'`},
		{cpu, readOnly, `# raise the CPU limit to 1.5 in whatever configures this cgroup, since its files cannot be written from here`},
		{procs, shell, `GOMAXPROCS=1  # make this change in the program's environment, then restart it`},
		{Change{Unset: []string{"FITPROCS_$(x)"}}, shell, `unset 'FITPROCS_$(x)'  # make this change in the program's environment, then restart it`},
		{Change{Code: "f()", Advice: "or not"}, shell, `# change the program's source, then rebuild and restart it: f(); or not`},

		{cpu, docker, `docker update --cpus 1.5 abc 2>/dev/null || docker update --cpu-quota 150000 abc`},
		{cpu, shortPeriod, `docker update --cpu-quota 75000 abc`},
		{Change{MemoryLimit: 9}, docker, `docker update --memory 9 --memory-swap 9 abc`},
		{Change{MemoryLimit: 9}, someSwap, `docker update --memory 9 --memory-swap 13 abc`},
		{Change{MemoryLimit: 9, CPULimit: 2}, anySwap, `docker update --memory 9 --memory-swap -1 abc && { docker update --cpus 2 abc 2>/dev/null || docker update --cpu-quota 200000 abc; }`},
		{Merge(procs, remove), docker, `# recreate the container with --env GOMAXPROCS=1, and without GOGC, or with --env GOGC= if its image sets that (a restart alone keeps the old variables)`},
		{Merge(procs, Change{MemoryLimit: 9}), docker, `docker update --memory 9 --memory-swap 9 abc  # recreate the container with --memory 9 --memory-swap 9 --env GOMAXPROCS=1 (a restart alone keeps the old variables)`},

		{cpu, service, `systemctl set-property -- 'a;b.service' CPUQuota=150%`},
		{cpu, user, `systemctl --user set-property -- a.service CPUQuota=150%  # run this as user 7`},
		{parent, placeAt("/web.slice/a.service", "/web.slice"), `systemctl set-property -- web.slice CPUQuota=150%`},
		{parent, placeAt(user.Cgroup, session), `systemctl --user set-property -- app.slice CPUQuota=150%  # run this as user 7`},
		{parent, placeAt(user.Cgroup, "/user.slice/user-7.slice/user@7.service"), `systemctl set-property -- user@7.service CPUQuota=150%`},
		{procs, service, `mkdir -p /etc/systemd/system/'a;b.service.d' && printf '%s\n' 'GOMAXPROCS="1"' > /etc/systemd/system/'a;b.service.d'/zz-fitprocs-GOMAXPROCS.env` +
			` && printf '%s\n' '[Service]' 'Environment="GOMAXPROCS=1"' 'EnvironmentFile=-/etc/systemd/system/a;b.service.d/zz-fitprocs-GOMAXPROCS.env'` +
			` > /etc/systemd/system/'a;b.service.d'/zz-fitprocs-GOMAXPROCS.conf && systemctl daemon-reload && systemctl restart -- 'a;b.service'  # this restarts the service`},
		{remove, user, `mkdir -p ~/.config/systemd/user/a.service.d && printf '%s\n' '[Service]' 'UnsetEnvironment="GOGC"' > ~/.config/systemd/user/a.service.d/zz-fitprocs-GOGC.conf` +
			` && systemctl --user daemon-reload && systemctl --user restart -- a.service  # run this as user 7; this restarts the service`},
		{procs, placeAt(session+"/terminal.scope", ""), `GOMAXPROCS=1  # make this change in the program's environment, then restart it`},

		{Change{Restart: true}, docker, `docker restart abc`},
		{Change{Restart: true}, user, `systemctl --user restart -- a.service  # run this as user 7`},
		{Change{Restart: true}, shell, `# restart the program`},
		{Change{Restart: true}, pod, `kubectl fitprocs doctor -n shop pod/web-0  # this prints the command to roll out the pod's workload again, which restarts its pods`},

		{parent, pod, `kubectl fitprocs doctor -n shop pod/web-0  # this prints the command to raise the pod's CPU limit to 1.5 in the pod's workload, which restarts its pods`},
		{procs, unnamedPod, `# set GOMAXPROCS=1 in the pod's workload, such as its Deployment, which restarts its pods; kubectl fitprocs doctor prints the command for that`},
	} {
		if got := c.change.Render(c.place); got != c.want {
			t.Errorf("in %s:\n got %s\nwant %s", c.place.Cgroup, got, c.want)
		}
	}
}

func TestReconcile(t *testing.T) {
	one, four, remove := setting("GOMAXPROCS", "1"), setting("GOMAXPROCS", "4"), Change{Unset: []string{"GOMAXPROCS"}}
	small, large, parent := Change{CPULimit: 1}, Change{CPULimit: 2}, Change{CPULimit: 9, OnParent: true}
	reconcile(&four, &remove, &one, &small, &large, &parent)
	for _, c := range []Change{one, four, remove} {
		if c.Advice = ""; !reflect.DeepEqual(c, setting("GOMAXPROCS", "1")) {
			t.Errorf("got %+v", c)
		}
	}
	if small.CPULimit != 2 || large.CPULimit != 2 || parent.CPULimit != 9 || small.Set != nil {
		t.Errorf("got %+v, %+v and %+v", small, large, parent)
	}
}
