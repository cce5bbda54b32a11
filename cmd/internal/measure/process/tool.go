package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// A Tool is a program that runs beside the measured one and outside its limits, such as an
// external load generator.
type Tool struct {
	Args, Env      []string
	Stdout, Stderr io.Writer
	// Scratch is a temporary directory that is removed even if this process is killed.
	Scratch string
}

// Start starts the tool. The caller must stop it.
func (t Tool) Start(ctx context.Context) (*Launcher, error) {
	o := Options{Name: NewName(), Stdout: t.Stdout, Stderr: t.Stderr}
	if t.Scratch != "" {
		o.CleanUp = []string{"rm", "-rf", "--", t.Scratch}
	}
	l, err := NewLauncher(ctx, o)
	if err != nil {
		return nil, err
	}
	if err := l.Exec(t.Args, t.Env); err != nil {
		l.Close(l.Tree)
		return nil, err
	}
	return l, nil
}

// Stop ends the program and its descendants.
func (l *Launcher) Stop() {
	l.Terminate(StopTimeout)
	l.Close(l.Tree)
}

// ErrToolTimeout is the error of a tool that [Tool.Run] had to stop.
var ErrToolTimeout = errors.New("it was still running")

// Run runs the tool to its end, for no longer than limit.
func (t Tool) Run(ctx context.Context, limit time.Duration) error {
	l, err := t.Start(ctx)
	if err != nil {
		return err
	}
	defer l.Stop()
	select {
	case <-l.exited:
		return l.exitErr
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(limit):
		return fmt.Errorf("%w after %v", ErrToolTimeout, limit)
	}
}
