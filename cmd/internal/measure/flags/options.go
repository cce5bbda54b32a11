// Package flags turns the flags of sweep and size, on a host or in a cluster,
// into a typed job.
package flags

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/runner"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
)

// Command says which command the flags are for.
type Command struct {
	// Size is set for a search for a limit, and Cluster where Kubernetes runs the program.
	Size, Cluster bool
}

// Options are a command's flags, as typed.
type Options struct {
	Command
	flags *pflag.FlagSet

	cpus, memory, runner string
	period               time.Duration
	pin                  bool

	images, programs repeated
	container        runner.Container
	workload         string
	beforeRun        string
	stopTimeout      time.Duration

	procs, vary, env, envFiles []string

	urls                                repeated
	weights                             []string
	requestsFile, readyURL              string
	method, body, bodyFile, contentType string
	headers, headerVariables            []string
	insecure                            bool
	timeout, readyTimeout               time.Duration

	connections, burst          int
	rates                       []string
	arrivals, driver, loadCmd   string
	duration, warmup, alternate time.Duration
	metric, better              string
	gc                          bool

	rounds                      int
	seed                        int64
	goal, slo, check, out       string
	resume, keepGoing, mustHold bool
}

// Declare declares a command's flags on fs.
func Declare(fs *pflag.FlagSet, c Command) *Options {
	o := &Options{Command: c, flags: pflag.NewFlagSet("", pflag.ContinueOnError),
		runner: runner.Auto, period: sweep.DefaultPeriod, driver: load.DriverBuiltin, goal: string(results.GoalP99)}
	o.flags.SortFlags, fs.SortFlags = false, false
	o.candidateFlags(o.flags)
	if !c.Cluster {
		fs.SetInterspersed(false) // flags after the program's name are the program's
		o.hostFlags(o.flags)
	}
	o.loadFlags(o.flags)
	o.requestFlags(o.flags)
	o.runFlags(o.flags)
	fs.AddFlagSet(o.flags)
	return o
}

func (o *Options) candidateFlags(fs *pflag.FlagSet) {
	without := "the program has no CPU limit"
	if o.Cluster {
		without = "the workload's own limit is used"
	}
	if o.Size {
		fs.StringVar(&o.cpus, "cpus", "", "CPU `limits` to choose from, such as 0.5,1,2")
		fs.StringVar(&o.slo, "slo", "", "the latency `objective`, such as p99=50ms; up to 0.1% of requests may fail, or more if you add ,errors=1%")
		fs.StringVar(&o.memory, "memory", "", "memory `limit` for every run, such as 512Mi")
		fs.StringArrayVar(&o.procs, "procs", nil, "`settings` to try at each CPU limit: values of GOMAXPROCS, default (which leaves it unset), or NAME:KEY=value,KEY=value for any variables (default: the limit rounded down and up, Go's choice, and adaptive mode)")
	} else {
		fs.StringVar(&o.cpus, "cpus", "", "CPU `limit`, such as 1.5 or 500m; without it, "+without)
		fs.StringVar(&o.memory, "memory", "", "memory `limit`, such as 512Mi, or several to compare, such as 256Mi,512Mi")
		fs.StringArrayVar(&o.procs, "procs", nil, "`candidates` to compare: values of GOMAXPROCS, default (which leaves it unset), or NAME:KEY=value,KEY=value for any variables (default: at least five values around the CPU limit)")
	}
	fs.StringArrayVar(&o.vary, "vary", nil, "compare the values of a variable, as `KEY=a,b,c`; repeat it to try every combination")
	fs.StringArrayVar(&o.env, "env", nil, "`KEY=value` for every candidate, or KEY alone to pass your own value without saving it; repeatable")
	fs.StringArrayVar(&o.envFiles, "env-file", nil, "`file` of KEY=value lines for every candidate, whose values are not saved; repeatable")
}

func (o *Options) hostFlags(fs *pflag.FlagSet) {
	fs.DurationVar(&o.period, "period", o.period, "the period over which the kernel enforces the CPU limit")
	fs.StringVar(&o.runner, "runner", o.runner, "`kind` of runner that sets the limits: auto, cgroup, systemd, docker or none")
	fs.BoolVar(&o.pin, "pin", true, "keep the program and the load generator on separate CPUs, if the machine has enough")
	image := "run this local Docker `image`; the command, if any, goes to its entry point"
	if !o.Size {
		image += "; repeat it as NAME=IMAGE to compare builds"
		fs.Var(&o.programs, "program", "one of the builds to compare, as `NAME=PATH`; the words after -- go to each; repeatable")
	}
	fs.Var(&o.images, "image", image)
	fs.StringArrayVar(&o.container.Volumes, "volume", nil, "mount `SOURCE:TARGET` in the container, as docker run does; repeatable")
	fs.StringVar(&o.container.Network, "network", "", "put the container on this Docker `network` (default: the host's)")
	fs.StringVar(&o.container.Entrypoint, "entrypoint", "", "`program` to run in place of the image's entry point")
	fs.StringVar(&o.workload, "workload", "", "measure the built-in workload of this `name`; its flags may follow --")
	fs.BoolVar(&o.gc, "gc", false, "report a Go program's garbage collections and their pauses")
}

