package fitprocs

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/early"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/limits/osinfo"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/settings"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// machine is a fake host with 8 CPUs. The test controls its cgroup files, its Go runtime
// and its clock. The process starts in the cgroup /pod/app.
type machine struct {
	*testing.T
	root string
	env  map[string]string
	log  strings.Builder

	sys *system // made by the first tuner

	goRules      goruntime.Go
	usable       int
	goQuota      float64 // the CPU limit that the fake runtime sees
	procs        int
	updaterOff   bool  // GOMAXPROCS has been set, which turns Go's updater off
	history      []int // every value given to GOMAXPROCS
	memory, gogc int64
	releases     int
	hasSockets   bool
	socketReads  int
	sweepsPolled uint64
	queuesServed int
	afterGC      func() // what the tuner wants called after each collection, or nil
	duringWait   func() // runs while a change of GOMAXPROCS waits for a collection
	maxOpenFiles int64

	now, cpuTime time.Duration
	firstDelay   time.Duration // what the tuner's timer was started with
	heap         goruntime.Heap
	cpuTimeErr   error
	job          osinfo.Job
}

func newMachine(t *testing.T) *machine {
	root, _ := testenv.Tree(t, `-- proc/self/cgroup --
0::/pod/app
-- proc/self/mountinfo --
2 1 0:1 / /cg rw - cgroup2 none rw
3 1 0:2 / /v1 rw - cgroup none rw,cpu
-- cg/pod/app/cgroup.procs --
-- cg/other/cgroup.procs --
`)
	return &machine{
		T: t, root: root, env: map[string]string{}, goRules: goVersion(26, 0),
		usable: 8, procs: 8, memory: goruntime.NoMemoryLimit, gogc: 100, now: time.Hour,
		duringWait: func() {}, maxOpenFiles: 1 << 20,
	}
}

func goVersion(minor, patch int) goruntime.Go {
	toolchain := goruntime.Toolchain{Minor: minor, Patch: patch}
	return goruntime.Go{Toolchain: toolchain, Runtime: toolchain.Runtime("", ""), NumCPU: 8}
}

func (m *machine) write(path, content string) {
	testenv.WriteFile(m.T, filepath.Join(m.root, path), content+"\n")
}

func (m *machine) maxProcs(n int) int {
	was := m.procs
	if n > 0 {
		m.procs, m.updaterOff, m.history = n, true, append(m.history, n)
	}
	return was
}

// runGoUpdater does what the Go runtime does once a second.
func (m *machine) runGoUpdater() {
	if !m.updaterOff {
		m.procs = m.goRules.Procs(m.goQuota, m.usable)
	}
}

// system returns the fake process. The first call creates it, from the machine's state
// at that moment.
func (m *machine) system() *system {
	if m.sys != nil {
		return m.sys
	}
	now := func() time.Duration { return m.now }
	m.sys = &system{
		Shared: &early.Shared{
			Env: m.environment, Defaults: settings.Defaults(),
			Reader: limits.NewReader(cgroup.NewHost(m.root).Process(0), func() int { return m.usable },
				func() (_ osinfo.Job, _, _ error) { return m.job, nil, nil }),
			Procs: owner.Setting{Access: owner.Access{
				Read:  func() int64 { return int64(m.procs) },
				Write: func(n int64) int64 { return int64(m.maxProcs(int(n))) },
				Reset: func() { m.updaterOff = false; m.runGoUpdater() },
				Wait:  func() { m.duringWait() },
				Now:   now,
			}},
		},
		memory:   owner.Setting{Access: variable(&m.memory, now)},
		gogc:     owner.Setting{Access: variable(&m.gogc, now)},
		goRules:  m.goRules,
		readGOGC: func() int64 { return m.gogc },
		readHeap: func() goruntime.Heap { return m.heap },
		process: func() control.Process {
			return control.Process{
				Now: now, Heap: m.sys.readHeap, Cgroups: m.sys.Reader.Process,
				CPUTime:      func() (time.Duration, error) { return m.cpuTime, m.cpuTimeErr },
				MaxOpenFiles: func() int64 { return m.maxOpenFiles },
				HasSockets:   func() bool { m.socketReads++; return m.hasSockets },
			}
		},
		releaseMemory: func() { m.releases++ },
		pollNetwork:   func() { m.sweepsPolled++ },
		serveQueue:    func() { m.queuesServed++ },
		networkPolls:  func() uint64 { return m.sweepsPolled },
		afterEachGC:   func(f func()) { m.afterGC = f },
		now:           now,
		afterFunc: func(d time.Duration, _ func()) *time.Timer {
			m.firstDelay = d
			return time.AfterFunc(time.Hour, func() {})
		},
	}
	return m.sys
}

func variable(value *int64, now func() time.Duration) owner.Access {
	return owner.Access{Read: func() int64 { return *value }, Now: now, Write: func(n int64) (was int64) {
		was, *value = *value, n
		return was
	}}
}

func (m *machine) environment() settings.Env {
	env := settings.Env{Get: func(name string) string { return m.env[name] }}
	for name, value := range m.env {
		env.Entries = append(env.Entries, name+"="+value)
	}
	return env
}

func (m *machine) logger() *slog.Logger { return slog.New(slog.NewTextHandler(&m.log, nil)) }

// start returns a tuner that runs only when the test lets time pass.
func (m *machine) start(c Config) *Tuner {
	c.Logger = m.logger()
	tuner, _ := start(c, m.system())
	m.Cleanup(tuner.Stop)
	return tuner
}

// advance moves the clock on by length, and runs the ticks that fall due. busy is the
// share of that time for which each P is working.
func (m *machine) advance(tuner *Tuner, length time.Duration, busy float64) {
	for end := m.now + length; tuner.timer != nil && tuner.nextTick <= end && !tuner.stopped; {
		wait := max(tuner.nextTick-m.now, 0)
		m.now += wait
		m.cpuTime += time.Duration(float64(wait) * busy * float64(m.procs))
		tuner.onTimer()
		tuner.timer.Stop() // or it would fire by the real clock
	}
}

// expect advances the clock by two intervals, and then checks GOMAXPROCS and its owner.
func (m *machine) expect(tuner *Tuner, procs int, by Owner) {
	m.Helper()
	m.advance(tuner, 2*time.Second, 0)
	if s := tuner.Status(); m.procs != procs || s.Procs.Value != procs || s.Procs.SetBy != by || m.updaterOff == (by == ByRuntime) {
		m.Fatalf("GOMAXPROCS %d, Go's updater off: %v, status %+v; want %d by %s\n%s", m.procs, m.updaterOff, s.Procs, procs, by, &m.log)
	}
}

func (m *machine) expectLog(text string, times int) {
	m.Helper()
	if got := strings.Count(m.log.String(), text); got != times {
		m.Errorf("%q was logged %d times, want %d:\n%s", text, got, times, &m.log)
	}
}
