package gobinary

import (
	"bufio"
	"debug/elf"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Mapping is a range of a process's memory.
type Mapping struct {
	Start, End uint64
	Path       string // empty or in brackets where no file backs it

	perms  string
	offset uint64
}

const maxMapsFile = 16 << 20 // the kernel's default limit on mappings, with long paths

// ReadMappings parses /proc/PID/maps, whose lines are like this:
//
//	00400000-00486000 r-xp 00000000 fe:01 1311  /usr/bin/app
func ReadMappings(maps io.Reader) ([]Mapping, error) {
	var all []Mapping
	lines := bufio.NewScanner(io.LimitReader(maps, maxMapsFile))
	for lines.Scan() {
		fields := strings.SplitN(lines.Text(), " ", 6)
		if len(fields) < 6 || len(fields[1]) != 4 {
			continue
		}
		start, end, _ := strings.Cut(fields[0], "-")
		m := Mapping{Start: hex(start), End: hex(end), Path: strings.TrimSpace(fields[5]), perms: fields[1], offset: hex(fields[2])}
		if m.Start < m.End {
			all = append(all, m)
		}
	}
	return all, lines.Err()
}

func hex(s string) uint64 {
	n, _ := strconv.ParseUint(s, 16, 64)
	return n
}

// MayRunGo reports whether a process has a large unused reservation of address space,
// as every 64-bit Go runtime does. Few other programs have one, so this saves opening
// the memory of most processes.
func MayRunGo(mappings []Mapping) bool {
	return slices.ContainsFunc(mappings, func(m Mapping) bool { return m.perms == "---p" && m.End-m.Start >= 128<<20 })
}

// ReadLoaded finds a Go runtime that is not in a process's executable: in a
// shared library, in a program that the dynamic loader was told to run, or in
// one that unpacked itself. It reads memory, so the file may be deleted or may
// never have existed. The mapping's Start is the entry for [Binary.ReadLive].
func ReadLoaded(memory io.ReaderAt, mappings []Mapping) (*Binary, Mapping, error) {
	limited := &limitedReaderAt{memory, maxRead}
	readable := slices.DeleteFunc(slices.Clone(mappings), func(m Mapping) bool { return m.perms[0] != 'r' })
	for i, m := range readable {
		// An ELF header lies in the code or just before it. Devices are skipped,
		// because reading one can have side effects.
		nearCode := m.perms[2] == 'x' || i+1 < len(readable) && readable[i+1].perms[2] == 'x'
		if m.offset != 0 || !nearCode || strings.HasPrefix(m.Path, "/dev/") && !strings.HasPrefix(m.Path, "/dev/shm/") {
			continue
		}
		if file := openLoaded(limited, m.Start); file != nil && file.hasLoadedBuildInfo() {
			if b, err := analyse(file); err == nil && b.Problem == nil {
				b.entry = m.Start
				return b, m, nil
			}
		}
	}
	if limited.left < 0 {
		return nil, Mapping{}, fmt.Errorf("its memory cannot be searched: %w", errReadLimit)
	}
	return nil, Mapping{}, ErrNotGo
}

// openLoaded returns the ELF object that is loaded at start, or nil. The loader has
// relocated the pointers in it, so the segments' addresses are shifted to match.
func openLoaded(memory io.ReaderAt, start uint64) *elfFile {
	view := &loadedFile{memory, []elf.ProgHeader{{Vaddr: start, Filesz: 4096}}}
	file, err := openELF(view, maxFile, false)
	if err != nil {
		return nil
	}
	view.segments = nil
	var shift uint64
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && view.segments == nil {
			shift = start - (p.Vaddr - p.Off)
		}
		p.Vaddr += shift
		if p.Type == elf.PT_LOAD {
			view.segments = append(view.segments, p.ProgHeader)
		}
	}
	return file
}

// hasLoadedBuildInfo rules out other languages without reading much. Go's build
// information is in the segment that ends with the runtime's zeroed variables, which
// take far more than 64 KiB, so only such segments are searched.
func (f *elfFile) hasLoadedBuildInfo() bool {
	var constantsEnd uint64 // of the part that only the loader writes, which can be large
	for _, p := range f.Progs {
		if p.Type == elf.PT_GNU_RELRO {
			constantsEnd = p.Vaddr + p.Memsz
		}
	}
	return slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool {
		from, to := max(p.Vaddr, constantsEnd), p.Vaddr+p.Filesz
		if p.Type != elf.PT_LOAD || p.Memsz < p.Filesz+64<<10 || from >= to {
			return false
		}
		at, _ := f.search([]region{{from, to - from}}, []byte("\xff Go buildinf:"), func(uint64) bool { return true })
		return at != 0
	})
}

// loadedFile reads an object's segments in memory by their offsets in its file.
type loadedFile struct {
	memory   io.ReaderAt
	segments []elf.ProgHeader
}

func (f *loadedFile) ReadAt(p []byte, off int64) (int, error) {
	for _, s := range f.segments {
		if at := uint64(off) - s.Off; at < s.Filesz {
			return io.NewSectionReader(f.memory, int64(s.Vaddr), int64(s.Filesz)).ReadAt(p, int64(at))
		}
	}
	return 0, io.EOF
}
