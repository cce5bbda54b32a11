package host

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// digestOf digests the executable, and the executables and scripts that its
// arguments name. Other files may be data that the program itself changes.
func digestOf(args []string) (string, error) {
	executable, err := exec.LookPath(args[0])
	if err != nil {
		return "", err
	}
	scripts := []string{".sh", ".bash", ".py", ".rb", ".js", ".jar", ".go"}
	words := strings.FieldsFunc(strings.Join(args[1:], " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) })
	all := sha256.New()
	for _, path := range slices.Concat([]string{executable}, words) {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 && !slices.Contains(scripts, filepath.Ext(path)) {
			continue
		}
		own := sha256.New()
		// A program may be run without being readable.
		if f, err := os.Open(path); err == nil {
			_, _ = io.Copy(own, f)
			_ = f.Close()
		}
		all.Write(own.Sum(nil))
	}
	return fmt.Sprintf("sha256:%x", all.Sum(nil)), nil
}
