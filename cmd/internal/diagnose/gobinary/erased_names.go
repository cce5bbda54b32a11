package gobinary

import (
	"bytes"
	"slices"
)

// maxRuntimeFunctions bounds the search. The runtime's functions come early in the
// table, and end at about half this number.
const maxRuntimeFunctions = 5000

// fatalMessages are each used by one function alone.
var fatalMessages = map[string]string{
	procresize:      "procresize: invalid arg",
	readMemoryLimit: "malformed GOMEMLIMIT",
	procsUpdater:    "updateMaxProcsGoroutine: phase error",
}

// findWithoutNames finds runtime functions whose names were erased, as garble -tiny
// does, by the messages that they use and by who calls them.
func (t *funcTable) findWithoutNames(refsOf func(function) []ref) (map[string]function, error) {
	found := map[string]function{}
	index := bufferedReader{file: t.file}
	var all []function
	var callees [][]uint64
	for i := range min(t.count, maxRuntimeFunctions) {
		fn, _ := t.at(&index, i)
		if index.err != nil {
			return nil, index.err
		}
		var calls []uint64
		for _, r := range refsOf(fn) {
			switch r.kind {
			case call:
				calls = append(calls, r.addr)
			case addressOf:
				if name := t.file.functionUsingMessageAt(r.addr); name != "" && found[name].entry == 0 {
					found[name] = fn
				}
			}
		}
		all, callees = append(all, fn), append(callees, calls)
	}
	// gcinit has gcController.init(readGOGC(), readGOMEMLIMIT()).
	for i, calls := range callees {
		if at := slices.Index(calls, found[readMemoryLimit].entry); at >= 0 && at+1 < len(calls) {
			found[gcinit], found[controllerInit] = all[i], function{entry: calls[at+1]}
			break
		}
	}
	return found, nil
}

func (f *elfFile) functionUsingMessageAt(addr uint64) string {
	var text [48]byte
	n, _ := f.readSome(text[:], addr)
	for name, message := range fatalMessages {
		if bytes.HasPrefix(text[:n], []byte(message)) {
			return name
		}
	}
	return ""
}
