package fitprocs

import (
	"github.com/fitprocs/fitprocs/internal/apply"
	"github.com/fitprocs/fitprocs/internal/control/adaptive"
	"github.com/fitprocs/fitprocs/internal/control/heap"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/platform"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
	"github.com/fitprocs/fitprocs/internal/steer"
)

// tunerState is a Tuner's working state. Each tick takes the same steps: read the
// limits, decide on values, check who owns each setting, and apply the values.
// publish.go builds the Status from it afterwards, and no decision depends on that.
type tunerState struct {
	sys      *system
	settings settings.Settings
	problems settings.Problems
	// configured holds the Platform limits of this Config and of earlier ones. platform
	// adds those that the blank imports have fetched.
	configured, platform limits.Platform
	procs, memory, gogc  *apply.Setting

	// What was read.
	reading    limits.Reading
	readErrors uint64
	readHeap   func() platform.Heap
	thrashing  bool

	// What was decided.
	decision  policy.Decision
	decisions uint64 // how many there have been, so that publish can tell when there is a new one
	adaptive  steer.Procs
	heap      steer.Heap
	// budget is the heap budget, which was worked out for a GOMEMLIMIT of budgetFor.
	budget    policy.Wanted
	budgetFor int64
	// noGrow is the highest GOMAXPROCS that FITPROCS_GROW=off allows. It is the value from
	// before the Tuner started until fitprocs first sets one, and that one from then on.
	noGrow      int64
	noGrowIsSet bool
}

func newTunerState(sys *system, s settings.Settings, problems settings.Problems, configured limits.Platform) *tunerState {
	ts := &tunerState{
		sys: sys, settings: s, problems: problems, configured: configured,
		procs: &sys.Procs, memory: &sys.memory, gogc: &sys.gogc, readHeap: sys.newHeapReader(),
	}
	ts.adaptive = steer.Procs{CPUTime: sys.cpuTime, ReadHeap: ts.readHeap, Now: sys.now}
	ts.heap = steer.Heap{Read: ts.readHeap, CPUTime: sys.cpuTime, Now: sys.now}
	if s.Mode.Acts() {
		ts.heap.Release = sys.releaseMemory
	}
	return ts
}

// takeOverFrom carries over what is needed from the Tuner that this one replaces.
func (ts *tunerState) takeOverFrom(old *tunerState) {
	ts.configured = ts.configured.FilledFrom(old.configured)
	if ts.procs.State().IsSetByUser() || ts.memory.State().IsSetByUser() || ts.gogc.State().IsSetByUser() {
		// Look once more, so that a value which the program has changed again still counts
		// as the program's.
		old.observe()
	}
	if !ts.settings.Mode.Acts() {
		old.restore()
	} else if old.settings.Mode.Acts() {
		ts.heap = old.heap // it knows how much memory may have to be returned to the kernel
	}
	if ts.settings.NoGrow && old.noGrowIsSet {
		ts.noGrow, ts.noGrowIsSet = old.noGrow, true
	}
}

// start is the first tick.
func (ts *tunerState) start() {
	if !ts.settings.Mode.Acts() && ts.procs.InUse() {
		ts.restore() // undoes the GOMAXPROCS that a blank import set during initialisation
		ts.end()
	}
	if ts.settings.Mode == settings.Off {
		// Without the limits, who owns each setting is only a guess. Work on copies, so that
		// a later Tuner does not inherit the guess.
		procs, memory, gogc := *ts.procs, *ts.memory, *ts.gogc
		ts.procs, ts.memory, ts.gogc = &procs, &memory, &gogc
	}
	r := ts.read()
	ts.procs.Start(ts.settings.GOMAXPROCS, policy.ProcsDefaults(ts.sys.goRules, &r))
	ts.memory.Start(ts.settings.GOMEMLIMIT, policy.MemoryDefaults)
	ts.gogc.Start(ts.settings.GOGC, policy.GOGCDefaults)
	ts.tick(r, true)
}

// refit is a tick that decides again even if the limits look the same.
func (ts *tunerState) refit() { ts.tick(ts.read(), true) }

// poll is the regular tick, which allocates nothing if nothing has changed.
//
// It returns false, and does nothing, if it found a new cgroup v1 limit that may be half
// written. Go's own updater may have acted on that limit already, and its value would be
// mistaken for the program's.
func (ts *tunerState) poll() bool {
	r, confirmed := ts.sys.Reader.Poll(&ts.settings, &ts.platform)
	if confirmed {
		ts.tick(r, r != ts.reading)
	}
	return confirmed
}

// sample is a tick between polls. It runs adaptive mode and the heap budget without
// reading the limits.
func (ts *tunerState) sample() {
	ts.observe()
	ts.applyGOGC(ts.decideGOGC(false))
	ts.applyProcs(ts.decideProcs(false), false)
}

// read returns the current limits. Unlike poll, it does not wait for a second read to
// confirm them.
func (ts *tunerState) read() limits.Reading {
	ts.platform = ts.configured.FilledFrom(ts.sys.Platform)
	if ts.settings.Mode == settings.Off {
		return limits.NotRead(ts.sys.goRules.NumCPU)
	}
	ts.sys.Reader.Process.Refresh()
	return ts.sys.Reader.Read(&ts.settings, &ts.platform)
}

