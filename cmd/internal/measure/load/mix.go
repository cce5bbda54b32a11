package load

import (
	"math"
	"sort"
	"sync/atomic"
)

// A mix hands out the requests of a load in proportion to their weights.
type mix struct {
	requests          []*request
	cumulativeWeights []float64 // the running sum of the weights
	sent              atomic.Uint64
}

func newMix(targets []Target) (*mix, error) {
	m := &mix{}
	var sum float64
	for _, t := range targets {
		req, err := newRequest(t)
		if err != nil {
			return nil, err
		}
		sum += t.Weight
		m.requests, m.cumulativeWeights = append(m.requests, req), append(m.cumulativeWeights, sum)
	}
	return m, nil
}

// next returns the index of a request. It steps by the golden ratio, which keeps even a
// short run close to the weights, and gives every candidate the same order.
func (m *mix) next() int {
	last := len(m.requests) - 1
	if last == 0 {
		return 0
	}
	_, place := math.Modf(float64(m.sent.Add(1)) * math.Phi)
	return sort.SearchFloat64s(m.cumulativeWeights, place*m.cumulativeWeights[last])
}
