package gobinary

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"errors"
	"go/version"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// build compiles testdata/hello, a module of its own so that old toolchains can.
func build(t testing.TB, goTool string, env []string, flags ...string) []byte {
	t.Helper()
	out := filepath.Join(t.TempDir(), "hello")
	cmd := exec.Command(goTool, append(append([]string{"build", "-o", out}, flags...), ".")...)
	cmd.Dir = "testdata/hello"
	cmd.Env = append(testenv.CleanEnv("GOWORK=off", "GOROOT=", "GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0"), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	data, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func read(data []byte) (*Binary, error) { return Read(bytes.NewReader(data), int64(len(data))) }

func mustLocate(t testing.TB, data []byte) *Binary {
	t.Helper()
	b, err := read(data)
	if err != nil {
		t.Fatal(err)
	}
	if b.Problem != nil {
		t.Fatal(b.Problem)
	}
	return b
}

// fromDebugInfo gives the right answers, by the symbol table and DWARF.
func fromDebugInfo(t *testing.T, data []byte, goVersion string) variables {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	addr := map[string]uint64{}
	for _, s := range symbols {
		addr[s.Name] = s.Value
	}
	if got := fieldOffset(t, file, "runtime.gcControllerState", "memoryLimit"); got != 8 {
		t.Errorf("memoryLimit is at offset %d, and is read at 8", got)
	}
	want := variables{
		gomaxprocs:   addr["runtime.gomaxprocs"],
		numCPU:       cmp.Or(addr["runtime.numCPUStartup"], addr["runtime.ncpu"]),
		gcController: addr["runtime.gcController"],
	}
	if version.Compare(goVersion, "go1.25") >= 0 {
		want.customProcs = addr["runtime.sched"] + fieldOffset(t, file, "runtime.schedt", "customGOMAXPROCS")
	}
	if toolchain, _ := goruntime.ParseToolchain(goVersion); toolchain.HasKnownCollector() {
		want.cpuStats = addr["runtime.work"] + fieldOffset(t, file, "runtime.workType", "cpuStats")
		checkCollectorLayout(t, file)
	}
	return want
}

func checkCollectorLayout(t *testing.T, file *elf.File) {
	t.Helper()
	check := func(structName string, start uint64, words map[string]uint64) {
		for field, word := range words {
			if got := fieldOffset(t, file, structName, field); got != start+8*word {
				t.Errorf("%s is at offset %d, and is read at %d", field, got, start+8*word)
			}
		}
	}
	check("runtime.gcControllerState", 0, map[string]uint64{"gcPercentHeapGoal": gcPercentHeapGoal, "lastHeapGoal": lastHeapGoal, "heapMarked": heapMarked})
	check("runtime.workType", fieldOffset(t, file, "runtime.workType", "cpuStats")-8*cpuStats,
		map[string]uint64{"cycles": cycles, "tSweepTerm": tSweepTerm, "tEnd": tEnd, "heap2": heap2})
	check("runtime.cpuStats", 0, map[string]uint64{"GCTotalTime": gcTotal - cpuStats})
}

func fieldOffset(t *testing.T, file *elf.File, structName, field string) uint64 {
	t.Helper()
	info, err := file.DWARF()
	if err != nil {
		t.Fatal(err)
	}
	inside := false
	for r := info.Reader(); ; {
		entry, err := r.Next()
		if entry == nil || err != nil {
			t.Fatalf("no %s.%s in DWARF: %v", structName, field, err)
		}
		if name := entry.Val(dwarf.AttrName); entry.Tag == dwarf.TagStructType {
			inside = name == structName
		} else if inside && name == field {
			return uint64(entry.Val(dwarf.AttrDataMemberLoc).(int64))
		}
	}
}

func TestAddressesMatchTheSymbolTable(t *testing.T) {
	toolchains := []struct{ name, tool, env string }{
		{"local", "go", "GOTOOLCHAIN=local"},
		{"go1.27", "go", "GOTOOLCHAIN=go1.27.3"},
		{"go1.19", "/usr/lib/go-1.19/bin/go", "GOTOOLCHAIN=local"}, // Debian's golang-1.19-go
	}
	compilers := map[string]string{"amd64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"}
	for _, toolchain := range toolchains {
		for arch, cc := range compilers {
			for _, kind := range []string{"exe", "pie", "cgo-exe", "cgo-pie"} {
				t.Run(toolchain.name+"/"+arch+"/"+kind, func(t *testing.T) {
					mode, cgo := strings.CutPrefix(kind, "cgo-")
					if kind != "exe" || toolchain.name != "local" {
						testenv.Slow(t)
					}
					probe := exec.Command(toolchain.tool, "version")
					probe.Env = testenv.CleanEnv(toolchain.env)
					if err := probe.Run(); err != nil {
						testenv.Lack(t, toolchain.name, "%v", err)
					}
					env, ldflags := []string{toolchain.env, "GOARCH=" + arch}, "-ldflags="
					if cgo {
						env = append(env, "CGO_ENABLED=1", "CC="+testenv.Tool(t, cc))
						if arch == "arm64" { // leaves pointers to the relocations, as lld does
							ldflags += "-extldflags=-Wl,--no-apply-dynamic-relocs"
						}
					}
					checkAddresses(t, build(t, toolchain.tool, env, "-buildmode="+mode, ldflags),
						build(t, toolchain.tool, env, "-buildmode="+mode, ldflags+" -s -w"))
				})
			}
		}
	}
}

func checkAddresses(t *testing.T, plain, stripped []byte) {
	b := mustLocate(t, plain)
	want := fromDebugInfo(t, plain, b.GoVersion)
	if b.vars != want {
		t.Errorf("found %+x, want %+x", b.vars, want)
	}
	// Stripping can move the data as a whole, so compare within .bss.
	bss := func(data []byte) uint64 {
		file, err := elf.NewFile(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		return file.Section(".bss").Addr
	}
	got, shift := mustLocate(t, stripped).vars, bss(stripped)-bss(plain)
	for _, addr := range []*uint64{&want.gomaxprocs, &want.numCPU, &want.customProcs, &want.gcController, &want.cpuStats} {
		if *addr != 0 {
			*addr += shift
		}
	}
	if got != want {
		t.Errorf("stripped: found %+x, want %+x", got, want)
	}
}

func TestWithoutSectionTable(t *testing.T) {
	data := build(t, "go", nil)
	want := mustLocate(t, data).vars
	binary.LittleEndian.PutUint64(data[40:], math.MaxInt64) // e_shoff
	if got := mustLocate(t, data).vars; got != want {
		t.Errorf("found %+x, want %+x", got, want)
	}
}

func TestTruncatedFilesNeverGiveWrongAddresses(t *testing.T) {
	data := build(t, "go", nil, "-ldflags=-s -w")
	want := mustLocate(t, data).vars
	refused := 0
	for size := 4; size < len(data); size += 1 + size/8 {
		b, err := read(data[:size])
		switch {
		case errors.Is(err, ErrNotGo):
			t.Errorf("cut to %d bytes, it is called not Go rather than damaged", size)
		case err != nil || b.Problem != nil:
			refused++
		case b.vars != want:
			t.Errorf("cut to %d bytes: found %+x, want %+x", size, b.vars, want)
		}
	}
	if refused == 0 {
		t.Error("no truncated file was refused")
	}
}

// zeroPaddedFile is a file followed by endless zeros. It counts the bytes read from
// it.
type zeroPaddedFile struct {
	data []byte
	read int
}

func (e *zeroPaddedFile) ReadAt(p []byte, off int64) (int, error) {
	e.read += len(p)
	clear(p)
	copy(p, e.data[min(off, int64(len(e.data))):])
	return len(p), nil
}

func TestReadsLittleOfALargeFile(t *testing.T) {
	file := &zeroPaddedFile{data: build(t, "go", nil)}
	if b, err := Read(file, maxFile); err != nil || b.Problem != nil || file.read > 1<<20 {
		t.Errorf("got %+v, %v after reading %d bytes", b, err, file.read)
	}
	file.read = 0
	if _, err := Read(file, maxFile+1); err == nil || !strings.Contains(err.Error(), "over 4 GiB") || file.read > 64 {
		t.Errorf("got %v after reading %d bytes", err, file.read)
	}
}

func TestOtherFiles(t *testing.T) {
	for _, text := range []string{"", "#!/bin/sh\n"} {
		if _, err := read([]byte(text)); !errors.Is(err, ErrNotGo) {
			t.Errorf("%q: got %v", text, err)
		}
	}
	b, err := read(build(t, "go", []string{"GOARCH=386"}))
	if err != nil || b.Package != "hello" || b.Problem == nil || !strings.Contains(b.Problem.Error(), "EM_386") {
		t.Errorf("386: got %+v, %v", b, err)
	}
}

func TestReadLiveRefusesNonsense(t *testing.T) {
	b := &Binary{entry: 100, vars: variables{gomaxprocs: 8, gcController: 16}}
	memory := func(procs uint32, heapMinimum uint64) io.ReaderAt {
		buf := make([]byte, 64) // loaded 8 bytes higher than linked
		binary.LittleEndian.PutUint32(buf[16:], procs)
		binary.LittleEndian.PutUint32(buf[24:], 50)
		binary.LittleEndian.PutUint64(buf[32:], 1<<30)
		binary.LittleEndian.PutUint64(buf[40:], heapMinimum)
		return bytes.NewReader(buf)
	}
	if live, err := b.ReadLive(memory(7, 2<<20), 108); err != nil || live.Procs != 7 || *live.MemoryLimit != 1<<30 || *live.GOGC != 50 {
		t.Errorf("got %+v, %v", live, err)
	}
	if live, err := b.ReadLive(memory(7, 12345), 108); err != nil || live.MemoryLimit != nil || live.GOGC != nil {
		t.Errorf("unknown layout: got %+v, %v", live, err)
	}
	for _, procs := range []uint32{0, maxProcs + 1, math.MaxUint32} {
		if live, err := b.ReadLive(memory(procs, 2<<20), 108); err == nil {
			t.Errorf("%d: got %+v", procs, live)
		}
	}
}

// FuzzRead overwrites part of a real program, since random bytes would never
// get past the first header. place picks the structure to damage.
func FuzzRead(f *testing.F) {
	program := build(f, "go", nil, "-ldflags=-s -w")
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		f.Fatal(err)
	}
	places := []uint64{0, binary.LittleEndian.Uint64(program[40:])}
	for _, name := range []string{".gopclntab", ".go.buildinfo", ".go.module", ".text", ".shstrtab"} {
		places = append(places, file.Section(name).Offset)
	}
	for place := range places {
		f.Add(uint8(place), uint32(8), bytes.Repeat([]byte{0xff}, 8))
		f.Add(uint8(place), uint32(56), []byte{0, 0, 0, 0x7f})
	}
	f.Fuzz(func(t *testing.T, place uint8, offset uint32, patch []byte) {
		target := program[(places[int(place)%len(places)]+uint64(offset))%uint64(len(program)):]
		saved := bytes.Clone(target[:min(len(patch), len(target))])
		copy(target, patch)
		defer copy(target, saved)
		if b, err := read(program); err == nil && (b.Problem == nil) != (b.vars.gomaxprocs != 0) {
			t.Errorf("problem %v with addresses %+x", b.Problem, b.vars)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte{0x8b, 0x05, 1, 0, 0, 0, 0x48, 0x8d, 0x05, 0xfa, 0xff, 0xff, 0xff})
	f.Add([]byte{0x1b, 0, 0, 0x90, 0x60, 0x07, 0x40, 0xb9})
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, decode := range []decoder{decodeAMD64, decodeARM64} {
			refs := decode(code, 0x1000)
			if addr := findGomaxprocs(refs); addr != 0 && addr != firstAddress(refs, load, 4) {
				t.Errorf("%#x was never loaded", addr)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	data := build(b, "go", nil, "-ldflags=-s -w")
	b.ReportAllocs()
	for b.Loop() {
		mustLocate(b, data)
	}
}
