package fitprocs

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// tunerState is a Tuner's working state. Every tick takes the same steps: bring the plan
// up to date, take one sample, run the controllers, and apply the table of settings.
// publish.go builds the Status from it afterwards, and no decision depends on that.
type tunerState struct {
	sys      *system
	settings settings.Settings
	problems settings.Problems
	// configured holds the Platform limits of this Config and of earlier ones. platform
	// adds those that the blank imports have fetched.
	configured, platform limits.Platform

	reading    limits.Reading
	readErrors uint64
	plan       *policy.Plan
	// noGrow is the highest GOMAXPROCS that FITPROCS_GROW=off allows. It is the value from
	// before the Tuner started until fitprocs first sets one, and that one from then on.
	noGrow      int64
	noGrowIsSet bool

	sampler     control.Sampler
	sample      control.Sample
	controllers []control.Controller
	wants       control.Wants
}

// row ties one of the runtime's settings to its place in the plan, the sample and the wants.
type row struct {
	*owner.Setting
	plan   *policy.Setting
	sample *control.Setting
	want   *control.Want
}

func (ts *tunerState) table() [3]row {
	return [...]row{
		{&ts.sys.Procs, &ts.plan.Procs, &ts.sample.Procs, &ts.wants.Procs},
		{&ts.sys.memory, &ts.plan.Memory, &ts.sample.Memory, &ts.wants.Memory},
		{&ts.sys.gogc, &ts.plan.GOGC, &ts.sample.GOGC, &ts.wants.GOGC},
	}
}

// start prepares the first tick. old is the Tuner that this one replaces, or nil.
func (ts *tunerState) start(old *tunerState) {
	if old != nil {
		ts.takeOverFrom(old)
	}
	if !ts.settings.Mode.Acts() && ts.sys.Procs.InUse() {
		ts.restore() // undoes the GOMAXPROCS that a blank import set during initialisation
		ts.end()
	}
	ts.sampler.Process = ts.sys.process()
	if ts.settings.Mode.Polls() {
		ts.controllers = newControllers()
	}
	ts.read()
	if ts.settings.Mode != settings.Off {
		for _, r := range ts.table() {
			r.Start(r.plan.Variable, r.plan.Defaults)
		}
	}
}

// takeOverFrom ends the Tuner that this one replaces. That one leaves GOMAXPROCS and
// GOMEMLIMIT as they are, or they would jump to Go's defaults and back.
func (ts *tunerState) takeOverFrom(old *tunerState) {
	ts.configured = ts.configured.FilledFrom(old.configured)
	if ts.settings.NoGrow && old.noGrowIsSet {
		ts.noGrow, ts.noGrowIsSet = old.noGrow, true
	}
	if ts.sys.Procs.State().IsSetByUser() || ts.sys.memory.State().IsSetByUser() || ts.sys.gogc.State().IsSetByUser() {
		// Look once more, so that a value which the program has changed again still counts
		// as the program's.
		old.observe(control.Poll)
	}
	if ts.settings.Mode.Acts() {
		old.restoreGOGC()
	} else {
		old.restore()
	}
	old.end()
}

// read reads the limits and makes a new plan. Unlike poll, it does not wait for a second
// read to confirm them.
func (ts *tunerState) read() {
	ts.platform = ts.configured.FilledFrom(ts.sys.Platform)
	if ts.settings.Mode == settings.Off {
		ts.record(limits.NotRead(ts.sys.goRules.NumCPU))
	} else {
		ts.sys.Reader.Process.Refresh()
		ts.record(ts.sys.Reader.Read(&ts.settings, &ts.platform))
	}
	ts.decide()
}

// poll reads the limits for the next tick, and allocates nothing.
//
// It returns false if it found a new cgroup v1 limit that may be half written.
func (ts *tunerState) poll() bool {
	r, confirmed := ts.sys.Reader.Poll(&ts.settings, &ts.platform)
	if confirmed {
		ts.record(r)
	}
	return confirmed
}

func (ts *tunerState) record(r limits.Reading) {
	ts.reading = r
	if r.Failed() {
		ts.readErrors++
	}
}

func (ts *tunerState) decide() {
	ts.plan = policy.Decide(policy.Inputs{
		Settings: ts.settings, Problems: ts.problems, Reading: ts.reading, Platform: ts.platform,
		Go: ts.sys.goRules, Ceiling: ts.ceiling(),
	})
}

func (ts *tunerState) ceiling() policy.Ceiling {
	return policy.ProcsCeiling(ts.sys.goRules, &ts.settings, ts.sys.Procs.Highest, ts.noGrow)
}

