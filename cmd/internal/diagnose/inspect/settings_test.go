package inspect_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
)

func findingOf(p *doctor.Process, code string) doctor.Finding {
	for _, f := range p.Findings {
		if f.Code == code {
			return f
		}
	}
	return doctor.Finding{}
}

func TestTheProcesssOwnSettingsAreChecked(t *testing.T) {
	host := newFakeHost(t)
	cases := []struct{ entry, want string }{
		{"FITPROCS_MODE=folow", `bad FITPROCS_MODE="folow": want follow`},
		{"FITPROCS_MDOE=once", "check its spelling"},
		{"fitprocs_mode=once", "check its spelling"},
		{"FITPROCS_\xff\x1b=\xfe", "check its spelling"},
		{"FITPROCS_MEMORY_RESERVE=2Gi", "want less than the memory limit of 1GiB"},
		{"FITPROCS_CPU_LIMIT=/etc/podinfo/cpu", "read /etc/podinfo/cpu: no such file"},
		{"FITPROCS_MODE=once", ""},
		{"FITPROCS_SERVICE_HOST=fitprocs", ""},
	}
	for i, c := range cases {
		host.add(i+1, host.program, podGroup(i+1), c.entry)
	}
	found := host.scan(&inspect.Scanner{})
	for i, c := range cases {
		if f := findingOf(found[i+1], "bad-setting"); !strings.Contains(f.Message, c.want) || (c.want == "") != (f.Change.Unset == nil) {
			t.Errorf("%q: got %+v", c.entry, f)
		}
	}
}

func TestDownwardFilesAreReadInTheProcesssOwnRoot(t *testing.T) {
	host := newFakeHost(t)
	outside := host.root + "/outside"
	host.write("/outside", "250")
	for pid, path := range []string{1: "/var/run/podinfo/cpu:1m", 2: outside + ":1m", 3: "/../../../outside:1m", 4: "/link:1m", 5: "/text"} {
		if pid == 0 {
			continue
		}
		host.add(pid, host.program, podGroup(pid), "FITPROCS_CPU_LIMIT="+path)
		host.write(host.file(pid, "root/run/podinfo/cpu"), "500\n")
		host.write(host.file(pid, "root/text"), "hunter2")
		host.must(os.Mkdir(host.root+host.file(pid, "root/var"), 0o755))
		host.must(os.Symlink("/run", host.root+host.file(pid, "root/var/run")))
		host.must(os.Symlink(outside, host.root+host.file(pid, "root/link")))
	}
	for pid, p := range host.scan(&inspect.Scanner{}) {
		if pid == 1 && (p.CPU.Cores != 0.5 || p.CPU.Source != "/var/run/podinfo/cpu" || p.GOMAXPROCS.Fit != 1) {
			t.Errorf("got %+v", p)
		}
		if pid > 1 && (p.CPU.Cores != 2 || findingOf(p, "bad-setting").Code == "" || strings.Contains(fmt.Sprint(p.Findings, p.Notes), "hunter2")) {
			t.Errorf("got %+v", p)
		}
	}
}

func TestOnlyOurOwnVariablesLeadToECS(t *testing.T) {
	var calls atomic.Int32
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		_, _ = io.WriteString(w, `{"Limits": {"CPU": 0.01, "Memory": 20}}`)
	}))
	defer agent.Close()
	const variable = "ECS_CONTAINER_METADATA_URI_V4"
	t.Setenv(variable, agent.URL)

	host := newFakeHost(t)
	host.add(1, host.program, podGroup(1), variable+"="+agent.URL)
	host.scan(&inspect.Scanner{})
	t.Setenv("FITPROCS_MODE", "off")
	if _, _ = inspect.Self(t.Context(), inspect.WhatIf{}); calls.Load() > 0 {
		t.Error("the agent was asked for another process, or with fitprocs off")
	}
	t.Setenv("FITPROCS_MODE", "")
	if s, _ := inspect.Self(t.Context(), inspect.WhatIf{}); s.Plan.Procs.Wanted != 1 || s.Plan.Memory.Wanted != 18<<20 {
		t.Errorf("got %+v", s.Plan)
	}
}
