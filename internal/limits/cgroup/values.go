package cgroup

import (
	"bytes"
	"math"
)

// Values from unlimitedThreshold up mean no limit. Kernels print that as 2⁶³-1 rounded
// down to a page, as 2⁶³-1 itself, or as 2⁶⁴-1.
const unlimitedThreshold = 1 << 62

// unlimited is what the parsers return for every spelling of no limit.
const unlimited = -1

// parseUint reads decimal digits. It is used instead of strconv, which would allocate.
func parseUint(digits []byte) (uint64, bool) {
	var n uint64
	for _, c := range digits {
		d := uint64(c - '0')
		if d > 9 || n > (math.MaxUint64-d)/10 {
			return 0, false
		}
		n = n*10 + d
	}
	return n, len(digits) > 0
}

// parseLimit reads a count, or a spelling of no limit.
func parseLimit(field []byte) (int64, bool) {
	field = bytes.TrimSpace(field)
	if string(field) == "max" || string(field) == "-1" {
		return unlimited, true
	}
	n, ok := parseUint(field)
	if n >= unlimitedThreshold {
		return unlimited, ok
	}
	return int64(n), ok
}

// parseMemory reads a limit in bytes. A 32-bit kernel prints no limit as
// 2³¹-1 pages, whatever the size of its pages.
func parseMemory(field []byte) (int64, bool) {
	n, ok := parseLimit(field)
	for page := int64(4 << 10); page <= 256<<10; page *= 2 {
		if n == math.MaxInt32*page {
			return unlimited, true
		}
	}
	return n, ok
}

// parsePeriod reads a period in microseconds. Linux allows up to a second, and
// may double that; the bound here only keeps a Duration from overflowing.
func parsePeriod(field []byte) (int64, bool) {
	n, ok := parseLimit(field)
	return n, ok && n > 0 && n <= math.MaxInt32
}

// parseCPUMax reads cpu.max: "QUOTA PERIOD" in microseconds, or "max PERIOD".
// Linux always prints the period. Where an imitation leaves it out, the default applies.
func parseCPUMax(content []byte) (quota, period int64, ok bool) {
	first, second, _ := bytes.Cut(bytes.TrimSpace(content), []byte{' '})
	quota, quotaOK := parseLimit(first)
	period, periodOK := int64(100_000), true
	if len(second) > 0 {
		period, periodOK = parsePeriod(second)
	}
	return quota, period, quotaOK && quota != 0 && periodOK
}

// field returns the value on the line of content that starts with key, which
// includes its separator. It serves cpu.stat, memory.stat and status.
func field(content []byte, key string) ([]byte, bool) {
	for len(content) > 0 {
		var line []byte
		line, content, _ = bytes.Cut(content, []byte{'\n'})
		if len(line) >= len(key) && string(line[:len(key)]) == key {
			return bytes.TrimSpace(line[len(key):]), true
		}
	}
	return nil, false
}

// counter returns a numeric field, or zero.
func counter(content []byte, key string) (int64, bool) {
	value, _ := field(content, key)
	n, ok := parseUint(value)
	if !ok || n > math.MaxInt64 {
		return 0, false
	}
	return int64(n), true
}

// cpuList is a set of CPUs, as ranges that include both ends.
type cpuList [][2]uint64

// parseCPUList reads a list such as "0-4,6", which the kernel prints in order.
func parseCPUList(text []byte) (cpuList, bool) {
	const maxCPUs = 1 << 20
	var list cpuList
	for next, more := uint64(0), true; more; {
		var span []byte
		span, text, more = bytes.Cut(text, []byte{','})
		from, to, isRange := bytes.Cut(span, []byte{'-'})
		if !isRange {
			to = from
		}
		first, firstOK := parseUint(from)
		last, lastOK := parseUint(to)
		if !firstOK || !lastOK || first < next || last < first || last >= maxCPUs {
			return nil, false
		}
		list, next = append(list, [2]uint64{first, last}), last+1
	}
	return list, true
}

// countShared counts the CPUs that are in both lists.
func countShared(a, b cpuList) (n int) {
	for len(a) > 0 && len(b) > 0 {
		if first, last := max(a[0][0], b[0][0]), min(a[0][1], b[0][1]); first <= last {
			n += int(last-first) + 1
		}
		if a[0][1] < b[0][1] {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return n
}
