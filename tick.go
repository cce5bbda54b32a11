package fitprocs

import (
	"github.com/fitprocs/fitprocs/internal/adaptive"
	"github.com/fitprocs/fitprocs/internal/apply"
	"github.com/fitprocs/fitprocs/internal/gorules"
	"github.com/fitprocs/fitprocs/internal/heap"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/platform"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
	"github.com/fitprocs/fitprocs/internal/steer"
)

// fitter is a tuner's working state. A tick runs one way through it: read,
// decide, ask the owner, apply. It knows nothing of Status, which is built from
// it afterwards.
type fitter struct {
	sys      *system
	settings settings.Settings
	problems settings.Problems
	// configured is the Platform of this Config and of earlier ones, and platform
	// is that with what the blank imports have fetched.
	configured, platform limits.Platform
	procs, memory, gogc  *apply.Setting

	// What was read.
	reading    limits.Reading
	readErrors uint64
	readHeap   func() platform.Heap
	thrashing  bool

	// What was decided.
	decision  policy.Decision
	decisions uint64 // counts them, so that a new one can be told
	steering  steer.Steering
	heap      steer.Heap
	// budget was decided for budgetFor, a GOMEMLIMIT.
	budget    policy.Wanted
	budgetFor int64
	// noGrow is the ceiling under FITPROCS_GROW=off: the value at the start, and
	// for good the first one that is set.
	noGrow      int64
	noGrowIsSet bool
}

func newFitter(sys *system, s settings.Settings, problems settings.Problems, configured limits.Platform) *fitter {
	f := &fitter{
		sys: sys, settings: s, problems: problems, configured: configured,
		procs: &sys.Procs, memory: &sys.memory, gogc: &sys.gogc, readHeap: sys.newHeapReader(),
	}
	f.steering = steer.Steering{CPUTime: sys.cpuTime, ReadHeap: f.readHeap, Now: sys.now}
	f.heap = steer.Heap{Read: f.readHeap, CPUTime: sys.cpuTime, Now: sys.now}
	if s.Mode.Acts() {
		f.heap.Release = sys.releaseMemory
	}
	return f
}

// succeed takes over from the fitter of a tuner that this one replaces.
func (f *fitter) succeed(old *fitter) {
	f.configured = f.configured.Over(old.configured)
	if f.procs.State().IsUsers() || f.memory.State().IsUsers() || f.gogc.State().IsUsers() {
		old.observe() // a value that the program has changed again is still its own
	}
	if !f.settings.Mode.Acts() {
		old.restore()
	} else if old.settings.Mode.Acts() {
		f.heap = old.heap // it knows of memory that may have to be released
	}
	if f.settings.NoGrow && old.noGrowIsSet {
		f.noGrow, f.noGrowIsSet = old.noGrow, true
	}
}

// start is the first tick.
func (f *fitter) start() {
	if !f.settings.Mode.Acts() && f.procs.InUse() {
		f.restore() // what a blank import's early half has set
		f.end()
	}
	if f.settings.Mode == settings.Off {
		// With no reading the owners are guesses, which later tuners must not inherit.
		procs, memory, gogc := *f.procs, *f.memory, *f.gogc
		f.procs, f.memory, f.gogc = &procs, &memory, &gogc
	}
	r := f.read()
	f.procs.Start(f.settings.GOMAXPROCS, policy.ProcsDefaults(f.sys.goRules, &r))
	f.memory.Start(f.settings.GOMEMLIMIT, policy.MemoryDefaults)
	f.gogc.Start(f.settings.GOGC, policy.GOGCDefaults)
	f.tick(r, true)
}

// refit is a tick that decides afresh.
func (f *fitter) refit() { f.tick(f.read(), true) }

// poll is the timer's tick. If nothing has changed, it allocates nothing. It
// reports false if it found a quota that has yet to be confirmed: Go's updater may
// have acted on that already, so nothing is judged until it stands.
func (f *fitter) poll() bool {
	r, confirmed := f.sys.Reader.Poll(&f.settings, &f.platform)
	if confirmed {
		f.tick(r, r != f.reading)
	}
	return confirmed
}

// sample is a tick between polls, for the two controllers alone.
func (f *fitter) sample() {
	f.observe()
	f.applyGOGC(f.decideGOGC(false))
	f.applyProcs(f.decideProcs(false), false)
}

// read takes the limits as they come.
func (f *fitter) read() limits.Reading {
	f.platform = f.configured.Over(f.sys.Platform)
	if f.settings.Mode == settings.Off {
		return limits.NotRead(f.sys.goRules.NumCPU)
	}
	f.sys.Reader.Process.Refresh()
	return f.sys.Reader.Read(&f.settings, &f.platform)
}

