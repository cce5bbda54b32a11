package kfile

import (
	"errors"
	"io/fs"
	"strings"
)

// maxSkips is the most reads that are skipped between two tries: about four minutes'
// worth at one read a second.
const maxSkips = 256

// denial records a file that could not be opened for lack of permission. Under AppArmor
// or SELinux each try adds a line to the audit log, so the time between tries doubles.
type denial struct {
	cause       error
	skips, left int
	// watched is the file itself or, if stat fails on that, the nearest directory above
	// it. If its mode or owner changes, the file is tried again at once.
	watched File
	seen    info
}

// Attempt calls try, which opens f. If permission for f was denied recently, it skips
// the call and returns that error again.
func (b *Buffer) Attempt(f *File, try func() error) error {
	d := b.denied[f.full]
	if d != nil && d.left > 0 {
		if now, _ := stat(&d.watched); now == d.seen {
			d.left--
			return f.Fail(d.cause)
		}
		d.watched, d.seen = f.nearestVisible()
	}
	err := try()
	if !Denied(err) {
		delete(b.denied, f.full)
		return err
	}
	if d == nil {
		d = &denial{}
		d.watched, d.seen = f.nearestVisible()
		if b.denied == nil {
			b.denied = map[string]*denial{}
		}
		b.denied[f.full] = d
	}
	d.cause, d.skips = errors.Unwrap(err), min(max(2*d.skips, 1), maxSkips)
	d.left = d.skips
	return err
}

// Denied reports whether err means that permission is lacking.
func Denied(err error) bool { return errors.Is(err, fs.ErrPermission) }

func (f *File) nearestVisible() (File, info) {
	for path := f.osPath(); ; {
		file := Kernel("", path)
		found, err := stat(&file)
		end := strings.LastIndexByte(path, '/')
		if err == nil || end <= 0 {
			return file, found
		}
		path = path[:end]
	}
}
