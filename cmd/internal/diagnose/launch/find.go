package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// The exit statuses that shells use for the same failures.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// findProgram looks for a program as a shell does.
func findProgram(name string) (string, error) {
	if _, hasPath := os.LookupEnv("PATH"); !hasPath && filepath.Base(name) == name {
		for _, dir := range []string{"/bin", "/usr/bin"} { // the C library's default
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path, nil
			}
		}
	}
	path, err := exec.LookPath(name)
	switch {
	case err == nil, errors.Is(err, exec.ErrDot): // the user has put "." on the PATH
		return path, nil
	case errors.Is(err, fs.ErrNotExist), name == "":
		return "", cli.WithStatus(exitNotFound, fmt.Errorf("cannot run %q: there is no such file", name))
	case !errors.Is(err, exec.ErrNotFound):
		return "", cannotRun(name, errors.Unwrap(err))
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return "", cannotRun(filepath.Join(dir, name), fs.ErrPermission)
		}
	}
	return "", cli.WithStatus(exitNotFound, fmt.Errorf("cannot run %q: not found on the PATH; give its full path", name))
}

func cannotRun(path string, cause error) error {
	if errors.Is(cause, fs.ErrNotExist) {
		return cli.WithStatus(exitNotFound, fmt.Errorf("cannot run %q: its interpreter or dynamic loader is not found; in a scratch image, build it with CGO_ENABLED=0", path))
	}
	return cli.WithStatus(exitCannotRun, fmt.Errorf("cannot run %q: %w; it must be an executable file for this machine", path, cause))
}
