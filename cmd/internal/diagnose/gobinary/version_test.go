package gobinary

import (
	"bytes"
	"runtime"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestParseVersion(t *testing.T) {
	for recorded, want := range map[string]string{
		"go1.26.8":                          "go1.26.8",
		"go1.25rc1":                         "go1.25rc1",
		"go1.26.8 X:boringcrypto":           "go1.26.8",
		"go1.26.8-X:nodwarf5":               "go1.26.8",
		"go1.24.2-microsoft":                "go1.24.2",
		"go1.24.2+vendor":                   "go1.24.2",
		"go1.21.13 (Red Hat 1.21.13-3.el9)": "go1.21.13",
		"devel go1.27-abcdef Mon Jan 5":     "go1.27",
		"go1.27-devel_abcdef":               "go1.27",
		"devel +abcdef Mon Jan 5":           UnknownVersion,
		"cargo1.5":                          UnknownVersion,
		"go1.x":                             UnknownVersion,
		"v2.3.4":                            UnknownVersion,
		"":                                  UnknownVersion,
	} {
		if got, toolchain := parseVersion(recorded); got != want || (toolchain.Minor == 0) != (want == UnknownVersion) {
			t.Errorf("%q: got %q, %v, want %q", recorded, got, toolchain, want)
		}
	}
}

func TestTheCodeBeatsTheVersion(t *testing.T) {
	current, _ := parseVersion(runtime.Version())
	for _, c := range []struct {
		tool, recorded, want string
		recounts             bool
	}{
		{"go", "unknown", UnknownVersion, true},
		{"go", "go1.20.3", UnknownVersion, true},
		{"go", current + "-microsoft", current, true},
		{"/usr/lib/go-1.19/bin/go", "unknown", UnknownVersion, false},
		{"/usr/lib/go-1.19/bin/go", "go1.26.1", UnknownVersion, false},
		{"/usr/lib/go-1.19/bin/go", "go1.16", UnknownVersion, false},
	} {
		t.Run(c.recorded, func(t *testing.T) {
			b := mustLocate(t, build(t, testenv.Tool(t, c.tool), nil, "-ldflags=-X runtime.buildVersion="+c.recorded))
			if b.GoVersion != c.want || b.Toolchain.CanReadCPULimit() != c.recounts || b.Toolchain.Minor < 19 || !b.Predictable() {
				t.Errorf("got %+v", b)
			}
		})
	}
}

func TestNothingIsClaimedOfUnreadableCodeWithNoVersion(t *testing.T) {
	b, err := read(build(t, "go", []string{"GOARCH=386"}, "-ldflags=-X runtime.buildVersion=unknown"))
	if err != nil || b.Problem == nil || b.Toolchain.Minor != 0 || b.Predictable() {
		t.Errorf("got %+v, %v", b, err)
	}
}

func FuzzReadLoaded(f *testing.F) {
	header := build(f, "go", nil)[:1024]
	f.Add("00000000-00001000 r-xp 00000000 00:00 0 \n00001000-10001000 ---p 00000000 fe:01 7   /a b", header)
	f.Fuzz(func(t *testing.T, maps string, memory []byte) {
		mappings, _ := ReadMappings(strings.NewReader(maps))
		if b, _, err := ReadLoaded(bytes.NewReader(memory), mappings); err == nil && b.vars.gomaxprocs == 0 {
			t.Errorf("found %+v without its variables", b)
		}
	})
}
