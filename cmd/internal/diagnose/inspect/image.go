package inspect

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
)

// processImage is what a process runs: its executable, environment and memory. Reading
// any of them can be denied, and can block for as long as the process's file system or
// memory does.
type processImage struct {
	name   string
	file   fs.FileInfo
	binary *gobinary.Binary
	err    error // why binary is nil
	// loaded is where the Go runtime lies, if that is not in the executable.
	loaded gobinary.Mapping

	env    map[string]string
	envErr error
	// planEnv is env with the variables of WhatIf applied, and files holds the
	// Downward API files that it names.
	planEnv map[string]string
	files   amountFiles

	entry   uint64 // where the program starts in its memory
	live    gobinary.Live
	liveErr error
}

// readImage reads the process whose /proc directory is dir. It reads the environment
// of a program that is not Go only if the user named its PID. override replaces
// variables.
func readImage(dir string, cache *binaryCache, named bool, override map[string]string) processImage {
	var img processImage
	exe := dir + "/exe" // opens the file even if it is deleted or in another mount namespace
	if target, err := os.Readlink(exe); err == nil {
		img.name = fileName(target)
	}
	img.file, img.err = os.Stat(exe)
	if img.err == nil {
		img.binary, img.err = cache.read(exe, img.file)
	}
	if errors.Is(img.err, gobinary.ErrNotGo) {
		img.findLoaded(dir)
	}
	if img.err == nil || named {
		img.readEnv(dir, override)
	}
	if img.err != nil {
		return img
	}
	img.liveErr = img.binary.Problem
	if img.liveErr == nil {
		img.liveErr = withFile(dir+"/mem", func(memory *os.File) error {
			// The open file is tied to one address space. If the process starts
			// another program now, the reads fail and cannot return that program's
			// data.
			var err error
			if img.entry = img.loaded.Start; img.entry == 0 {
				img.entry, err = entryPoint(dir + "/auxv")
			}
			if err == nil {
				img.live, err = img.binary.ReadLive(memory, img.entry)
			}
			return err
		})
	}
	if now, err := os.Stat(exe); err != nil || !os.SameFile(now, img.file) {
		return processImage{name: img.name, err: errChanged}
	}
	return img
}

// collectorReader returns a function that reads the collector of the process in dir, or nil.
func (img processImage) collectorReader(dir string) func() *gobinary.Collector {
	if img.err != nil || img.liveErr != nil {
		return nil
	}
	binary, entry, file := img.binary, img.entry, img.file
	return func() (c *gobinary.Collector) {
		_ = withFile(dir+"/mem", func(memory *os.File) error {
			if now, err := os.Stat(dir + "/exe"); err == nil && os.SameFile(now, file) {
				c = binary.ReadCollector(memory, entry)
			}
			return nil
		})
		return c
	}
}

func fileName(path string) string { return filepath.Base(strings.TrimSuffix(path, " (deleted)")) }

// findLoaded looks for a Go runtime in a shared library or a packed program. After any
// failure, the process still counts as not Go.
func (img *processImage) findLoaded(dir string) {
	var mappings []gobinary.Mapping
	err := withFile(dir+"/maps", func(f *os.File) (err error) {
		mappings, err = gobinary.ReadMappings(f)
		return err
	})
	if err != nil || !gobinary.MayRunGo(mappings) {
		return
	}
	_ = withFile(dir+"/mem", func(memory *os.File) error {
		binary, at, err := gobinary.ReadLoaded(memory, mappings)
		if err != nil {
			return err
		}
		img.binary, img.loaded, img.err = binary, at, nil
		if strings.HasPrefix(img.name, "ld-") && strings.HasPrefix(at.Path, "/") { // the dynamic loader was told to run it
			img.name = fileName(at.Path)
		}
		return nil
	})
}

func (img *processImage) readEnv(dir string, override map[string]string) {
	img.envErr = withFile(dir+"/environ", func(f *os.File) (err error) {
		img.env, err = readEnviron(f)
		return err
	})
	img.planEnv = map[string]string{}
	maps.Copy(img.planEnv, img.env)
	maps.Copy(img.planEnv, override)
	given, _ := resolve(envOf(img.planEnv))
	img.files = readAmountFiles(dir, given)
}

var errChanged = errors.New("it exited, or started another program, during the scan")

// withFile opens a file read-only for the duration of use.
func withFile(path string, use func(*os.File) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(f)
}

// entryPoint reads AT_ENTRY from the auxiliary vector of a 64-bit process.
func entryPoint(auxv string) (entry uint64, err error) {
	const atEntry, maxPairs = 9, 128
	err = withFile(auxv, func(f *os.File) error {
		pairs, err := io.ReadAll(io.LimitReader(f, maxPairs*16))
		for ; err == nil && len(pairs) >= 16; pairs = pairs[16:] {
			if binary.LittleEndian.Uint64(pairs) == atEntry {
				entry = binary.LittleEndian.Uint64(pairs[8:])
				return nil
			}
		}
		return errors.Join(err, errors.New("its auxiliary vector has no entry point"))
	})
	return entry, err
}
