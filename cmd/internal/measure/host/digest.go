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
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// digests remembers the digests of files, since a program is large and starts often.
type digests struct{ known map[fileVersion][]byte }

type fileVersion struct {
	path     string
	size     int64
	modified time.Time
}

// Identify digests the executable, and the executables and scripts that its
// arguments name. Other files may be data that the program itself changes.
func (d *digests) Identify(l testbed.Launch) (string, error) {
	executable, err := exec.LookPath(l.Args[0])
	if err != nil {
		return "", err
	}
	scripts := []string{".sh", ".bash", ".py", ".rb", ".js", ".jar", ".go"}
	words := strings.FieldsFunc(strings.Join(l.Args[1:], " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) })
	all := sha256.New()
	for _, path := range slices.Concat([]string{executable}, words) {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 && !slices.Contains(scripts, filepath.Ext(path)) {
			continue
		}
		all.Write(d.of(fileVersion{path, info.Size(), info.ModTime()}))
	}
	return fmt.Sprintf("sha256:%x", all.Sum(nil)), nil
}

func (d *digests) of(file fileVersion) []byte {
	if d.known == nil {
		d.known = map[fileVersion][]byte{}
	}
	if d.known[file] == nil {
		digest := sha256.New()
		// A program may be run without being readable.
		if f, err := os.Open(file.path); err == nil {
			_, _ = io.Copy(digest, f)
			_ = f.Close()
		}
		d.known[file] = digest.Sum(nil)
	}
	return d.known[file]
}
