// Package flags turns the flags of sweep and size, on a host or in a cluster,
// into a typed job.
package flags

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/host"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
)

// Place is where a command runs its program.
type Place int

// The places.
const (
	OnHost Place = iota
	InCluster
)

// A Parser holds a command's flags, and turns them into a [Request], one group at a time.
// Flags that need no parsing are bound straight to the request's fields.
type Parser struct {
	Request
	place     Place
	flags     *pflag.FlagSet
	steps     []func() error
	outPrefix string
	subject   Subject

	// These are as typed.
	cpus, memory                        string
	images, programs                    []string
	procs, vary, env, envFiles          []string
	urls, weights                       []string
	requestsFile, readyURL              string
	method, body, bodyFile, contentType string
	headers, headerVariables            []string
	insecure                            bool
	connections, burst                  int
	rates                               []string
	arrivals, metric, better            string

	cpuLimits    []float64 // to choose from
	memoryLimits []int64   // to compare
	bodies       map[bodySource]body
	builds       []results.Build
}

const (
	defaultDuration = 10 * time.Second
	defaultRounds   = 6
)

// newParser returns one whose flags are kept apart from the rest of the command's, since
// only they are saved with the results.
func newParser(place Place, outPrefix string) *Parser {
	p := &Parser{place: place, outPrefix: outPrefix, bodies: map[bodySource]body{}, flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	p.flags.SortFlags = false
	p.Spec.Runner, p.Spec.Period, p.Spec.Driver, p.Spec.Goal = host.Auto, sweep.DefaultPeriod, load.DriverBuiltin, results.GoalP99
	return p
}

func (p *Parser) addTo(fs *pflag.FlagSet) {
	fs.SortFlags = false
	fs.SetInterspersed(p.place == InCluster) // on a host, flags after the program's name are the program's
	fs.AddFlagSet(p.flags)
}

func (p *Parser) variableFlags() {
	fs := p.flags
	fs.StringArrayVar(&p.vary, "vary", nil, "compare the values of a variable, as `KEY=a,b,c`; repeat it to try every combination")
	fs.StringArrayVar(&p.env, "env", nil, "`KEY=value` for every candidate, or KEY alone to pass your own value without saving it; repeatable")
	fs.StringArrayVar(&p.envFiles, "env-file", nil, "`file` of KEY=value lines for every candidate, whose values are not saved; repeatable")
}

// hostFlags ends the help of --image with aboutImages.
func (p *Parser) hostFlags(aboutImages string) {
	fs, spec := p.flags, &p.Spec
	fs.DurationVar(&spec.Period, "period", spec.Period, "the period over which the kernel enforces the CPU limit")
	fs.StringVar(&spec.Runner, "runner", spec.Runner, "`kind` of runner that sets the limits: auto, cgroup, systemd, docker or none")
	fs.BoolVar(&spec.Pin, "pin", true, "keep the program and the load generator on separate CPUs, if the machine has enough")
	fs.StringArrayVar(&p.images, "image", nil, "run this local Docker `image`; the command, if any, goes to its entry point"+aboutImages)
	fs.StringArrayVar(&spec.Volumes, "volume", nil, "mount `SOURCE:TARGET` in the container, as docker run does; repeatable")
	fs.StringVar(&spec.Network, "network", "", "put the container on this Docker `network` (default: the host's)")
	fs.StringVar(&spec.Entrypoint, "entrypoint", "", "`program` to run in place of the image's entry point")
	fs.StringVar(&spec.Workload, "workload", "", "measure the built-in workload of this `name`; its flags may follow --")
	fs.BoolVar(&spec.GC, "gc", false, "report a Go program's garbage collections and their pauses")
	fs.StringVar(&spec.LoadCommand, "load-cmd", "", "shell `command` that applies the load and prints its figures as JSON")
}

func (p *Parser) loadFlags() {
	fs := p.flags
	fs.StringVar(&p.arrivals, "arrivals", load.Even, "`spacing` of the requests at a fixed rate: even, or poisson for random times")
	fs.IntVar(&p.burst, "burst", 1, "how many requests are sent together at a fixed rate")
	fs.DurationVarP(&p.Spec.Duration, "duration", "d", defaultDuration, "how long each load is measured in a run")
	fs.DurationVar(&p.Spec.Warmup, "warmup", 0, "how long to send load before measuring (default a fifth of --duration, up to 2s)")
}

// requestFlags ends the help of --url with onHost, unless the program is in a cluster.
func (p *Parser) requestFlags(onHost string) {
	fs, about := p.flags, onHost
	if p.place == InCluster {
		about = "; leave out the host, as in http://:8080/"
	}
	fs.StringArrayVar(&p.urls, "url", nil, "`URL` to send requests to; repeat it for several"+about)
	fs.StringSliceVar(&p.weights, "weights", nil, "the `shares` of the URLs in the load, such as 9,1 (default: equal)")
	fs.StringVar(&p.requestsFile, "requests", "", "YAML or JSON `file` that lists the requests, with their weights")
	fs.StringVarP(&p.method, "method", "X", "", "HTTP `method` (default GET, or POST with a body)")
	fs.StringArrayVarP(&p.headers, "header", "H", nil, "request header, as `'Name: value'`, or @FILE for one on each line; repeatable; values are never saved")
	fs.StringArrayVar(&p.headerVariables, "header-env", nil, "request header whose value is in one of your variables, as `Name=VARIABLE`; repeatable")
	fs.StringVar(&p.body, "body", "", "request body, as `text`")
	fs.StringVar(&p.bodyFile, "body-file", "", "request body, from a `file`")
	fs.StringVar(&p.contentType, "content-type", "", "the body's `type` (default application/json for a body that is JSON)")
	fs.BoolVar(&p.Spec.HTTP2, "http2", false, "speak HTTP/2, with or without TLS, in place of HTTP/1.1")
	fs.BoolVarP(&p.insecure, "insecure", "k", false, "accept any TLS certificate")
	fs.DurationVar(&p.Spec.Timeout, "timeout", 0, "time-out for a request (default 5s), or for a batch program (default 10m)")
	fs.StringVar(&p.readyURL, "ready-url", "", "`URL` that answers once the server is ready, http(s):// or tcp:// (default --url)")
	fs.DurationVar(&p.Spec.ReadyTimeout, "ready-timeout", sweep.DefaultReadyTimeout, "how long the server may take to get ready")
}

func (p *Parser) runFlags() {
	fs, spec := p.flags, &p.Spec
	fs.StringVar(&spec.BeforeRun, "before-run", "", "shell `command` to run here before each start of the program, such as one that resets its data")
	fs.DurationVar(&spec.StopTimeout, "stop-timeout", process.StopTimeout, "how long the program has to exit after SIGTERM, before it is killed")
	fs.Int64Var(&spec.Seed, "seed", 0, "seed for the order of the runs and the times of the requests (default random)")
	fs.StringVarP(&p.Out, "out", "o", "", "`directory` for the results (default "+p.outPrefix+"DATE-TIME)")
	fs.BoolVar(&p.Resume, "resume", false, "continue the sweep that is saved in --out")
	fs.BoolVar(&spec.KeepGoing, "keep-going", false, "if a run fails, count that against its candidate and continue, instead of stopping")
}

// firstGiven returns the first of the named flags that the user gave, or "".
func (p *Parser) firstGiven(names ...string) string {
	if i := slices.IndexFunc(names, p.flags.Changed); i >= 0 {
		return "--" + names[i]
	}
	return ""
}

// keyword reads a keyword as people type it.
func keyword(s string) string { return strings.ToLower(strings.TrimSpace(s)) }
