package sweep

import (
	"strings"
	"time"

	"github.com/spf13/pflag"
)

const (
	defaultClosedConnections = 8
	defaultOpenConnections   = 256
	defaultBatchTimeout      = 10 * time.Minute
)

// Options are a sweep's flags, as typed.
type Options struct {
	// Disposable is for the demo, which has no --resume and replaces its own results.
	Disposable bool
	// RunsOnly is for the benchmarks, which make their own reports from the saved runs.
	RunsOnly bool

	flags *pflag.FlagSet

	cpus, memory, runner, image string
	period                      time.Duration
	pin                         bool

	procs, env []string
	workload   string

	url, readyURL, method, body, bodyFile string
	headers                               []string
	insecure                              bool
	timeout, readyTimeout                 time.Duration

	connections, burst          int
	rates                       []string
	arrivals, driver, loadCmd   string
	duration, warmup, alternate time.Duration
	metric, better              string
	gc                          bool

	rounds            int
	seed              int64
	goal, check, out  string
	resume, keepGoing bool
}

// Flags declares a sweep's flags on fs.
func Flags(fs *pflag.FlagSet) *Options {
	o := &Options{flags: fs}
	fs.SortFlags = false
	fs.SetInterspersed(false) // flags after the program's name are the program's
	o.programFlags(fs)
	o.loadFlags(fs)
	o.requestFlags(fs)
	o.sweepFlags(fs)
	return o
}

func (o *Options) programFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.cpus, "cpus", "", "CPU `quota`, such as 1.5 or 500m; without one the program runs unconfined")
	fs.DurationVar(&o.period, "period", 100*time.Millisecond, "period of the quota")
	fs.StringVar(&o.memory, "memory", "", "memory `limit`, such as 512Mi")
	fs.StringVar(&o.runner, "runner", "auto", "`kind` of runner: auto, cgroup, systemd, docker or none")
	fs.StringVar(&o.image, "image", "", "run this local Docker `image`; the command, if any, goes to its entrypoint")
	fs.BoolVar(&o.pin, "pin", true, "keep program and generator on separate cores, where there are some to spare")
	fs.StringArrayVar(&o.procs, "procs", nil, "`candidates`: numbers, default, or NAME:KEY=value,KEY=value (default: values around the quota)")
	fs.StringArrayVar(&o.env, "env", nil, "`KEY=value` for every candidate; repeatable")
	fs.StringVar(&o.workload, "workload", "", "measure the built-in workload of this `name`; its flags may follow --")
	fs.BoolVar(&o.gc, "gc", false, "report a Go program's collections and pauses")
}

func (o *Options) loadFlags(fs *pflag.FlagSet) {
	fs.IntVarP(&o.connections, "connections", "c", 0, "connections of a closed loop (default 8); with --rate, their cap (default 256)")
	fs.StringArrayVar(&o.rates, "rate", nil, "open loop at these `rates`, in requests a second, such as 200,400")
	fs.StringVar(&o.arrivals, "arrivals", "even", "`spacing` of an open loop: even or poisson")
	fs.IntVar(&o.burst, "burst", 1, "requests that arrive together")
	fs.DurationVar(&o.alternate, "alternate", 0, "let each --rate and a closed loop take turns of this length against one process")
	fs.DurationVarP(&o.duration, "duration", "d", 10*time.Second, "measured time of each load in a run")
	fs.DurationVar(&o.warmup, "warmup", 0, "unmeasured load before it (default a fifth of --duration, up to 2s)")
	fs.StringVar(&o.driver, "driver", "builtin", "load `generator`: builtin, wrk or hey")
	fs.StringVar(&o.loadCmd, "load-cmd", "", "shell `command` that applies the load and prints its figures as JSON")
	fs.StringVar(&o.metric, "metric", "", "`regexp` whose first group is a batch program's figure")
	fs.StringVar(&o.better, "better", "", "`which` --metric is better: higher or lower (default higher for --goal throughput, else lower)")
}

func (o *Options) requestFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.url, "url", "", "`URL` to load; without one the program is timed to its end")
	fs.StringVarP(&o.method, "method", "X", "", "HTTP `method` (default GET, or POST with a body)")
	fs.StringArrayVarP(&o.headers, "header", "H", nil, "request header, as `'Name: value'`; repeatable; values are never saved")
	fs.StringVar(&o.body, "body", "", "request body, as `text`")
	fs.StringVar(&o.bodyFile, "body-file", "", "request body, from a `file`")
	fs.BoolVarP(&o.insecure, "insecure", "k", false, "accept any TLS certificate")
	fs.DurationVar(&o.timeout, "timeout", 0, "limit on a request (default 5s), or on a batch program (default 10m)")
	fs.StringVar(&o.readyURL, "ready-url", "", "`URL` that shows the server to be ready, http(s):// or tcp:// (default --url)")
	fs.DurationVar(&o.readyTimeout, "ready-timeout", 30*time.Second, "how long the server may take to get ready")
}

func (o *Options) sweepFlags(fs *pflag.FlagSet) {
	fs.IntVar(&o.rounds, "rounds", 6, "runs of each candidate")
	fs.Int64Var(&o.seed, "seed", 0, "seed of the order and the arrivals (default random)")
	fs.StringVar(&o.goal, "goal", "p99", "`figure` to judge by: p99, p50 or throughput")
	fs.StringVar(&o.check, "check", "", "exit 3 if this `candidate` is clearly beaten")
	fs.StringVarP(&o.out, "out", "o", "", "`directory` for the results (default fitprocs-sweep-DATE-TIME)")
	fs.BoolVar(&o.resume, "resume", false, "continue the sweep in --out")
	fs.BoolVar(&o.keepGoing, "keep-going", false, "record a failed run against its candidate and go on")
}

// given returns the first of the named flags that the user gave, or "".
func (o *Options) given(names ...string) string {
	for _, name := range names {
		if o.flags.Changed(name) {
			return "--" + name
		}
	}
	return ""
}

// word reads a keyword as people type it.
func word(s string) string { return strings.ToLower(strings.TrimSpace(s)) }
