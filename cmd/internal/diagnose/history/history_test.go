package history

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/common/model"
)

var week = Grid{time.Unix(1767600000, 0), time.Hour, 168}

func TestPartsCoverAQueryOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var pods []string
		for i := range 1 + random.IntN(batchSize) {
			pods = append(pods, fmt.Sprint("pod-", i))
		}
		mostPods, mostSteps := 1+random.IntN(batchSize), 1+random.IntN(week.Steps)
		asked, refusals := map[string]int{}, 0
		err := inParts(week.whole().of("pod", pods), func(p part) error {
			if len(p.values) > mostPods || p.end-p.first > mostSteps {
				refusals++
				return &refusal{status: http.StatusUnprocessableEntity}
			}
			for _, pod := range p.values {
				asked[pod] += p.end - p.first
			}
			return nil
		})
		if steps := slices.Compact(slices.Sorted(maps.Values(asked))); err != nil || len(asked) != len(pods) || !slices.Equal(steps, []int{week.Steps}) || refusals > 60 {
			t.Fatalf("%d of %d pods were asked for %v steps, after %d refusals: %v", len(asked), len(pods), steps, refusals, err)
		}
	}
}

func TestOnlyARefusalOfSizeIsSplit(t *testing.T) {
	for failure, want := range map[error]int{&refusal{status: http.StatusUnauthorized}: 1, errors.New("no route"): 1, &refusal{status: http.StatusBadRequest}: 8,
		&refusal{http.StatusServiceUnavailable, "query timed out in expression evaluation"}: 8, &refusal{http.StatusServiceUnavailable, "no endpoints"}: 1} {
		asked := 0
		err := inParts(week.whole(), func(part) error { asked++; return failure })
		if !errors.Is(err, failure) || asked != want {
			t.Errorf("%v: asked %d times, want %d; got %v", failure, asked, want, err)
		}
	}
}

func TestPointsFindTheirSteps(t *testing.T) {
	point := func(step int, early time.Duration, value float64) model.SamplePair {
		return model.SamplePair{Timestamp: model.TimeFromUnix(week.EndOf(step).Add(-early).Unix()), Value: model.SampleValue(value)}
	}
	var s Series
	s.merge(week, []model.SamplePair{point(5, 0, 1), point(7, 0, 3), point(8, 0, math.Inf(1))})
	s.merge(week, []model.SamplePair{point(3, 59*time.Minute, 4), point(5, time.Minute, 2), point(7, 0, math.NaN())})
	if got := fmt.Sprint(s); got != "{3 [4 NaN 2 NaN 3 NaN]}" {
		t.Error(got)
	}
}

func TestGoMetricsWithoutAContainer(t *testing.T) {
	for want, containers := range map[string][][]string{
		"app": {{"app"}, {"app", "istio-proxy"}, {"init", "app"}},
		"":    {{"app", "cache"}},
	} {
		for _, names := range containers {
			replicas := map[string]*Replica{"": {}}
			replicas[""].Series[HeapGoal].Raise(0, 1)
			for _, name := range names {
				replicas[name] = &Replica{}
				if replicas[name].Series[WorkingSet].Raise(0, 1); name == "init" {
					replicas[name].Series[IsInit].Raise(0, 1)
				}
			}
			isPlaced, got := placePodSeries(replicas), ""
			for name, r := range replicas {
				if r.Has(HeapGoal) {
					got += name
				}
			}
			if got != want || isPlaced != (want != "") {
				t.Errorf("among %q they went to %q", names, got)
			}
		}
	}
}
