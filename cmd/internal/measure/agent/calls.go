package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

const (
	maxCallBytes = 256 << 20
	// callTimeout is how long a call may take beyond what it asks for.
	callTimeout = time.Minute
)

// A call is the path at which an agent takes an In and answers with an Out, both as JSON.
type call[In, Out any] string

const (
	pingCall     call[none, time.Duration]    = "/ping"
	describeCall call[none, results.Machine]  = "/describe"
	countersCall call[none, testbed.Counters] = "/counters"
	liveCall     call[none, *results.Live]    = "/live"
	readyCall    call[probe, none]            = "/ready"
	loadCall     call[turn, turnFigures]      = "/load"
	closeCall    call[int, none]              = "/close"
)

type none struct{}

type probe struct {
	Target  load.Target
	Timeout time.Duration
}

// A turn is one stretch of a load. Job comes with the first, and Reset with the first
// after the warm-up.
type turn struct {
	Driver int // tells one generator from another
	Job    *load.Job
	Reset  bool
	Length time.Duration
}

type turnFigures struct {
	Loaded time.Duration
	Run    results.Run
}

// A reply has the answer, or one of the three kinds of error that a sweep tells apart.
type reply[Out any] struct {
	Answer         Out
	Error, Failure string
	Unverified     testbed.Unverified
}

func (c call[In, Out]) handle(mux *http.ServeMux, answer func(In) (Out, error)) {
	mux.HandleFunc(http.MethodPost+" "+string(c), func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out reply[Out]
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCallBytes)).Decode(&in)
		if err == nil {
			out.Answer, err = answer(in)
		}
		_, failed := errors.AsType[testbed.Failure](err)
		switch {
		case err == nil, errors.As(err, &out.Unverified):
		case failed:
			out.Failure = err.Error()
		default:
			out.Error = err.Error()
		}
		_ = json.NewEncoder(w).Encode(out)
	})
}

// send makes the call, whose own work takes up to length.
func (c call[In, Out]) send(ctx context.Context, post Client, in In, length time.Duration) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, length+callTimeout)
	defer cancel()
	var out reply[Out]
	body, err := json.Marshal(in)
	if err == nil {
		body, err = post(ctx, string(c), body)
	}
	if err == nil {
		err = json.Unmarshal(body, &out)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("cannot reach fitprocs in the pod: %w", err)
	case out.Failure != "":
		err = testbed.Failure{Err: errors.New(out.Failure)}
	case out.Unverified != "":
		err = out.Unverified
	case out.Error != "":
		err = errors.New(out.Error)
	}
	return out.Answer, err
}
