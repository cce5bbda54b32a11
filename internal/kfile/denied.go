package kfile

import (
	"errors"
	"io/fs"
	"strings"
)

// maxSkips bounds the delay: at one read a second, about four minutes.
const maxSkips = 256

// denial is a file that we were not allowed to open. Under AppArmor or SELinux
// each try is a line in the audit log, so tries come at doubling intervals.
type denial struct {
	cause       error
	skips, left int
	// witness is the file itself, or else the nearest directory above it that
	// can be looked at. A chmod or chown there is worth a try at once.
	witness File
	seen    info
}

// Attempt calls try, which opens f. If f was denied lately, it returns that
// error instead.
func (b *Buffer) Attempt(f *File, try func() error) error {
	d := b.denied[f.full]
	if d != nil && d.left > 0 {
		if now, _ := stat(&d.witness); now == d.seen {
			d.left--
			return f.Fail(d.cause)
		}
		d.witness, d.seen = f.nearestVisible()
	}
	err := try()
	if !Denied(err) {
		delete(b.denied, f.full)
		return err
	}
	if d == nil {
		d = &denial{}
		d.witness, d.seen = f.nearestVisible()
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
