package gobinary

import (
	"debug/elf"
	"encoding/binary"
	"io"
)

// layout reads the sizes in an ELF header. They are checked before debug/elf sees the
// file, because it would allocate however much memory the header asks for.
type layout struct {
	order  binary.ByteOrder
	width  int    // of an address
	shoff  []byte // e_shoff
	counts []byte // the 16-bit fields below
}

const (
	segmentSize  = iota // e_phentsize
	segmentCount        // e_phnum
	sectionSize         // e_shentsize
	sectionCount        // e_shnum
	namesSection        // e_shstrndx
)

func layoutOf(header []byte) layout {
	l := layout{order: binary.LittleEndian, width: 8}
	if elf.Data(header[elf.EI_DATA]) == elf.ELFDATA2MSB {
		l.order = binary.BigEndian
	}
	if elf.Class(header[elf.EI_CLASS]) == elf.ELFCLASS32 {
		l.width = 4
	}
	l.shoff, l.counts = header[24+2*l.width:][:l.width], header[30+3*l.width:][:10]
	return l
}

func (l layout) count(field int) uint64 { return uint64(l.order.Uint16(l.counts[2*field:])) }

func (l layout) word(b []byte) uint64 {
	if l.width == 4 {
		return uint64(l.order.Uint32(b))
	}
	return l.order.Uint64(b)
}

// hasSmallSectionTable reports whether the section table and its names are small.
func (l layout) hasSmallSectionTable(r io.ReaderAt) bool {
	start, sections := l.word(l.shoff), l.count(sectionCount)
	if start > maxFile || l.count(sectionSize) > 64 || sections > maxHeaders || l.count(namesSection) >= sections {
		return false
	}
	names := make([]byte, 8+4*l.width) // its header, up to sh_size
	if _, err := r.ReadAt(names, int64(start+l.count(namesSection)*l.count(sectionSize))); err != nil {
		return false
	}
	return elf.SectionFlag(l.word(names[8:]))&elf.SHF_COMPRESSED == 0 && l.word(names[8+3*l.width:]) <= maxSectionNames
}

// eraseSections changes the header that l was made from.
func (l layout) eraseSections() {
	clear(l.shoff)
	clear(l.counts[2*sectionCount:])
}

// headerReader replaces the start of a file.
type headerReader struct {
	io.ReaderAt
	header []byte
}

func (h headerReader) ReadAt(p []byte, off int64) (int, error) {
	n, err := h.ReaderAt.ReadAt(p, off)
	if off >= 0 && off < int64(len(h.header)) {
		copy(p[:n], h.header[off:])
	}
	return n, err
}
