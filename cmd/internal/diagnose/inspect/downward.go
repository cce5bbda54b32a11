package inspect

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/fitprocs/fitprocs/internal/settings"
)

const maxAmountFile = 64

var (
	errNotSmallFile = errors.New("it was not read, because it is not a regular file of 1 to 64 bytes")
	errNoAmount     = errors.New("it does not hold a number")
)

// amountFiles holds the Downward API files that a process's settings name, by path.
type amountFiles map[string]amountFile

type amountFile struct {
	content []byte
	err     error
}

func readAmountFiles(procDir string, s settings.Settings) amountFiles {
	files := amountFiles{}
	for _, path := range []string{s.CPULimit.File.Path, s.MemoryLimit.File.Path, s.CPURequest.File.Path} {
		if path == "" {
			continue
		}
		content, err := readAmountFile(procDir, path)
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		if err != nil {
			err = &fs.PathError{Op: "read", Path: path, Err: err}
		}
		files[path] = amountFile{content, err}
	}
	return files
}

func (f amountFiles) read(path string) ([]byte, error) { return f[path].content, f[path].err }

// readAmountFile reads path as the process sees it. The process chose the path and we
// may be root, so it could try to make us reveal a file. Therefore links cannot lead
// out of its root, no device or kernel file is opened, and the content is returned
// only if it is a number.
func readAmountFile(procDir, path string) ([]byte, error) {
	if !filepath.IsAbs(path) {
		cwd, err := os.Readlink(procDir + "/cwd")
		if err != nil {
			return nil, err
		}
		path = cwd + "/" + path
	}
	root := filepath.Clean(procDir + "/root")
	resolved, err := securejoin.SecureJoin(root, path)
	if err != nil {
		return nil, err
	}
	info, err := os.Lstat(resolved)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxAmountFile {
		return nil, errNotSmallFile
	}
	f, err := os.OpenInRoot(root, "."+resolved[len(root):]) // in case a link has appeared meanwhile
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxAmountFile))
	if err != nil {
		return nil, err
	}
	const units = "kKmMgGtTpPeEiIbB "
	if number := bytes.TrimRight(bytes.TrimSpace(content), units); len(number) == 0 || len(bytes.Trim(number, "0123456789.")) > 0 {
		return nil, errNoAmount
	}
	return content, nil
}
