package gobinary

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Limits on what a file can make us read.
const (
	maxFile         = 4 << 30
	maxRead         = 256 << 20 // in all, searches included
	maxBuildInfo    = 8 << 20
	maxHeaders      = 512 // sections, and segments
	maxSectionNames = 32 << 10
	maxFunction     = 32 << 10
	maxFunctions    = 1 << 18 // the most that are searched, which is enough since the runtime's come first
)

var errReadLimit = errors.New("the search was stopped, because it had to read too much data")

// limitedReaderAt fails once more than a set number of bytes have been read in all.
type limitedReaderAt struct {
	r    io.ReaderAt
	left int64
}

func (b *limitedReaderAt) ReadAt(p []byte, off int64) (int, error) {
	b.left -= int64(len(p))
	if b.left < 0 {
		return 0, errReadLimit
	}
	return b.r.ReadAt(p, off)
}

// elfFile reads an executable by virtual address.
type elfFile struct {
	*elf.File
	raw  io.ReaderAt
	size uint64
}

func openELF(r io.ReaderAt, size int64, withSections bool) (*elfFile, error) {
	header := make([]byte, 64)
	n, err := r.ReadAt(header, 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case !bytes.HasPrefix(header, []byte(elf.ELFMAG)):
		return nil, ErrNotGo
	case n < len(header):
		return nil, errors.New("it is cut short")
	case size > maxFile:
		return nil, fmt.Errorf("it is over %d GiB", maxFile>>30)
	}
	layout := layoutOf(header)
	if layout.count(segmentSize) > 64 || layout.count(segmentCount) > maxHeaders {
		return nil, fmt.Errorf("it is damaged, or has over %d segments", maxHeaders)
	}
	raw := &limitedReaderAt{headerReader{r, header}, maxRead}
	if withSections && layout.hasSmallSectionTable(r) {
		if file, err := elf.NewFile(raw); err == nil {
			return &elfFile{file, raw, uint64(size)}, nil
		}
	}
	// The kernel can run a program whose section table is missing or cut off, so we
	// read such a program by its segments.
	layout.eraseSections()
	file, err := elf.NewFile(raw)
	if err != nil {
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	}
	return &elfFile{file, raw, uint64(size)}, nil
}

// hasGoSection reports whether any section is one that only Go's linker makes.
func (f *elfFile) hasGoSection() bool {
	return slices.ContainsFunc(f.Sections, func(s *elf.Section) bool {
		return strings.HasPrefix(s.Name, ".go.") || strings.HasSuffix(s.Name, ".gopclntab") || s.Name == ".noptrdata"
	})
}

// truncated reports whether the file ends before its segments do.
func (f *elfFile) truncated() bool {
	return slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool {
		return p.Type == elf.PT_LOAD && p.Off+p.Filesz > f.size
	})
}

// readSome reads at addr until p is full or the segment ends.
func (f *elfFile) readSome(p []byte, addr uint64) (int, error) {
	for _, prog := range f.Progs {
		if at := addr - prog.Vaddr; prog.Type == elf.PT_LOAD && at < prog.Filesz {
			n, err := prog.ReadAt(p[:min(uint64(len(p)), prog.Filesz-at)], int64(at))
			if errors.Is(err, io.EOF) {
				err = errors.New("it is cut short")
			}
			return n, err
		}
	}
	return 0, fmt.Errorf("it is damaged: address %#x is outside it", addr)
}

func (f *elfFile) read(p []byte, addr uint64) error {
	n, err := f.readSome(p, addr)
	if err == nil && n < len(p) {
		return fmt.Errorf("it is damaged: the data at %#x overruns its segment", addr)
	}
	return err
}

// ifWritable returns addr if a variable can live there, or else 0.
func (f *elfFile) ifWritable(addr uint64) uint64 {
	for _, prog := range f.Progs {
		if prog.Type == elf.PT_LOAD && prog.Flags&elf.PF_W != 0 && addr-prog.Vaddr < prog.Memsz {
			return addr
		}
	}
	return 0
}

type region struct{ addr, size uint64 }

// regions returns the first of the named sections that exists. Without a
// section table it returns the segments, or only the writable ones. Code comes
// last, since only some linkers put constants there.
func (f *elfFile) regions(writable bool, names ...string) []region {
	for _, name := range names {
		if s := f.Section(name); s != nil {
			return []region{{s.Addr, s.Size}}
		}
	}
	var data, code []region
	for _, p := range f.Progs {
		switch {
		case len(f.Sections) > 0 || p.Type != elf.PT_LOAD || writable && p.Flags&elf.PF_W == 0:
		case p.Flags&elf.PF_X != 0:
			code = append(code, region{p.Vaddr, p.Filesz})
		default:
			data = append(data, region{p.Vaddr, p.Filesz})
		}
	}
	return append(data, code...)
}

// search returns the first address in regions that holds pattern and that
// accept agrees to, or 0.
func (f *elfFile) search(regions []region, pattern []byte, accept func(addr uint64) bool) (uint64, error) {
	const step, maxRejected = 64 << 10, 1 << 16
	buf := make([]byte, step+len(pattern)-1)
	rejected := 0
	for _, r := range regions {
		for at := uint64(0); at < r.size; at += step {
			chunk := buf[:min(uint64(len(buf)), r.size-at)]
			if err := f.read(chunk, r.addr+at); err != nil {
				return 0, err
			}
			for from := 0; ; from++ {
				i := bytes.Index(chunk[from:], pattern)
				if i < 0 {
					break
				}
				from += i
				if addr := r.addr + at + uint64(from); accept(addr) {
					return addr, nil
				}
				rejected++
				if rejected > maxRejected {
					return 0, errReadLimit
				}
			}
		}
	}
	return 0, nil
}

// word returns the 64 bits at addr, or 0.
func (f *elfFile) word(addr uint64) uint64 {
	var b [8]byte
	if f.read(b[:], addr) != nil {
		return 0
	}
	return binary.LittleEndian.Uint64(b[:])
}

// pointer returns the link-time value of the pointer at addr, or 0. Some
// linkers leave a position-independent program's pointers to the relocations.
func (f *elfFile) pointer(addr uint64) uint64 {
	if value := f.word(addr); value != 0 {
		return value
	}
	const entrySize, addendOffset = 24, 16
	for _, s := range f.Sections {
		if s.Type != elf.SHT_RELA { //nolint:misspell // ELF's name
			continue
		}
		isEntry := func(at uint64) bool { return (at-s.Addr)%entrySize == 0 }
		if at, _ := f.search([]region{{s.Addr, s.Size}}, binary.LittleEndian.AppendUint64(nil, addr), isEntry); at != 0 {
			return f.word(at + addendOffset)
		}
	}
	return 0
}
