package gobinary

import (
	"bufio"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func save(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func compileC(t *testing.T, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "host")
	if out, err := exec.Command(testenv.Tool(t, "gcc"), append(args, "-pthread", "-o", path)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

// start runs a program until the test ends, and returns its directory in /proc
// once it has printed a line.
func start(t *testing.T, godebug string, argv ...string) string {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = []string{"GOMAXPROCS=7", "GOMEMLIMIT=100MiB", "GOGC=50", "GODEBUG=" + godebug}
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		_ = cmd.Wait()
	})
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("/proc/", cmd.Process.Pid)
}

func open(t *testing.T, path string) *os.File {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func mappingsOf(t *testing.T, dir string) []Mapping {
	t.Helper()
	mappings, err := ReadMappings(open(t, dir+"/maps"))
	if err != nil || len(mappings) == 0 {
		t.Fatal(mappings, err)
	}
	return mappings
}

// checkLive wants the settings that start gives.
func checkLive(t *testing.T, b *Binary, dir string, entry uint64) Live {
	t.Helper()
	live, err := b.ReadLive(open(t, dir+"/mem"), entry)
	if err != nil || live.Procs != 7 || live.MemoryLimit == nil || *live.MemoryLimit != 100<<20 || *live.GOGC != 50 {
		t.Fatalf("got %+v, %v", live, err)
	}
	return live
}

// edit returns a copy of a program with a section changed.
func edit(t *testing.T, program []byte, section string, change func([]byte)) []byte {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		t.Fatal(err)
	}
	s, program := file.Section(section), bytes.Clone(program)
	change(program[s.Offset:][:s.Size])
	return program
}

func withoutSections(program []byte) []byte {
	program = bytes.Clone(program)
	layoutOf(program).eraseSections()
	return program
}

func TestWithoutBuildInformation(t *testing.T) {
	erased := edit(t, build(t, "go", nil, "-ldflags=-s -w"), ".go.buildinfo", func(b []byte) { clear(b) })
	programs := map[string]func(*testing.T) []byte{
		"erased":               func(*testing.T) []byte { return erased },
		"and no section table": func(*testing.T) []byte { return withoutSections(erased) },
		"and no function names": func(t *testing.T) []byte {
			return edit(t, erased, ".gopclntab", func(b []byte) { copy(b, bytes.ReplaceAll(b, []byte("runtime."), []byte("\x00untime."))) })
		},
		"garble":       func(t *testing.T) []byte { return garble(t) },
		"garble -tiny": func(t *testing.T) []byte { return garble(t, "-tiny") },
	}
	for name, program := range programs {
		t.Run(name, func(t *testing.T) {
			data := program(t)
			b := mustLocate(t, data)
			if b.GoVersion != UnknownVersion || !b.Toolchain.CanReadCPULimit() || b.Predictable() {
				t.Errorf("got %+v", b)
			}
			for godebug, want := range map[string]goruntime.Runtime{
				"":                    {}, // by its go line
				"containermaxprocs=1": {ReadsQuota: true},
				"updatemaxprocs=1":    {Updates: true},
			} {
				if live := checkLive(t, b, start(t, godebug, save(t, "app", data)), b.entry); live.Runtime == nil || *live.Runtime != want {
					t.Errorf("GODEBUG=%s: got %+v, want %+v", godebug, live.Runtime, want)
				}
			}
		})
	}
}

func garble(t *testing.T, flags ...string) []byte {
	t.Helper()
	testenv.Slow(t)
	dir, err := os.MkdirTemp("", "garbled") // garble takes "-tiny" in a path for its flag
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	cmd := exec.Command(testenv.Tool(t, "garble"), append(flags, "build", "-o", dir+"/app", ".")...)
	cmd.Dir, cmd.Env = "testdata/hello", testenv.CleanEnv("GOWORK=off", "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	data, err := os.ReadFile(dir + "/app")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestGoThatIsNotTheExecutable(t *testing.T) {
	cgo := func(t *testing.T, mode string) []byte {
		return build(t, "go", []string{"CGO_ENABLED=1", "CC=" + testenv.Tool(t, "gcc")}, "-buildmode="+mode, "-ldflags=-s -w")
	}
	for name, run := range map[string]func(*testing.T) (dir, path string){
		"deleted shared library": func(t *testing.T) (string, string) {
			library := save(t, "lib hello.so", cgo(t, "c-shared"))
			dir := start(t, "", compileC(t, "testdata/hosts/caller.c", library))
			if err := os.Remove(library); err != nil {
				t.Fatal(err)
			}
			return dir, library + " (deleted)"
		},
		"through the loader": func(t *testing.T) (string, string) {
			program := save(t, "app", withoutSections(cgo(t, "pie")))
			return start(t, "", testenv.Tool(t, "/lib64/ld-linux-x86-64.so.2"), program), program
		},
		"unpacked": func(t *testing.T) (string, string) {
			return start(t, "", compileC(t, "-pie", "-fPIE", "testdata/hosts/unpacker.c"), save(t, "app", build(t, "go", nil))), ""
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, path := run(t)
			if _, err := Read(open(t, dir+"/exe"), maxFile); !errors.Is(err, ErrNotGo) {
				t.Errorf("its executable gives %v", err)
			}
			mappings := mappingsOf(t, dir)
			b, where, err := ReadLoaded(open(t, dir+"/mem"), mappings)
			if err != nil || !MayRunGo(mappings) || where.Path != path || b.Package != "hello" || b.GoVersion == UnknownVersion {
				t.Fatalf("got %+v in %+v, %v", b, where, err)
			}
			checkLive(t, b, dir, where.Start)
		})
	}
	t.Run("but linked into it", func(t *testing.T) {
		host := compileC(t, "-no-pie", "-s", "testdata/hosts/caller.c", save(t, "hello.a", cgo(t, "c-archive")))
		data, err := os.ReadFile(host)
		if err != nil {
			t.Fatal(err)
		}
		for _, data := range [][]byte{data, withoutSections(data)} {
			b := mustLocate(t, data)
			checkLive(t, b, start(t, "", host), b.entry)
		}
	})
}

func TestOtherLanguagesAreNotGo(t *testing.T) {
	dir := start(t, "", testenv.Tool(t, "sh"), "-c", "echo; read line")
	mappings := mappingsOf(t, dir)
	if _, _, err := ReadLoaded(open(t, dir+"/mem"), mappings); !errors.Is(err, ErrNotGo) || MayRunGo(mappings) {
		t.Errorf("a shell gives %v, and may run Go: %v", err, MayRunGo(mappings))
	}
	// An installer carries a Go program as data.
	source := fmt.Sprintf(`__asm__(".section .rodata; .balign 4096; .incbin \"%s\"; .text"); int main(void) { return 0; }`, save(t, "app", build(t, "go", nil)))
	installer, err := os.ReadFile(compileC(t, save(t, "installer.c", []byte(source))))
	if err != nil {
		t.Fatal(err)
	}
	for _, data := range [][]byte{installer, withoutSections(installer)} {
		if b, err := read(data); !errors.Is(err, ErrNotGo) {
			t.Errorf("got %+v, %v", b, err)
		}
	}
}
