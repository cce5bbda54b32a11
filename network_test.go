package fitprocs

import (
	"testing"
	"time"
)

// collect runs one garbage collection, and the tick that the tuner has asked for after it.
func (m *machine) collect() {
	m.heap.Cycles++
	if m.afterGC != nil {
		m.afterGC()
	}
}

func TestWhenTheNetworkIsPolled(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*machine, *Config)
		want   uint64
	}{
		"by default":                {func(*machine, *Config) {}, 3},
		"with the user's own value": {func(m *machine, _ *Config) { m.env["GOMAXPROCS"], m.procs, m.updaterOff = "1", 1, true }, 3},
		"with a long interval":      {func(_ *machine, c *Config) { c.Interval = time.Hour }, 3},
		"on Go 1.27":                {func(m *machine, _ *Config) { m.goRules = goVersion(27, 0) }, 3},
		"on an older release":       {func(m *machine, _ *Config) { m.goRules = goVersion(25, 0) }, 0},
		"on an unknown release":     {func(m *machine, _ *Config) { m.goRules = goVersion(99, 0) }, 0},
		"on two Ps":                 {func(_ *machine, c *Config) { c.CPULimit = 2 }, 0},
		"with no sockets":           {func(m *machine, _ *Config) { m.hasSockets = false }, 0},
		"turned off by a variable":  {func(m *machine, _ *Config) { m.env["FITPROCS_NETWORK_POLLING"] = "off" }, 0},
		"turned off in code":        {func(_ *machine, c *Config) { c.NoNetworkPolling = true }, 0},
		"turned on again":           {func(m *machine, c *Config) { m.env["FITPROCS_NETWORK_POLLING"], c.NoNetworkPolling = "on", true }, 3},
		"as an observer":            {func(m *machine, c *Config) { c.Mode, m.procs = ModeObserve, 1 }, 0},
		"in the mode once":          {func(_ *machine, c *Config) { c.Mode = ModeOnce }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			m, config := newMachine(t), Config{CPULimit: 1}
			m.hasSockets = true
			c.change(m, &config)
			tuner := m.start(config)
			for i := 0; i < 3; i++ {
				m.collect()
				m.advance(tuner, 2*time.Second, 0) // ticks with no collection start nothing
			}
			if got := tuner.Status().NetworkPolls; got != c.want {
				t.Errorf("it polled during %d sweeps of 3, want %d", got, c.want)
			}
			tuner.Stop()
			if m.afterGC != nil {
				t.Error("it still watches collections after Stop")
			}
		})
	}
}

func TestLookingForSocketsCostsLittle(t *testing.T) {
	m := newMachine(t)
	tuner := m.start(Config{CPULimit: 1})
	if m.advance(tuner, time.Minute, 0); m.socketReads > 0 {
		t.Errorf("an idle program was searched %d times", m.socketReads)
	}
	for i := 0; i < 100; i++ {
		m.collect()
	}
	if m.socketReads != 1 || m.afterGC != nil {
		t.Errorf("100 collections caused %d searches; it still watches them: %v", m.socketReads, m.afterGC != nil)
	}

	m.hasSockets = true
	m.advance(tuner, time.Second, 0)
	before := m.sweepsPolled
	if m.collect(); m.sweepsPolled != before+1 {
		t.Error("a second after a socket was opened, it does not poll")
	}
}
