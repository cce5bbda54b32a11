package load

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

var errNeverSent = fmt.Errorf("no connection came free in time: %w", os.ErrDeadlineExceeded)

// builtin is the built-in load generator. It keeps its connections open between
// calls of Apply.
type builtin struct {
	job      Job
	mix      *mix
	conns    []conn
	schedule *schedule
	stats    *requestStats
}

// builtinDriver returns the built-in load generator, which can apply full load or a
// fixed rate.
func builtinDriver(job Job) (Driver, error) {
	mix, err := newMix(job.Targets)
	if err != nil {
		return nil, err
	}
	b := &builtin{job: job, mix: mix}
	// The warm-up uses another seed, so that it does not send the same pattern of
	// requests as the measured time.
	b.begin(^job.Seed)
	return b, nil
}

func (b *builtin) begin(seed uint64) {
	b.stats = newRequestStats(len(b.job.Targets))
	if b.job.Spec.Kind == results.Open {
		b.schedule = newSchedule(b.job.Spec, seed)
	}
}

func (b *builtin) Reset()                  { b.begin(b.job.Seed) }
func (b *builtin) Report(run *results.Run) { b.stats.report(run) }

func (b *builtin) Close() {
	for _, c := range b.conns {
		c.close()
	}
}

// Apply returns once every request that it began, or that fell due, has been
// answered or has timed out.
func (b *builtin) Apply(ctx context.Context, d time.Duration) (time.Duration, error) {
	b.stats.elapsed += d
	start := time.Now()
	if b.schedule == nil {
		b.fullLoad(ctx, start.Add(d))
	} else if err := b.fixedRate(ctx, d); err != nil {
		return 0, err
	}
	return time.Since(start), context.Cause(ctx)
}

func (b *builtin) addConn() conn {
	c := newConn(b.job.Targets[0])
	b.conns = append(b.conns, c)
	return c
}

// do sends one request. The status is 0 if there was no answer.
func (b *builtin) do(ctx context.Context, c conn, which int, now, deadline time.Time) (status int, err error) {
	if b.job.Call == nil {
		return c.do(ctx, b.mix.requests[which], now, deadline)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := b.job.Call(ctx); err != nil {
		return 0, err
	}
	return http.StatusOK, nil
}

func (b *builtin) fullLoad(ctx context.Context, end time.Time) {
	for len(b.conns) < b.job.Spec.Connections {
		b.addConn()
	}
	var clients sync.WaitGroup
	for _, c := range b.conns {
		clients.Go(func() {
			for sent := time.Now(); sent.Before(end) && ctx.Err() == nil; sent = time.Now() {
				which := b.mix.next()
				status, err := b.do(ctx, c, which, sent, sent.Add(b.job.Targets[0].Timeout))
				b.stats.add(which, sent, time.Now(), end, status, err)
				if status == 0 {
					time.Sleep(time.Millisecond) // do not spin on a refused connection
				}
			}
		})
	}
	clients.Wait()
}

// idleConn is a connection and the time from which it has been free.
type idleConn struct {
	conn  conn
	since time.Time
}

// fixedRate times each request from when it was due, and not from when it was sent.
// While the server is throttled, requests wait for a free connection, and that wait
// must count as latency.
func (b *builtin) fixedRate(ctx context.Context, d time.Duration) error {
	timer, err := newSleeper(ctx)
	if err != nil {
		return err
	}
	defer timer.close()
	idle := make(chan idleConn, b.job.Spec.Connections)
	for _, c := range b.conns {
		idle <- idleConn{conn: c}
	}
	var inFlight sync.WaitGroup
	defer inFlight.Wait()

	start := time.Now()
	end, timeout := start.Add(d), b.job.Targets[0].Timeout
	for ctx.Err() == nil {
		offset, ok := b.schedule.next(d)
		if !ok {
			timer.sleepUntil(end)
			break
		}
		due := start.Add(offset)
		timer.sleepUntil(due)
		if len(idle) == 0 && len(b.conns) < cap(idle) {
			idle <- idleConn{conn: b.addConn()}
		}
		if len(idle) == 0 {
			b.stats.queued++ // only this goroutine touches it
		}
		c, which := <-idle, b.mix.next()
		if now := time.Now(); now.Sub(due) >= timeout {
			b.stats.addLag(c.lag(now, due))
			b.stats.add(which, due, now, end, 0, errNeverSent)
			idle <- c
			continue
		}
		inFlight.Go(func() {
			sent := time.Now()
			status, err := b.do(ctx, c.conn, which, sent, due.Add(timeout))
			done := time.Now()
			idle <- idleConn{c.conn, done}
			b.stats.addLag(c.lag(sent, due))
			b.stats.add(which, due, done, end, status, err)
		})
	}
	return nil
}

// lag returns the delay that the load generator itself caused: the time for which
// the request was due and a connection was free.
func (c idleConn) lag(now, due time.Time) time.Duration {
	return min(now.Sub(due), now.Sub(c.since))
}
