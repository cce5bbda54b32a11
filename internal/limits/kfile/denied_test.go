package kfile

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestADeniedFileIsTriedLessAndLess(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "quota"), nil, 0o400); err != nil {
		t.Fatal(err)
	}
	var buf Buffer
	var tried []int
	read := func(n int, cause error) error {
		file := Kernel(dir, "quota") // a new File each time, as after locating again
		return buf.Attempt(&file, func() error {
			if tried = append(tried, n); cause == nil {
				return nil
			}
			return file.Fail(cause)
		})
	}
	for n := 0; n < 1100; n++ {
		if err := read(n, syscall.EACCES); !Denied(err) {
			t.Fatalf("read %d: %v", n, err)
		}
	}
	if want := []int{0, 2, 5, 10, 19, 36, 69, 134, 263, 520, 777, 1034}; !slices.Equal(tried, want) {
		t.Errorf("tried at %v, want %v", tried, want)
	}

	if err := os.Chmod(filepath.Join(dir, "quota"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := read(0, nil); err != nil {
		t.Errorf("after a chmod: %v", err)
	}
	tried = nil
	for n := 0; n < 3; n++ {
		_ = read(n, syscall.EMFILE)
	}
	if len(tried) != 3 {
		t.Errorf("other faults were tried only at %v", tried)
	}
}
