package inspect

import (
	"maps"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestReadEnviron(t *testing.T) {
	entries := []string{
		"SECRET=1", "GOMAXPROCS=3", "GOMAXPROCS=4", "GOGC", "GOGCX=1", "FITPROCS_MODE=a=b",
		"LONG=" + strings.Repeat("x", maxVariable-len("LONG=")) + "GODEBUG=secret", "GOMEMLIMIT=1GiB",
	}
	got, err := readEnviron(strings.NewReader(strings.Join(entries, "\x00")))
	if want := (map[string]string{"GOMAXPROCS": "3", "FITPROCS_MODE": "a=b", "GOMEMLIMIT": "1GiB"}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := readEnviron(strings.NewReader(strings.Repeat("x", maxEnviron+1))); err == nil {
		t.Error("an environment over the limit was read")
	}
}

func FuzzReadEnviron(f *testing.F) {
	f.Add("A=1\x00GOGC=\x1b\x00FITPROCS_\xff=2")
	f.Fuzz(func(t *testing.T, environ string) {
		env, _ := readEnviron(strings.NewReader(environ))
		for name, value := range env {
			if !isKeptVariable([]byte(name), 0) || !strings.Contains("\x00"+validUTF8(environ), "\x00"+name+"="+value) {
				t.Errorf("kept %q=%q", name, value)
			}
			if shown := Printable(name + value); !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) {
				t.Errorf("would show %q", shown)
			}
		}
	})
}

func TestOwnerOf(t *testing.T) {
	id, uid := strings.Repeat("ab", 32), "0f3c1c52-7d1e-4b0a-9a55-0123456789ab"
	slice := "kubepods-besteffort-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice"
	task := strings.Repeat("c", 32)
	for path, want := range map[string]Owner{
		"/": {},
		"/user.slice/user-1000.slice/session-3.scope": {},
		"/system.slice/etcd.service":                  {Unit: "etcd.service"},
		"/docker/" + id:                               {ContainerID: id},
		"/system.slice/docker-" + id + ".scope":       {ContainerID: id},
		"/../" + id:                                   {ContainerID: id},
		"/user.slice/user@1000.service/libpod-" + id + ".scope/container":     {ContainerID: id},
		"/machine.slice/libpod-conmon-" + id + ".scope":                       {},
		"/kubepods/burstable/pod" + uid + "/" + id:                            {ContainerID: id, PodUID: uid},
		"/kubepods.slice/" + slice + "/crio-" + id + ".scope":                 {ContainerID: id, PodUID: uid},
		"/system.slice/containerd.service/" + slice + ":cri-containerd:" + id: {ContainerID: id, PodUID: uid},
		"/ecs/" + task + "/" + task + "-123456":                               {ContainerID: task + "-123456"},
	} {
		if got := ownerOf(path); got != want {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
}

func FuzzOwnerOf(f *testing.F) {
	f.Add("/kubepods/pod0f3c1c52-7d1e-4b0a-9a55-0123456789ab/" + strings.Repeat("ab", 32))
	f.Add("/a\n\xff.service")
	f.Fuzz(func(t *testing.T, path string) {
		if label := ownerOf(path).Label(); !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl) {
			t.Errorf("would show %q", label)
		}
	})
}
