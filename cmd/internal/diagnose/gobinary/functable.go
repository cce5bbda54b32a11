package gobinary

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
)

// funcTable reads the pclntab of Go 1.18 and later; runtime/symtab.go defines
// it. debug/gosym would load all of it, tens of megabytes for a large program.
//
//	header:  magic uint32, 0, 0, instruction size, pointer size, then eight words
//	index:   {entry offset, record offset uint32} for each function, in address order
//	record:  entry offset, name offset uint32, ...
type funcTable struct {
	file         *elfFile
	count        uint64
	text         uint64 // what entry offsets count from
	names, index uint64
}

type function struct{ entry, size uint64 }

const (
	headerSize = 8 + 8*8

	// Offsets of header words.
	headerCount = 8
	headerText  = 24 // zero since Go 1.26
	headerNames = 32
	headerIndex = 64

	moduleText = 22 * 8 // offset of moduledata.text
)

// openFuncTable recognises the header by the values of its other fields, because the
// obfuscator garble replaces the magic number with a random one.
func openFuncTable(file *elfFile) (*funcTable, error) {
	var header [headerSize]byte
	word := func(offset int) uint64 { return binary.LittleEndian.Uint64(header[offset:]) }
	shape := []byte{0, 0, 1, 8}
	if file.Machine == elf.EM_AARCH64 {
		shape[2] = 4
	}
	var table *funcTable
	// Before Go 1.26, an external linker merges the table into .data.rel.ro.
	regions := file.regions(false, ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro")
	found, err := file.search(regions, shape, func(at uint64) bool {
		start := at - 4
		if start%8 != 0 || file.read(header[:], start) != nil || word(headerCount) == 0 ||
			word(headerNames)-headerSize >= headerSize || word(headerNames) >= word(headerIndex) || word(headerIndex) >= file.size {
			return false
		}
		table = &funcTable{file, word(headerCount), textStart(file, start), start + word(headerNames), start + word(headerIndex)}
		return table.text != 0
	})
	if err != nil {
		return nil, err
	}
	if found == 0 {
		return nil, errors.New("it has no function table of Go 1.18 or later; it may be older, or obfuscated")
	}
	return table, nil
}

// textStart finds runtime.text. In a cgo program C code comes first, so the
// start of .text will not do.
func textStart(file *elfFile, header uint64) uint64 {
	if s := file.Section(".go.module"); s != nil && file.pointer(s.Addr) == header {
		return file.pointer(s.Addr + moduleText)
	}
	// Without sections, the table could belong to a program that is embedded as data,
	// so its own pointer to the text is not trusted.
	if text := file.pointer(header + headerText); text != 0 && len(file.Sections) > 0 {
		return text
	}
	// The module's data starts with pointers to the header and to what follows it.
	module, _ := file.search(file.regions(true, ".noptrdata"), binary.LittleEndian.AppendUint64(nil, header), func(at uint64) bool {
		return file.pointer(at+8)-header < 2*headerSize
	})
	if module == 0 {
		return 0
	}
	return file.pointer(module + moduleText)
}

// at returns a function, and the address of its record.
func (t *funcTable) at(index *bufferedReader, i uint64) (function, uint64) {
	pair := index.at(t.index+8*i, 12) // with the next function's entry
	entry, record, next := uint32At(pair, 0), uint32At(pair, 4), uint32At(pair, 8)
	return function{t.text + entry, next - entry}, t.index + record
}

// find returns those of the named functions that exist.
func (t *funcTable) find(wanted ...string) (map[string]function, error) {
	index, records, names := bufferedReader{file: t.file}, bufferedReader{file: t.file}, bufferedReader{file: t.file}
	found := map[string]function{}
	for i := uint64(0); i < min(t.count, maxFunctions) && len(found) < len(wanted); i++ {
		fn, record := t.at(&index, i)
		nameOffset := uint32At(records.at(record, 8), 4)
		name, _, _ := bytes.Cut(names.at(t.names+nameOffset, 48), []byte{0})
		if err := errors.Join(index.err, records.err, names.err); err != nil {
			return nil, err
		}
		for _, want := range wanted {
			// A later function of the same name is a wrapper for assembly callers.
			if string(name) == want && found[want].entry == 0 {
				found[want] = fn
			}
		}
	}
	return found, nil
}

func uint32At(b []byte, offset int) uint64 { return uint64(binary.LittleEndian.Uint32(b[offset:])) }

// bufferedReader serves many small reads, which mostly move forwards, from one buffer.
type bufferedReader struct {
	file   *elfFile
	buf    [4096]byte
	start  uint64
	filled uint64
	err    error
}

// at returns n bytes, which are zero past the segment's end or after an error.
func (w *bufferedReader) at(addr, n uint64) []byte {
	if addr < w.start || addr-w.start > w.filled || addr-w.start+n > w.filled {
		filled, err := w.file.readSome(w.buf[:], addr)
		clear(w.buf[filled:])
		w.start, w.filled, w.err = addr, uint64(filled), err
	}
	return w.buf[addr-w.start:][:n]
}
