//go:build !linux

package kfile

import (
	"errors"
	"io"
	"os"
)

// Other systems only ever read copied trees.

type handle struct{ file *os.File }

var noHandle handle

func open(f *File) (handle, error) {
	file, err := os.Open(f.osPath())
	return handle{file}, errors.Unwrap(err)
}

func stat(f *File) (info, error) {
	found, err := os.Stat(f.osPath())
	if err != nil {
		return info{}, errors.Unwrap(err)
	}
	return info{regular: found.Mode().IsRegular(), size: found.Size(), mode: uint32(found.Mode())}, nil
}

func (h handle) read(p []byte) (int, error) {
	n, err := h.file.Read(p)
	if errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, errors.Unwrap(err)
}

func (h handle) close() { _ = h.file.Close() }

// Watch tells when a mount table has changed, which a copy never does.
type Watch struct{}

// NewWatch starts to watch a mountinfo file.
func NewWatch(*File) (*Watch, error) { return &Watch{}, nil }

// Changed reports false.
func (*Watch) Changed() bool { return false }

// Close does nothing.
func (*Watch) Close() {}
