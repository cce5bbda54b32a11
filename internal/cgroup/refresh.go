package cgroup

import "github.com/fitprocs/fitprocs/internal/kfile"

// retry decides when to locate the cgroups again after a failure.
type retry struct {
	failed bool         // a read has failed since the last Refresh
	now    bool         // locating failed for a reason that may pass by itself
	mounts *kfile.Watch // held only while reads fail
}

// Refresh notices a move to another cgroup and, while reads fail, a change in
// the mounts. Otherwise it leaves mountinfo unread and allocates nothing.
// A caller of Refresh must call [Process.Close].
func (p *Process) Refresh() {
	p.readMembership()
	r := &p.retry
	switch {
	case p.err != nil:
		return
	case !r.failed:
		p.Close()
	case r.mounts == nil:
		// Watch before looking, so that no change falls between the two.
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

// note remembers a failed read for Refresh.
func (p *Process) note(err error) error {
	p.retry.failed = p.retry.failed || err != nil
	return err
}
