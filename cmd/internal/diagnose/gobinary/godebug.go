package gobinary

import "encoding/binary"

// findGODEBUG returns the address of the int32 in which the runtime keeps a
// GODEBUG setting, or 0. Its table of them has entries of this form:
//
//	name string; value *int32; atomic *atomic.Int32
func findGODEBUG(file *elfFile, name string) uint64 {
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(name)))
	text := make([]byte, len(name))
	found, _ := file.search(file.regions(true, ".data"), length, func(at uint64) bool {
		return file.read(text, file.word(at-8)) == nil && string(text) == name &&
			file.ifWritable(file.word(at+8)) != 0 && file.word(at+16) == 0
	})
	if found == 0 {
		return 0
	}
	return file.word(found + 8)
}
