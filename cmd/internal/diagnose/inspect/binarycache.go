package inspect

import (
	"io/fs"
	"os"
	"sync"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
)

// binaryCache keeps the analysis of each executable, and forgets it after a scan in
// which no process runs that executable.
type binaryCache struct {
	mu            sync.Mutex
	current, last map[fileStamp][]cachedBinary
}

type fileStamp struct{ size, modified int64 }

type cachedBinary struct {
	file   fs.FileInfo
	binary *gobinary.Binary
	err    error
}

func (c *binaryCache) startScan() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last, c.current = c.current, map[fileStamp][]cachedBinary{}
}

func stampOf(file fs.FileInfo) fileStamp { return fileStamp{file.Size(), file.ModTime().UnixNano()} }

func (c *binaryCache) read(path string, file fs.FileInfo) (*gobinary.Binary, error) {
	if known, ok := c.lookup(file); ok {
		return known.binary, known.err
	}
	fresh := cachedBinary{file: file}
	err := withFile(path, func(f *os.File) error {
		if opened, err := f.Stat(); err != nil || !os.SameFile(opened, file) {
			return errChanged
		}
		fresh.binary, fresh.err = gobinary.Read(f, file.Size())
		return nil
	})
	if err != nil {
		return nil, err // not cached, since another process's link to the file may work
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current[stampOf(file)] = append(c.current[stampOf(file)], fresh)
	return fresh.binary, fresh.err
}

func (c *binaryCache) lookup(file fs.FileInfo) (cachedBinary, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stamp := stampOf(file)
	for _, known := range c.current[stamp] {
		if os.SameFile(known.file, file) {
			return known, true
		}
	}
	for _, known := range c.last[stamp] {
		if os.SameFile(known.file, file) {
			c.current[stamp] = append(c.current[stamp], known)
			return known, true
		}
	}
	return cachedBinary{}, false
}
