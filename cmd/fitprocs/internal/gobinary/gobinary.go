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

	"github.com/fitprocs/fitprocs/internal/gorules"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// ErrNotGo is the error for a file that is not a Go executable.
var ErrNotGo = errors.New("not a Go program")

// Binary is what an executable says about itself.
type Binary struct {
	GoVersion      string // "go1.26.8", without any suffix about experiments
	Package        string // the main package's import path, if recorded
	DefaultGODEBUG string
	Links          Links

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
	mark         uint64
}

// Read analyses an executable of the given size. A Go program whose variables
// cannot be found is no error: see [Binary.Problem].
func Read(r io.ReaderAt, size int64) (*Binary, error) {
	file, err := openELF(r, size)
	if err != nil {
		return nil, err
	}
	if len(file.Sections) > 0 && file.Section(".go.buildinfo") == nil {
		return nil, ErrNotGo
	}
	info, err := buildinfo.Read(&budgetReader{file.raw, maxBuildInfo})
	switch {
	case err != nil && len(file.Sections) == 0 && !file.truncated():
		return nil, ErrNotGo
	case err != nil:
		return nil, fmt.Errorf("its build information is damaged, cut short or over %d MiB: %w", maxBuildInfo>>20, err)
	}
	b := describe(info)
	b.entry = file.Entry
	b.vars, b.Problem = locate(file)
	return b, nil
}

// describe copies the few facts that matter. The rest, which includes linker
// flags and may hold secrets, is dropped.
func describe(info *debug.BuildInfo) *Binary {
	version, _, _ := strings.Cut(strings.TrimPrefix(info.GoVersion, "devel "), " ")
	version, _, _ = strings.Cut(version, "-")
	b := &Binary{GoVersion: clip(version, 32), Package: clip(info.Path, 256)}
	for _, setting := range info.Settings {
		if setting.Key == "DefaultGODEBUG" {
			b.DefaultGODEBUG = clip(setting.Value, 4096)
		}
	}
	for _, dep := range info.Deps {
		switch dep.Path {
		case gorules.AutomaxprocsModule:
			b.Links.Automaxprocs = true
		case gorules.AutomemlimitModule:
			b.Links.Automemlimit = true
		case "github.com/fitprocs/fitprocs":
			b.Links.Fitprocs = true
		}
	}
	return b
}

func clip(s string, n int) string { return strings.Clone(s[:min(len(s), n)]) }

func locate(file *elfFile) (variables, error) {
	decode := map[elf.Machine]decoder{elf.EM_X86_64: decodeAMD64, elf.EM_AARCH64: decodeARM64}[file.Machine]
	if decode == nil || file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB {
		return variables{}, fmt.Errorf("it is built for %s, and only amd64 and arm64 can be read", file.Machine)
	}
	table, err := openFuncTable(file)
	if err != nil {
		return variables{}, err
	}
	funcs, err := table.find(procresize, osinit, gcinit, controllerInit, updateProcs)
	if err != nil {
		return variables{}, err
	}
	refs := func(name string) []ref {
		fn := funcs[name]
		code := make([]byte, min(fn.size, maxFunction))
		if file.read(code, fn.entry) != nil {
			return nil
		}
		return decode(code, fn.entry)
	}
	vars := variables{
		gomaxprocs:   file.ifWritable(findGomaxprocs(refs(procresize))),
		numCPU:       file.ifWritable(first(refs(osinit), store, 4)),
		customProcs:  file.ifWritable(first(refs(updateProcs), load, 1)),
		gcController: file.ifWritable(receiverOf(refs(gcinit), funcs[controllerInit].entry)),
	}
	if vars.gomaxprocs == 0 {
		return variables{}, errors.New("its runtime does not have the expected shape")
	}
	// Programs that read marks hold the magic as a constant too, so only
	// writable data counts.
	vars.mark, _ = file.search(file.regions(true, ".noptrdata"), []byte(mark.Magic), func(uint64) bool { return true })
	return vars, nil
}
