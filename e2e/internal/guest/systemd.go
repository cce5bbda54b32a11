package guest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// Systemd is the path of systemd, here and in the guest.
const Systemd = "/lib/systemd/systemd"

// Service begins a unit that needs none of the units which the guest lacks.
const Service = "[Unit]\nDefaultDependencies=no\n[Service]\n"

// AddTexts adds files with the given texts, by their paths in the guest.
func (s *Spec) AddTexts(t testing.TB, texts map[string]string) {
	if s.Files == nil {
		s.Files = map[string]string{}
	}
	for path, text := range texts {
		s.Files[path] = filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(s.Files[path], []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// UseSystemd boots this machine's systemd, which runs the script as a service. The guest
// then has a user called user.
func (s *Spec) UseSystemd(t testing.TB) {
	if _, err := os.Stat(Systemd); err != nil {
		testenv.Lack(t, "systemd", "%v", err)
	}
	s.AddTexts(t, map[string]string{
		"/etc/passwd":                        "root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n",
		"/etc/group":                         "root:x:0:\nuser:x:1000:\n",
		"/etc/os-release":                    "ID=guest\n",
		"/etc/systemd/system/script.service": Service + "ExecStart=/run-script\n",
	})
	programs := []string{Systemd, testenv.Tool(t, "systemd-run"), testenv.Tool(t, "systemctl")}
	if executor := Systemd + "-executor"; exec.Command(executor, "--version").Run() == nil { // from release 255
		programs = append(programs, executor)
	}
	for _, program := range programs {
		libraries, err := exec.Command("ldd", program).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range append(strings.Fields(string(libraries)), program) {
			if path = strings.TrimSuffix(path, ":"); filepath.IsAbs(path) {
				s.Files[path] = path
			}
		}
	}
	s.Init = Systemd + " --system --unit=script.service"
}
