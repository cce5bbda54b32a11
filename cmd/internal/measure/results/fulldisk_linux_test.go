package results

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestSaveSurvivesAFullDisk(t *testing.T) {
	testenv.Root(t)
	dir, r := t.TempDir(), mustParse(t)
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=128k"); err != nil {
		testenv.Lack(t, "mount", "cannot mount a small tmpfs: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, 0) })
	if err := Save(dir, r); err != nil {
		t.Fatal(err)
	}
	r.Command = strings.Repeat("x", 256<<10)
	if err := Save(dir, r); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Save gives %v", err)
	}
	back, err := Load(dir)
	if entries, _ := os.ReadDir(dir); err != nil || back.Command != "fitprocs sweep" || len(entries) != 1 {
		t.Errorf("the directory holds %v, and loading gives %v", entries, err)
	}
}
