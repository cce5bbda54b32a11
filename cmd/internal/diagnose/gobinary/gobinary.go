// Package gobinary finds where a Go executable keeps the runtime's settings,
// without its symbol table.
//
// Stripping leaves the function table, which the runtime needs for tracebacks.
// That table leads to a few runtime functions, and their machine code to the
// variables that they use. The file is only ever read, a page at a time.
package gobinary

import (
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// ErrNotGo is the error for a file that is not a Go executable.
var ErrNotGo = errors.New("not a Go program")

// Build is what an executable says about itself.
type Build struct {
	GoVersion string // "go1.26.8", without any suffix, or UnknownVersion
	// Toolchain is the release that GoVersion names. For an unknown version it is the
	// oldest release that has the runtime's functions: 1.18, 1.19 or 1.25. It is zero
	// if the code could not be read either, and [Binary.Problem] then says why.
	Toolchain goruntime.Toolchain

	Package        string // the main package's import path, if recorded
	DefaultGODEBUG string
	Links          Links
}

// Binary is a Go executable.
type Binary struct {
	Build
	// Problem says why the runtime's variables were not found, if they were not.
	Problem error

	entry uint64
	vars  variables
}

// Links says which libraries that set GOMAXPROCS or GOMEMLIMIT are linked in.
type Links struct {
	Automaxprocs, Automemlimit, Fitprocs bool
}

// variables holds link-time addresses, or 0 for what was not found.
type variables struct {
	gomaxprocs   uint64
	numCPU       uint64
	customProcs  uint64 // sched.customGOMAXPROCS, since Go 1.25
	gcController uint64
	cpuStats     uint64 // work.cpuStats
	mark         uint64

	// The GODEBUG settings, which are sought only where the build information is gone.
	readsQuota, updates uint64
}

// Read analyses an executable of the given size. A Go program whose variables
// cannot be found is no error: see [Binary.Problem].
func Read(r io.ReaderAt, size int64) (*Binary, error) {
	file, err := openELF(r, size, true)
	if err != nil {
		return nil, err
	}
	if len(file.Sections) > 0 && !file.hasGoSection() {
		return nil, ErrNotGo
	}
	return analyse(file)
}

// analyse accepts a file as Go on any one sign: a section that only Go's linker makes,
// build information, or the runtime's code.
func analyse(file *elfFile) (*Binary, error) {
	info, infoErr := buildinfo.Read(&limitedReaderAt{file.raw, maxBuildInfo})
	if infoErr != nil {
		info = &debug.BuildInfo{}
	}
	b := describe(info)
	b.entry = file.Entry
	b.Problem = b.locate(file)
	switch {
	case b.Problem == nil || infoErr == nil:
	case file.truncated():
		return nil, errors.New("it is cut short")
	case !file.hasGoSection():
		return nil, ErrNotGo
	}
	b.Links.Fitprocs = b.Links.Fitprocs || b.vars.mark != 0
	return b, nil
}

// Predictable reports whether the executable tells how its runtime chooses
// GOMAXPROCS. If not, only [Live.Runtime] can.
func (b *Build) Predictable() bool {
	return b.Toolchain.Minor > 0 && (!b.Toolchain.CanReadCPULimit() || b.Package != "")
}

// describe copies the few facts that matter. The rest, which includes linker
// flags and may hold secrets, is dropped.
func describe(info *debug.BuildInfo) *Binary {
	b := &Binary{Build: Build{Package: truncate(info.Path, 256)}}
	b.GoVersion, b.Toolchain = parseVersion(info.GoVersion)
	for _, setting := range info.Settings {
		if setting.Key == "DefaultGODEBUG" {
			b.DefaultGODEBUG = truncate(setting.Value, 4096)
		}
	}
	for _, dep := range info.Deps {
		switch dep.Path {
		case goruntime.AutomaxprocsModule:
			b.Links.Automaxprocs = true
		case goruntime.AutomemlimitModule:
			b.Links.Automemlimit = true
		case "github.com/fitprocs/fitprocs":
			b.Links.Fitprocs = true
		}
	}
	return b
}

func truncate(s string, n int) string { return strings.Clone(s[:min(len(s), n)]) }

// locate finds the variables, and checks the version against the code.
func (b *Binary) locate(file *elfFile) error {
	decode := map[elf.Machine]decoder{elf.EM_X86_64: decodeAMD64, elf.EM_AARCH64: decodeARM64}[file.Machine]
	if decode == nil || file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB {
		return fmt.Errorf("it is built for %s, and only amd64 and arm64 can be read", file.Machine)
	}
	refsOf := func(fn function) []ref {
		code := make([]byte, min(fn.size, maxFunction))
		if file.read(code, fn.entry) != nil {
			return nil
		}
		return decode(code, fn.entry)
	}
	table, err := openFuncTable(file)
	if err != nil {
		return err
	}
	funcs, err := table.find(procresize, osinit, gcinit, controllerInit, updateProcs, readMemoryLimit, procsUpdater, endCollection, addCPUStats)
	if err == nil && len(funcs) == 0 {
		funcs, err = table.findWithoutNames(refsOf)
	}
	if err != nil {
		return err
	}
	vars := variables{
		gomaxprocs:   file.ifWritable(findGomaxprocs(refsOf(funcs[procresize]))),
		numCPU:       file.ifWritable(firstAddress(refsOf(funcs[osinit]), store, 4)),
		customProcs:  file.ifWritable(firstAddress(refsOf(funcs[updateProcs]), load, 1)),
		gcController: file.ifWritable(receiverOf(refsOf(funcs[gcinit]), funcs[controllerInit].entry)),
		cpuStats:     file.ifWritable(receiverOf(refsOf(funcs[endCollection]), funcs[addCPUStats].entry)),
	}
	if vars.gomaxprocs == 0 {
		return errors.New("the code of its Go runtime was not recognised")
	}
	b.checkVersion(oldestToolchain(funcs))
	if !b.Predictable() {
		vars.readsQuota, vars.updates = findGODEBUG(file, "containermaxprocs"), findGODEBUG(file, "updatemaxprocs")
	}
	// The mark is the record that the fitprocs library keeps in memory. A program that
	// only reads marks has the magic string too, as a constant, so only writable data
	// is searched.
	vars.mark, _ = file.search(file.regions(true, ".noptrdata"), []byte(mark.Magic), func(uint64) bool { return true })
	b.vars = vars
	return nil
}
