//go:build linux

package cluster

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

func cachePath(name string) (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "fitprocs", "kube")
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o755)
}

// cached returns the directory that build filled from these inputs, and calls
// build only if there is none. A build that did not finish is never used.
func cached(name string, inputs []string, build func(dir string) error) (string, error) {
	key := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	dir, err := cachePath(fmt.Sprintf("%s-%x", name, key[:8]))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial := filepath.Join(filepath.Dir(dir), name+".partial")
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o755)); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := build(partial); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

// Lock claims the cluster and its cache until the result is closed or the
// process ends, so that one run cannot remove another's cluster.
func Lock() (io.Closer, error) {
	path, err := cachePath("lock")
	if err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, fmt.Errorf("another run is using the test cluster: locking %s: %w", path, err)
	}
	return file, nil
}
