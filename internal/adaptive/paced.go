package adaptive

import (
	"math"
	"time"
)

const (
	// aim is the share of the quota that pacing spends. The rest absorbs timer
	// jitter, which would otherwise end in short freezes.
	aim = 0.99
	// busy is the share of their time below which Ps count as having idled.
	busy = 0.9
	// idleEvidence is the share of a cycle that Ps must idle to end pacing.
	idleEvidence = 0.1
	maxPatience  = 32
	// An overload that is over within this many cycles was better served wide.
	worthPacing   = 7
	maxReluctance = 4
	// Pacing gives away CPU if the process keeps less than this share of what it
	// had while wide, although the quota is still spent.
	keepShare = 0.9
	// Others that use this share of what one of our Ps does never rest.
	restless = 0.8
	// yieldHold is how long to stay wide in either case.
	yieldHold = time.Minute
	// Changes that take longer than this share of a cycle cannot shape it.
	slowChange = 0.05
)

// pacedState spends the quota evenly. A fractional width runs one extra P for
// that fraction of each cycle. The pattern repeats with the kernel's period, so
// every period holds the same CPU time wherever the kernel's begin.
type pacedState struct {
	since      time.Duration
	width      float64
	cycleEnd   time.Duration
	extraUntil time.Duration
	atCycle    Sample // the totals when this cycle began

	idle time.Duration // evidence that demand has dropped

	wideShare float64       // the process's part of the group's use while wide; 0 if not known
	trialEnd  time.Duration // when to compare with wideShare next
}

// startPacing begins with a cycle that runs no extra P, since the overload has
// had its share. wideShare is its part of the group's use while wide, or 0.
func (c *Controller) startPacing(now time.Duration, widenedInVain bool, wideShare float64) {
	if widenedInVain {
		c.patience = min(2*c.patience, maxPatience)
	} else {
		c.patience = 1
	}
	if !c.isCrowded() {
		wideShare = 0
	}
	totals := c.history.back(0)
	c.step.Paced = true
	c.paced = pacedState{
		since: now, width: c.clampWidth(aim*c.Quota - c.Reserve - c.others()),
		cycleEnd: now + c.cycle, atCycle: totals, wideShare: wideShare,
		// The trial leaves out the first cycle, in which others catch up on old work.
		trialEnd: now + (sustained+1)*c.cycle,
	}
}

// clampWidth keeps a width between what surely fits and what surely suffices.
func (c *Controller) clampWidth(width float64) float64 {
	fits := math.Floor(c.Quota - c.Reserve - c.others() + crowded)
	return min(max(width, fits, 1), float64(c.ceiling()))
}

func (c *Controller) stopPacing(now, hold time.Duration) {
	c.step.Paced, c.pacedAt = false, now
	c.wide = wideState{since: now, holdUntil: now + hold}
}

func (c *Controller) watchPaced(in interval) {
	p := &c.paced
	if !in.late && in.throttled == 0 {
		base := float64(c.bound(int(p.width)))
		p.idle = max(p.idle+scale(in.span, busy)-scale(in.own, 1/base), 0)
	}
	c.patience = fade(c.patience, in.span, 20*c.cycle)
	// An idle process must widen even if every sample comes late.
	asleep := c.history.over(sustained*c.cycle).ownRate() < idleUse*min(c.Quota, 1)
	if asleep || p.idle >= scale(c.cycle, idleEvidence*c.patience) {
		if in.now-p.since < worthPacing*c.cycle {
			c.reluctance = min(1.5*c.reluctance, maxReluctance)
		} else {
			c.reluctance = 1
		}
		c.stopPacing(in.now, 0)
		return
	}
	if in.now >= p.trialEnd {
		p.trialEnd = in.now + sustained*c.cycle
		c.judgeTrial(in.now, c.history.over(sustained*c.cycle))
	}
}

// judgeTrial ends pacing where it only hands the quota to others. A process
// that never rests takes whatever we leave, and the group is throttled anyway.
func (c *Controller) judgeTrial(now time.Duration, trial use) {
	perP := trial.ownRate() / float64(c.bound(int(c.paced.width)))
	alwaysThrottled := trial.throttled >= int64(trial.span/c.Period)-1
	switch wideShare := c.paced.wideShare; {
	case !c.isCrowded() || trial.groupRate() < busy*c.Quota:
	case trial.ownShare() < keepShare*wideShare, alwaysThrottled && c.others() >= restless*perP:
		c.stopPacing(now, yieldHold)
	case wideShare == 0:
		c.stopPacing(now, 0) // they came after pacing began, so learn the share now
	}
}

// pace returns the width for now, and how long it holds.
func (c *Controller) pace(now time.Duration) (int, time.Duration) {
	p := &c.paced
	if now >= p.cycleEnd {
		c.planCycle(now)
	}
	width, until := int(p.width), p.cycleEnd
	if now < p.extraUntil {
		width, until = width+1, min(p.extraUntil, until)
	}
	return c.bound(width), min(until-now, c.cycle/4)
}

// planCycle corrects the width by what the last cycle really spent, since an
// extra P yields less than a CPU, and others come and go.
func (c *Controller) planCycle(now time.Duration) {
	p := &c.paced
	totals := c.history.back(0)
	if p.extraUntil > 0 {
		p.width = c.clampWidth(p.width + (aim*c.Quota-between(p.atCycle, totals).groupRate())/4)
	}
	p.atCycle = totals
	if p.cycleEnd += c.cycle; p.cycleEnd <= now {
		p.cycleEnd = now + c.cycle
	}

	_, fraction := math.Modf(p.width)
	extra := scale(c.cycle, fraction)
	if c.changeCost > scale(c.cycle, slowChange) || c.Period < c.cycle {
		// Changes cannot keep up with the period. Hold one width, and strand no
		// more than a tenth of the quota.
		extra = 0
		if c.Quota-c.Reserve-math.Floor(p.width) > c.Quota/10 {
			extra = c.cycle
		}
	}
	switch {
	case extra < MinWait:
		p.extraUntil = now
	case extra > c.cycle-MinWait:
		p.extraUntil = p.cycleEnd
	default:
		p.extraUntil = now + extra
	}
}
