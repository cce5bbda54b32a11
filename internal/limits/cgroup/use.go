package cgroup

import (
	"bytes"
	"math"

	"github.com/fitprocs/fitprocs/internal/limits/kfile"
)

// Use is the memory that is really in use under a limit, in bytes. The kernel's own total
// is of little use, since it counts every cache that the kernel would drop on demand.
type Use struct {
	// Held is what the kernel cannot take back: the memory that processes have touched,
	// files on tmpfs, and on cgroup v2 what the kernel itself needs for them.
	Held int64
	// Mapped is cached files that a process has mapped. The kernel can take them back,
	// but only by making the process read them again.
	Mapped int64
}

// Own is what the process itself uses. It is zero outside Linux.
type Own struct {
	Use
	// Anonymous is its resident memory that no file backs: Go's heap, and that of C code.
	Anonymous, Swapped int64
	// Descriptors is the size of its table of open files, which doubles as it fills and
	// never shrinks.
	Descriptors int64
}

// Use returns what all the processes in one level of the memory chain use.
func (p *Process) Use(level int) (Use, error) {
	g, err := p.memoryGroupWithUse()
	if err != nil {
		return Use{}, err
	}
	if level >= len(g.dirs) {
		return Use{}, errNoLevel
	}
	return g.useAt(&p.buf, level)
}

// UseUnder returns the use of the memory limit that applies to the process, wherever that
// comes from. The process itself counts against it, and all of a cgroup's processes count
// against that cgroup's limit. Whichever leaves least decides: the result leaves as much
// of limit.
func (p *Process) UseUnder(limit int64) (Use, Own, error) {
	g, err := p.memoryGroupWithUse()
	if err != nil {
		return Use{}, Own{}, err
	}
	free, freeBesideMapped := limit, limit
	g.outermost = nil
	for level := range g.dirs {
		levelLimit := g.limitAt(&p.buf, level)
		if levelLimit == math.MaxInt64 {
			continue
		}
		g.outermost = &g.usage[level]
		use, err := g.useAt(&p.buf, level)
		if err != nil {
			return Use{}, Own{}, err
		}
		free, freeBesideMapped = min(free, levelLimit-use.Held), min(freeBesideMapped, levelLimit-use.Held-use.Mapped)
	}
	// This comes last, so that memory which the process takes meanwhile cannot pass for
	// another's.
	status, _ := p.buf.Read(&g.status)
	own := parseOwn(status)
	free, freeBesideMapped = min(free, limit-own.Held), min(freeBesideMapped, limit-own.Held-own.Mapped)
	return Use{Held: limit - free, Mapped: free - freeBesideMapped}, own, nil
}

// Charged returns the kernel's own total for all the cgroups that [Process.UseUnder] last
// counted, or 0. That takes one cheap read, and tells whether anything there has moved.
func (p *Process) Charged() int64 {
	if p.memory == nil || p.memory.outermost == nil {
		return 0
	}
	total, _ := readBytes(&p.buf, p.memory.outermost)
	return max(total, 0)
}

func (p *Process) memoryGroupWithUse() (*memoryGroup, error) {
	g, err := p.memoryGroup()
	if err != nil || g.stats != nil {
		return g, err
	}
	usageFile := "memory.current"
	if g.v1() {
		usageFile = "memory.usage_in_bytes"
	}
	g.usage, g.stats = g.files(usageFile), g.files("memory.stat")
	g.status = p.host.file("", p.procDir, "status")
	return g, nil
}

func (g *memoryGroup) useAt(buf *kfile.Buffer, level int) (Use, error) {
	stat, err := buf.Read(&g.stats[level])
	if err != nil && !kfile.Missing(err) {
		return Use{}, err
	}
	if _, ok := field(stat, "total_rss "); ok {
		return useOnV1(stat), nil
	}
	// gVisor has no memory.stat, so there all of the total counts as held.
	reclaimable, mapped := reclaimableOnV2(stat)
	total, err := readBytes(buf, &g.usage[level])
	return Use{Held: max(total-reclaimable, 0), Mapped: mapped}, err
}

// useOnV1 reads memory.stat. It leaves out the kernel's memory, which v1 gives only as
// one figure with its caches.
func useOnV1(stat []byte) Use {
	get := func(key string) int64 { return amount(stat, key) }
	shmem := get("total_shmem ")
	cache := max(get("total_cache ")-shmem, 0)
	lazilyFreed := max(get("total_active_file ")+get("total_inactive_file ")-cache, 0)
	return Use{Held: max(get("total_rss ")+shmem-lazilyFreed, 0), Mapped: min(get("total_mapped_file "), cache)}
}

// reclaimableOnV2 reads, from memory.stat, the part of memory.current that the kernel can
// take back, and how much of that is mapped files.
func reclaimableOnV2(stat []byte) (reclaimable, mapped int64) {
	get := func(key string) int64 { return amount(stat, key) }
	shmem := get("shmem ") // tmpfs, which the kernel counts as files, and as mapped ones if they are
	cache := max(get("file ")-shmem, 0)
	// Memory that was given up with MADV_FREE, as some C allocators do, waits on the lists
	// for files until it is needed.
	lazilyFreed := max(get("active_file ")+get("inactive_file ")-cache, 0)
	// A huge page that was freed in part stays on the other lists whole, until it is needed.
	var partlyFreed int64
	if anon, ok := counter(stat, "anon "); ok {
		partlyFreed = max(get("active_anon ")+get("inactive_anon ")-min(anon, maxAmount)-shmem, 0)
	}
	return cache + lazilyFreed + partlyFreed + get("slab_reclaimable "), min(get("file_mapped "), cache)
}

// maxAmount is more than any machine has, and keeps sums from overflowing.
const maxAmount = 1 << 56

func amount(stat []byte, key string) int64 {
	n, _ := counter(stat, key)
	return min(n, maxAmount)
}

// parseOwn reads /proc/PID/status.
func parseOwn(status []byte) Own {
	size := func(key string) (int64, bool) {
		value, _ := field(status, key)
		kib, ok := parseUint(bytes.TrimSuffix(value, []byte(" kB")))
		return int64(min(kib, maxAmount>>10)) << 10, ok
	}
	anonymous, ok := size("RssAnon:")
	if !ok {
		anonymous, _ = size("VmRSS:") // gVisor gives only the sum
	}
	shmem, _ := size("RssShmem:")
	mapped, _ := size("RssFile:")
	swapped, _ := size("VmSwap:")
	return Own{
		Use: Use{Held: anonymous + shmem, Mapped: mapped}, Anonymous: anonymous, Swapped: swapped,
		Descriptors: amount(status, "FDSize:"),
	}
}

// limitAt returns the tighter of a level's two limits, or math.MaxInt64.
func (g *memoryGroup) limitAt(buf *kfile.Buffer, level int) int64 {
	limit := int64(math.MaxInt64)
	for _, files := range [...][]kfile.File{g.hard, g.high} {
		if level < len(files) {
			if n, err := readBytes(buf, &files[level]); err == nil && n != unlimited {
				limit = min(limit, n)
			}
		}
	}
	return limit
}
