// Package kfile reads small files in /proc and in cgroup file systems. It is made for
// polling: a repeated read allocates nothing, no descriptor stays open between reads,
// and a FIFO or device in place of a file cannot block it.
package kfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

// Files above these sizes are refused. The largest real file given to Read is a few KiB.
// Lines reads mountinfo, which is about 15 MiB with 100,000 mounts.
const (
	MaxSize      = 1 << 20  // for Read
	MaxLinesSize = 64 << 20 // for Lines
)

// ErrRefused marks a file that is too large or is not a regular file.
var ErrRefused = errors.New("refused")

// File names a file below a root. It is not safe for concurrent use.
type File struct {
	full    string // root, path and a NUL, ready for the system call
	rootLen int
	trusted bool
	lastErr *fs.PathError // returned again as long as the cause stays the same
}

// Kernel names dir/name on this machine's own /proc or cgroup file system.
func Kernel(dir, name string) File {
	f := Untrusted("", dir, name)
	f.trusted = true
	return f
}

// Untrusted names root/dir/name in a tree that may hold anything.
func Untrusted(root, dir, name string) File {
	sep := "/"
	if dir == "" || dir == "/" {
		sep = ""
	}
	return File{full: root + dir + sep + name + "\x00", rootLen: len(root)}
}

// Path returns the file's path without the root.
func (f *File) Path() string { return f.full[f.rootLen : len(f.full)-1] }

func (f *File) osPath() string { return f.full[:len(f.full)-1] }

// Fail returns an error that names the file. The same cause gives the identical error
// value, so that a persistent failure allocates nothing and two readings still compare
// as equal.
func (f *File) Fail(cause error) error {
	if f.lastErr == nil || f.lastErr.Err != cause { //nolint:errorlint // identity is the point
		f.lastErr = &fs.PathError{Op: "read", Path: f.osPath(), Err: cause}
	}
	return f.lastErr
}

// Failed reports whether err is this file's latest error.
func (f *File) Failed(err error) bool {
	return err == error(f.lastErr) //nolint:errorlint // identity is the point
}

// Malformed returns an error that quotes the start of the file's content, and says what
// was expected.
func (f *File) Malformed(content []byte, want string) error {
	content = bytes.TrimSpace(content)
	return f.Fail(malformedError{string(content[:min(len(content), 40)]), want})
}

type malformedError struct{ got, want string }

func (e malformedError) Error() string {
	return fmt.Sprintf("it holds %q, but should hold %s", e.got, e.want)
}

// Missing reports whether err, from this package, means that there is no
// such file.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

var (
	errNotRegular       = fmt.Errorf("%w: not a regular file", ErrRefused)
	errTooLarge         = fmt.Errorf("%w: larger than %d MiB", ErrRefused, MaxSize>>20)
	errTooLargeForLines = fmt.Errorf("%w: larger than %d MiB", ErrRefused, MaxLinesSize>>20)
)

// info is what stat tells of a file.
type info struct {
	regular        bool
	size           int64
	mode, uid, gid uint32
}

func (f *File) open(limit int64, tooLarge error) (handle, error) {
	if !f.trusted {
		// Check the type first, because just opening a device can have side effects.
		found, err := stat(f)
		switch {
		case err != nil:
			return noHandle, f.Fail(err)
		case !found.regular:
			return noHandle, f.Fail(errNotRegular)
		case found.size > limit:
			return noHandle, f.Fail(tooLarge)
		}
	}
	h, err := open(f)
	if err != nil {
		return noHandle, f.Fail(err)
	}
	return h, nil
}

// Buffer is scratch space for reads. The zero value is ready.
type Buffer struct {
	data   []byte
	whole  *File // the file that data holds in full, after Lines
	denied map[string]*denial

	// Refusal is the first error that wrapped ErrRefused.
	Refusal error
}

// Note records err in Refusal if it is the first to wrap ErrRefused. It returns err.
func (b *Buffer) Note(err error) error {
	if b.Refusal == nil && errors.Is(err, ErrRefused) {
		b.Refusal = err
	}
	return err
}

// Read returns the content of f, which is valid until b is used again.
func (b *Buffer) Read(f *File) ([]byte, error) {
	var h handle
	err := b.Attempt(f, func() (err error) {
		h, err = f.open(MaxSize, errTooLarge)
		return err
	})
	if err != nil {
		return nil, b.Note(err)
	}
	defer h.close()
	b.data, b.whole = b.data[:0], nil
	for {
		n, err := b.fill(h, 512)
		switch {
		case err != nil:
			return nil, f.Fail(err)
		case len(b.data) > MaxSize:
			return nil, b.Note(f.Fail(errTooLarge))
		case n == 0:
			return b.data, nil
		}
	}
}

// Lines calls visit with each line of f. It needs memory for the longest line
// only. A small file stays in b, so a second pass over it is free.
func (b *Buffer) Lines(f *File, visit func(line []byte)) error {
	if b.whole == f {
		visitLast(visitLines(b.data, visit), visit)
		return nil
	}
	h, err := f.open(MaxLinesSize, errTooLargeForLines)
	if err != nil {
		return err
	}
	defer h.close()
	const keep = 64 << 10
	b.data, b.whole = b.data[:0], nil
	for total := 0; ; {
		n, err := b.fill(h, 8<<10)
		total += n
		switch {
		case err != nil:
			return f.Fail(err)
		case total > MaxLinesSize:
			return f.Fail(errTooLargeForLines)
		case n == 0:
			visitLast(visitLines(b.data, visit), visit)
			if total == len(b.data) {
				b.whole = f
			}
			return nil
		case total > keep && bytes.IndexByte(b.data[len(b.data)-n:], '\n') >= 0:
			b.data = b.data[:copy(b.data, visitLines(b.data, visit))]
		}
	}
}

// fill reads once, after making room if there is none.
func (b *Buffer) fill(h handle, atLeast int) (int, error) {
	if len(b.data) == cap(b.data) {
		b.data = slices.Grow(b.data, max(atLeast, len(b.data)))
	}
	n, err := h.read(b.data[len(b.data):cap(b.data)])
	b.data = b.data[:len(b.data)+n]
	return n, err
}

// visitLines visits the finished lines of data and returns the rest.
func visitLines(data []byte, visit func([]byte)) []byte {
	for {
		end := bytes.IndexByte(data, '\n')
		if end < 0 {
			return data
		}
		visit(data[:end])
		data = data[end+1:]
	}
}

func visitLast(line []byte, visit func([]byte)) {
	if len(line) > 0 {
		visit(line)
	}
}

// HasEntries reports whether f is a directory with something in it.
func (f *File) HasEntries() bool {
	if info, err := os.Stat(f.osPath()); err != nil || !info.IsDir() {
		return false
	}
	dir, err := os.Open(f.osPath())
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) > 0
}

// Exists returns an error unless there is such a file.
func (b *Buffer) Exists(f *File) error {
	return b.Attempt(f, func() error {
		if _, err := stat(f); err != nil {
			return f.Fail(err)
		}
		return nil
	})
}
