//go:build linux

package probe

import (
	"encoding/json"
	"log/slog"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/fitprocs/fitprocs"
)

var (
	logger, onChange hook
	notified         atomic.Pointer[fitprocs.Status]
)

// start starts a tuner with a Config given as JSON, and with both hooks.
func start(text string) error {
	var config fitprocs.Config
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		return err
	}
	config.Logger = slog.New(slog.NewTextHandler(&logger, nil))
	config.OnChange = func(s fitprocs.Status) {
		onChange.act()
		notified.Store(&s)
	}
	_, err := fitprocs.Start(config)
	return err
}

// hook is a logger or OnChange function that can be told to misbehave. Its behaviour is
// "panics", "blocks" or "exits" (its goroutine); any other value makes it work normally.
type hook struct{ behaviour atomic.Value }

func (h *hook) set(behaviour string) error {
	h.behaviour.Store(behaviour)
	return nil
}

func (h *hook) act() {
	for h.behaviour.Load() == "blocks" {
		time.Sleep(time.Millisecond)
	}
	switch h.behaviour.Load() {
	case "panics":
		panic("the probe was told to")
	case "exits":
		runtime.Goexit()
	}
}

func (h *hook) Write(line []byte) (int, error) {
	h.act()
	return os.Stderr.Write(line)
}
