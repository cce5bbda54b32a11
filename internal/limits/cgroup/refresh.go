package cgroup

import "github.com/fitprocs/fitprocs/internal/limits/kfile"

// retry decides when to locate the cgroups again after a failure.
type retry struct {
	failed bool         // a read has failed since the last Refresh
	now    bool         // locating failed for a reason that may go away without a change of mounts
	mounts *kfile.Watch // open only while reads fail
}

// Refresh makes the next read locate the cgroups again if the process has moved or,
// while reads are failing, if the mounts have changed. Otherwise it does not read
// mountinfo, and allocates nothing. The caller must call [Process.Close] when done.
func (p *Process) Refresh() {
	p.readMembership()
	r := &p.retry
	switch {
	case p.err != nil:
		return
	case !r.failed:
		p.Close()
	case r.mounts == nil:
		// Start watching before locating again, so that no change can be missed in between.
		file := p.host.file("", p.procDir, "mountinfo")
		_ = p.buf.Attempt(&file, func() (err error) { // if it fails, a later call tries again
			r.mounts, err = kfile.NewWatch(&file)
			return err
		})
		p.forget()
	case r.mounts.Changed() || r.now:
		p.forget()
	}
	r.failed, r.now = false, false
}

// Close releases what Refresh holds.
func (p *Process) Close() {
	if p.retry.mounts != nil {
		p.retry.mounts.Close()
		p.retry.mounts = nil
	}
}

// noteFailure records a failed read for Refresh, and returns err.
func (p *Process) noteFailure(err error) error {
	p.retry.failed = p.retry.failed || err != nil
	return err
}