func (ts *tunerState) tick(r limits.Reading, isNew bool) {
	if ts.reading = r; r.Failed() {
		ts.readErrors++
	}
	ts.observe()

	if isNew {
		ts.decision = policy.Decide(ts.settings, &ts.reading, &ts.platform)
		ts.decisions++
	}
	procs := ts.decideProcs(true)

	// GOMAXPROCS is applied last, because changing it may wait for a garbage collection.
	if ts.settings.Mode.Acts() {
		ts.memory.Apply(owner.Request{Value: ts.decision.Memory.Value, Override: ts.settings.Override})
	}
	ts.applyGOGC(ts.decideGOGC(isNew))
	ts.applyProcs(procs, isNew)

	limit := ts.memory.Value()
	ts.thrashing = limit != goruntime.NoMemoryLimit && ts.settings.Mode != settings.Off && policy.IsThrashing(ts.readHeap(), limit)
}

func (ts *tunerState) observe() {
	ts.procs.Observe(policy.ProcsDefaults(ts.sys.goRules, &ts.reading))
	ts.memory.Observe(policy.MemoryDefaults)
	ts.gogc.Observe(policy.GOGCDefaults)
}

func (ts *tunerState) ceiling() policy.Ceiling {
	return policy.ProcsCeiling(ts.sys.goRules, &ts.settings, ts.procs.Highest, ts.noGrow)
}

// decideProcs returns adaptive mode's choice if that is active, and otherwise the
// GOMAXPROCS that fits the limit. Adaptive mode can stop on any tick, but starts only on
// a poll.
func (ts *tunerState) decideProcs(isPoll bool) int64 {
	var params adaptive.Params
	if !ts.settings.Mode.Acts() || ts.procs.Accepts(ts.settings.Override) {
		params = steer.Params(&ts.settings, &ts.reading, ts.decision.CPUReserve, ts.ceiling())
	}
	if isPoll || params == (adaptive.Params{}) {
		ts.adaptive.Configure(params, &ts.reading, ts.sys.Reader.Process)
	}
	if ts.adaptive.Sample() != nil {
		ts.readErrors++
	}
	if ts.adaptive.Active {
		return int64(ts.adaptive.Width)
	}
	return ts.decision.Procs.Value
}

func (ts *tunerState) applyProcs(wanted int64, isNew bool) {
	if !ts.settings.Mode.Acts() {
		return
	}
	request := policy.ProcsRequest(ts.sys.goRules, &ts.settings, &ts.reading, ts.ceiling(), wanted)
	if isAdaptiveStep := ts.adaptive.Active && ts.procs.State().IsSetByTuner() && !isNew; !isAdaptiveStep {
		ts.procs.Apply(request)
	} else if began := ts.sys.now(); ts.procs.Step(request) {
		ts.adaptive.TimeChanging += ts.sys.now() - began
	}
	if held := ts.procs.State().IsSetByTuner(); ts.settings.NoGrow && !ts.noGrowIsSet && (held || ts.noGrow == 0) {
		ts.noGrow, ts.noGrowIsSet = ts.procs.Value(), held
	}
}

// decideGOGC returns the GOGC that the heap budget calls for, or 0. Call it after
// GOMEMLIMIT has been applied, because the budget depends on that value.
// FITPROCS_OVERRIDE does not apply to GOGC.
func (ts *tunerState) decideGOGC(isNew bool) int64 {
	gomemlimit := ts.memory.Value()
	if !ts.settings.Mode.Acts() && !ts.memory.State().IsSetByUser() && ts.decision.Memory.Value > 0 {
		gomemlimit = ts.decision.Memory.Value // what would have been set outside the observe modes
	}
	if isNew || gomemlimit != ts.budgetFor {
		ts.budget, ts.budgetFor = policy.HeapBudget(&ts.settings, &ts.reading, gomemlimit), gomemlimit
	}
	var l heap.Limits
	if ts.budget.Value > 0 && ts.gogc.Accepts(owner.Override{}) {
		l = heap.Limits{Budget: ts.budget.Value, Memory: ts.reading.Memory.Bytes, GOMEMLIMIT: gomemlimit}
	}
	ts.heap.Sample(l, ts.sys.Reader.Process)
	return int64(ts.heap.GOGC)
}

func (ts *tunerState) applyGOGC(wanted int64) {
	if ts.settings.Mode.Acts() {
		ts.gogc.Apply(owner.Request{Value: wanted})
	}
	ts.heap.Applied(ts.gogc.Value())
}

// restore undoes every value that fitprocs has set and still owns.
func (ts *tunerState) restore() {
	ts.gogc.Observe(policy.GOGCDefaults)
	if ts.gogc.Apply(owner.Request{Stop: true}); ts.heap.GOGC > 0 {
		ts.heap.Sample(heap.Limits{}, ts.sys.Reader.Process)
		ts.heap.Applied(ts.gogc.Value())
	}
	if !ts.procs.State().IsSetByTuner() && !ts.memory.State().IsSetByTuner() {
		return
	}
	unbounded := settings.Defaults()
	ts.sys.Reader.Process.Refresh()
	ts.reading = ts.sys.Reader.Read(&ts.settings, &ts.platform)
	ts.observe()
	if request := policy.ProcsRequest(ts.sys.goRules, &unbounded, &ts.reading, ts.ceiling(), 0); ts.procs.State().IsSetByTuner() {
		request.Stop = true
		ts.procs.Apply(request)
	}
	ts.memory.Apply(owner.Request{Stop: true})
}

// end closes the files that polls keep open, and resets the counts for the next Tuner.
func (ts *tunerState) end() {
	ts.sys.Reader.Process.Close()
	ts.adaptive.Stop()
	ts.procs.End()
	ts.memory.End()
	ts.gogc.End()
}