func (f *fitter) tick(r limits.Reading, isNew bool) {
	// Read: the limits have been, and the runtime is next.
	if f.reading = r; r.Failed() {
		f.readErrors++
	}
	f.observe()

	// Decide.
	if isNew {
		f.decision = policy.Decide(f.settings, &f.reading, &f.platform)
		f.decisions++
	}
	procs := f.decideProcs(true)

	// Ask the owners, and apply. GOMAXPROCS comes last, since it may have to wait.
	if f.settings.Mode.Acts() {
		f.memory.Apply(owner.Request{Value: f.decision.Memory.Value, Override: f.settings.Override})
	}
	f.applyGOGC(f.decideGOGC(isNew))
	f.applyProcs(procs, isNew)

	limit := f.memory.Value()
	f.thrashing = limit != gorules.NoMemoryLimit && f.settings.Mode != settings.Off && policy.IsThrashing(f.readHeap(), limit)
}

func (f *fitter) observe() {
	f.procs.Observe(policy.ProcsDefaults(f.sys.goRules, &f.reading))
	f.memory.Observe(policy.MemoryDefaults)
	f.gogc.Observe(policy.GOGCDefaults)
}

func (f *fitter) ceiling() policy.Ceiling {
	return policy.ProcsCeiling(f.sys.goRules, &f.settings, f.procs.Highest, f.noGrow)
}

// decideProcs returns the controller's width, or else what the limits call for.
// Only a poll starts a controller.
func (f *fitter) decideProcs(isPoll bool) int64 {
	var params adaptive.Params
	if !f.settings.Mode.Acts() || f.procs.Accepts(f.settings.Override) {
		params = steer.Params(&f.settings, &f.reading, f.decision.CPUReserve, f.ceiling())
	}
	if isPoll || params == (adaptive.Params{}) {
		f.steering.Follow(params, &f.reading, f.sys.Reader.Process)
	}
	if f.steering.Sample() != nil {
		f.readErrors++
	}
	if f.steering.Active {
		return int64(f.steering.Width)
	}
	return f.decision.Procs.Value
}

func (f *fitter) applyProcs(wanted int64, isNew bool) {
	if !f.settings.Mode.Acts() {
		return
	}
	request := policy.ProcsRequest(f.sys.goRules, &f.settings, &f.reading, f.ceiling(), wanted)
	if isStep := f.steering.Active && f.procs.State().IsHeld() && !isNew; !isStep {
		f.procs.Apply(request)
	} else if began := f.sys.now(); f.procs.Step(request) {
		f.steering.TimeChanging += f.sys.now() - began
	}
	if held := f.procs.State().IsHeld(); f.settings.NoGrow && !f.noGrowIsSet && (held || f.noGrow == 0) {
		f.noGrow, f.noGrowIsSet = f.procs.Value(), held
	}
}

// decideGOGC returns the heap controller's choice. It follows GOMEMLIMIT's turn,
// since it depends on what came of that. FITPROCS_OVERRIDE never covers GOGC.
func (f *fitter) decideGOGC(isNew bool) int64 {
	backstop := f.memory.Value()
	if !f.settings.Mode.Acts() && !f.memory.State().IsUsers() && f.decision.Memory.Value > 0 {
		backstop = f.decision.Memory.Value // what acting would have set
	}
	if isNew || backstop != f.budgetFor {
		f.budget, f.budgetFor = policy.HeapBudget(&f.settings, &f.reading, backstop), backstop
	}
	var l heap.Limits
	if f.budget.Value > 0 && f.gogc.Accepts(owner.Override{}) {
		l = heap.Limits{Budget: f.budget.Value, Memory: f.reading.Memory.Bytes, GOMEMLIMIT: backstop}
	}
	f.heap.Sample(l, f.sys.Reader.Process)
	return int64(f.heap.GOGC)
}

func (f *fitter) applyGOGC(wanted int64) {
	if f.settings.Mode.Acts() {
		f.gogc.Apply(owner.Request{Value: wanted})
	}
	f.heap.Applied(f.gogc.Value())
}

// restore gives back every value that is held.
func (f *fitter) restore() {
	f.gogc.Observe(policy.GOGCDefaults)
	if f.gogc.Apply(owner.Request{Stop: true}); f.heap.GOGC > 0 {
		f.heap.Sample(heap.Limits{}, f.sys.Reader.Process)
		f.heap.Applied(f.gogc.Value())
	}
	if !f.procs.State().IsHeld() && !f.memory.State().IsHeld() {
		return
	}
	unbounded := settings.Defaults()
	f.sys.Reader.Process.Refresh()
	f.reading = f.sys.Reader.Read(&f.settings, &f.platform)
	f.observe()
	if request := policy.ProcsRequest(f.sys.goRules, &unbounded, &f.reading, f.ceiling(), 0); f.procs.State().IsHeld() {
		request.Stop = true
		f.procs.Apply(request)
	}
	f.memory.Apply(owner.Request{Stop: true})
}

// end releases what polls hold.
func (f *fitter) end() {
	f.sys.Reader.Process.Close()
	f.steering.Stop()
	f.procs.End()
	f.memory.End()
	f.gogc.End()
}