func (o *Options) loadFlags(fs *pflag.FlagSet) {
	if o.Size {
		fs.StringArrayVar(&o.rates, "rate", nil, "the `rate` that one replica must handle, in requests a second")
		fs.IntVarP(&o.connections, "connections", "c", 0, "the most connections to open (default 256)")
	} else {
		fs.IntVarP(&o.connections, "connections", "c", 0, "how many connections send at full load, each as soon as it has its answer (default 8); with --rate, the most connections to open (default 256)")
		fs.StringArrayVar(&o.rates, "rate", nil, "send requests at these fixed `rates`, in requests a second, such as 200,400, instead of at full load")
		fs.DurationVar(&o.alternate, "alternate", 0, "switch between each --rate and full load at this interval, without restarting the program")
	}
	fs.StringVar(&o.arrivals, "arrivals", load.Even, "`spacing` of the requests at a fixed rate: even, or poisson for random times")
	fs.IntVar(&o.burst, "burst", 1, "how many requests are sent together at a fixed rate")
	fs.DurationVarP(&o.duration, "duration", "d", 10*time.Second, "how long each load is measured in a run")
	fs.DurationVar(&o.warmup, "warmup", 0, "how long to send load before measuring (default a fifth of --duration, up to 2s)")
	if o.Cluster {
		return
	}
	fs.StringVar(&o.loadCmd, "load-cmd", "", "shell `command` that applies the load and prints its figures as JSON")
	if !o.Size {
		fs.StringVar(&o.driver, "driver", o.driver, "load `generator`: builtin, wrk or hey")
		fs.StringVar(&o.metric, "metric", "", "judge a batch program by a number in its output: the first group of this `regexp`")
		fs.StringVar(&o.better, "better", "", "`which` --metric is better: higher or lower (default higher for --goal throughput, else lower)")
	}
}

func (o *Options) requestFlags(fs *pflag.FlagSet) {
	url := "`URL` to send requests to; repeat it for several"
	if o.Cluster {
		url += "; leave out the host, as in http://:8080/"
	} else if !o.Size {
		url += "; without one the program is timed until it exits"
	}
	fs.Var(&o.urls, "url", url)
	fs.StringSliceVar(&o.weights, "weights", nil, "the `shares` of the URLs in the load, such as 9,1 (default: equal)")
	fs.StringVar(&o.requestsFile, "requests", "", "YAML or JSON `file` that lists the requests, with their weights")
	fs.StringVarP(&o.method, "method", "X", "", "HTTP `method` (default GET, or POST with a body)")
	fs.StringArrayVarP(&o.headers, "header", "H", nil, "request header, as `'Name: value'`, or @FILE for one on each line; repeatable; values are never saved")
	fs.StringArrayVar(&o.headerVariables, "header-env", nil, "request header whose value is in one of your variables, as `Name=VARIABLE`; repeatable")
	fs.StringVar(&o.body, "body", "", "request body, as `text`")
	fs.StringVar(&o.bodyFile, "body-file", "", "request body, from a `file`")
	fs.StringVar(&o.contentType, "content-type", "", "the body's `type` (default application/json for a body that is JSON)")
	fs.BoolVarP(&o.insecure, "insecure", "k", false, "accept any TLS certificate")
	fs.DurationVar(&o.timeout, "timeout", 0, "time-out for a request (default 5s), or for a batch program (default 10m)")
	fs.StringVar(&o.readyURL, "ready-url", "", "`URL` that answers once the server is ready, http(s):// or tcp:// (default --url)")
	fs.DurationVar(&o.readyTimeout, "ready-timeout", sweep.DefaultReadyTimeout, "how long the server may take to get ready")
}

func (o *Options) runFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.beforeRun, "before-run", "", "shell `command` to run here before each start of the program, such as one that resets its data")
	fs.DurationVar(&o.stopTimeout, "stop-timeout", time.Second, "how long the program has to exit after SIGTERM, before it is killed")
	if o.Size {
		fs.IntVar(&o.rounds, "rounds", 6, "the most times to run any one setting at one CPU limit")
		fs.BoolVar(&o.mustHold, "check", false, "exit with status 3 if no CPU limit holds the objective")
	} else {
		fs.IntVar(&o.rounds, "rounds", 6, "how many times to run each candidate")
		fs.StringVar(&o.goal, "goal", o.goal, "`figure` to judge by: p99, p50, throughput, cpu or memory")
		fs.StringVar(&o.check, "check", "", "exit with status 3 if another candidate is clearly better than this `candidate`")
	}
	fs.Int64Var(&o.seed, "seed", 0, "seed for the order of the runs and the times of the requests (default random)")
	fs.StringVarP(&o.out, "out", "o", "", "`directory` for the results (default "+o.outPrefix()+"DATE-TIME)")
	fs.BoolVar(&o.resume, "resume", false, "continue the sweep that is saved in --out")
	fs.BoolVar(&o.keepGoing, "keep-going", false, "if a run fails, count that against its candidate and continue, instead of stopping")
}

func (c Command) outPrefix() string {
	if c.Size {
		return "fitprocs-size-"
	}
	return "fitprocs-sweep-"
}

// firstGiven returns the first of the named flags that the user gave, or "".
func (o *Options) firstGiven(names ...string) string {
	if i := slices.IndexFunc(names, o.flags.Changed); i >= 0 {
		return "--" + names[i]
	}
	return ""
}

// keyword reads a keyword as people type it.
func keyword(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// repeated is a flag that takes one string, and keeps each if it is given again.
type repeated []string

func (r *repeated) String() string { return strings.Join(*r, " ") }
func (*repeated) Type() string     { return "string" }

func (r *repeated) Set(value string) error {
	if strings.TrimSpace(value) != "" {
		*r = append(*r, value)
	}
	return nil
}