// tick returns the longest time until the next. If nothing has changed it allocates nothing.
func (ts *tunerState) tick(cause control.Cause) time.Duration {
	if ts.reading != ts.plan.Reading || ts.ceiling() != ts.plan.Ceiling {
		ts.decide()
	}
	isNewPlan := ts.sample.Plan != ts.plan
	ts.sample.Plan, ts.wants = ts.plan, control.Planned(ts.plan)
	if ts.settings.Mode == settings.Off {
		return control.Never
	}
	ts.observe(cause)
	ts.sampler.Take(&ts.sample, cause)

	next := control.Never
	for _, c := range ts.controllers {
		next = min(next, c.Step(&ts.sample, &ts.wants))
	}

	if ts.settings.Mode.Acts() {
		ts.apply(isNewPlan)
	}
	return next
}

// observe looks for values that others have set.
func (ts *tunerState) observe(cause control.Cause) {
	if ts.settings.Mode == settings.Off {
		return
	}
	for _, r := range ts.table() {
		// Go's updater may have acted on a limit that only the next poll will see, and its
		// value would be mistaken for the program's.
		if cause == control.Poll || !r.plan.Defaults.Updates || !r.State().MayBeUpdatedByGo() {
			r.Observe(r.plan.Defaults)
		}
		*r.sample = control.Setting{Report: r.Report(), IsOurs: r.Accepts(r.plan.Override)}
	}
}

// apply sets the wanted values. A change of GOMAXPROCS is left for finish.
func (ts *tunerState) apply(isNewPlan bool) {
	for _, r := range ts.table() {
		request := r.plan.Request(r.want.Value)
		request.WithLoad = r.want.WithLoad && r.State().IsSetByTuner() && !isNewPlan
		r.Apply(request)
	}
	if ts.wants.Release {
		ts.releaseMemory()
	}
	if ts.wants.PollNetwork {
		ts.sys.pollNetwork()
	}
}

// finish makes the change of GOMAXPROCS that apply has left, if any. That waits for a
// running garbage collection, and meanwhile the lock is free and other ticks go on.
func (ts *tunerState) finish() {
	procs := &ts.sys.Procs
	before, withLoad := procs.Value(), ts.wants.Procs.WithLoad && procs.State().IsSetByTuner()
	procs.Finish(ts.sys)
	if withLoad && procs.Value() < before {
		ts.sys.serveQueue()
	}
	if isOurs := procs.State().IsSetByTuner(); ts.settings.NoGrow && !ts.noGrowIsSet && (isOurs || ts.noGrow == 0) {
		ts.noGrow, ts.noGrowIsSet = procs.Value(), isOurs
	}
}

// releaseMemory forces a garbage collection, so not if the program has turned those off.
func (ts *tunerState) releaseMemory() {
	if ts.sys.gogc.Value() >= 0 {
		ts.sys.releaseMemory()
	}
}

// fallBack goes back to the plan's values. Those of the controllers are safe only while
// they keep running.
func (ts *tunerState) fallBack() {
	ts.restoreGOGC()
	if ts.plan != nil && ts.settings.Mode.Acts() {
		ts.wants = control.Planned(ts.plan)
		ts.observe(control.Clock)
		ts.apply(true)
		ts.finish()
	}
}

// restore undoes every value that fitprocs has set and still owns.
func (ts *tunerState) restore() {
	ts.restoreGOGC()
	procs, memory := &ts.sys.Procs, &ts.sys.memory
	var plan policy.Plan
	if procs.State().IsSetByTuner() || memory.State().IsSetByTuner() {
		// What Go will choose depends on the limits as they are now, and not on the settings.
		ts.sys.Reader.Process.Refresh()
		reading := ts.sys.Reader.Read(&ts.settings, &ts.platform)
		plan = *policy.Decide(policy.Inputs{Settings: settings.Defaults(), Reading: reading, Go: ts.sys.goRules, Ceiling: ts.ceiling()})
		procs.Observe(plan.Procs.Defaults)
		memory.Observe(plan.Memory.Defaults)
	}
	ts.sys.gogc.Apply(owner.Request{Stop: true})
	memory.Apply(owner.Request{Stop: true})
	request := owner.Request{Stop: true}
	if procs.State().IsSetByTuner() {
		request = plan.Procs.Request(0)
		request.Stop = true
	}
	procs.Apply(request)
	procs.Finish(ts.sys)
}

// restoreGOGC lowers a raised GOGC, and returns the memory that it let the heap take.
func (ts *tunerState) restoreGOGC() {
	gogc := &ts.sys.gogc
	wasRaised := gogc.State().IsSetByTuner()
	ts.wants.GOGC = control.Want{}
	gogc.Apply(owner.Request{})
	if wasRaised {
		ts.releaseMemory()
	}
}

// end closes the files that polls keep open, and resets the counts for the next Tuner.
func (ts *tunerState) end() {
	ts.wants.Adaptive.Active = false
	ts.sys.Procs.End()
	ts.sys.memory.End()
	ts.sys.gogc.End()
	ts.sys.Reader.Process.Close()
}
