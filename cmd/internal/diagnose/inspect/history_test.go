package inspect

import (
	"maps"
	"strings"
	"testing"
	"time"
)

func TestParseKills(t *testing.T) {
	id := strings.Repeat("ab", 32)
	log := strings.ReplaceAll(`<6>[   10.000000] memory: usage 32768kB, limit 32768kB, failcnt 7
<6>[   10.000100] memory+swap: usage 32768kB, limit 65536kB, failcnt 0
<6>[   10.500000] oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=ID,mems_allowed=0,oom_memcg=/docker/ID,task_memcg=/docker/ID,task=app,pid=7,uid=0
<6>[   40.000000][ T1234] memory: usage 65536kB, limit 65536kB, failcnt 7
<6>[   40.000000][ T1234] oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=ID,mems_allowed=0,oom_memcg=/docker/ID,task_memcg=/docker/ID,task=a,task_memcg=/x,task=b,pid=7,uid=0
<6>oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),cpuset=/,mems_allowed=0,global_oom,task_memcg=/system.slice/a.service,task=a,pid=8,uid=0
<14>[   50.000000] oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),task_memcg=/forged,task=a,pid=8,uid=0
`, "ID", id)
	want := map[string]Kills{id: {Count: 2, Limit: 64 << 20, Ago: time.Minute}, "/system.slice/a.service": {Count: 1, OnFullMachine: true}}
	if got := parseKills(log, 100*time.Second); !maps.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
