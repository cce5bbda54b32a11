package history

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// mostCells bounds the size of an answer, and with it our memory and the server's.
const mostCells = 100_000

// A part is some of what a query asks for: some steps, for some values of a label.
type part struct {
	Grid
	first, end int // steps
	stretch    int // the most steps to ask for at once, or 0
	label      string
	values     []string // none for all
}

func (g Grid) whole() part { return part{Grid: g, end: g.Steps} }

// atEnd is the part that reads only the present.
func (g Grid) atEnd() part { return part{Grid: g, first: g.Steps - 1, end: g.Steps} }

func (p part) of(label string, values []string) part {
	p.label, p.values = label, values
	return p
}

func (p part) cells() int { return (p.end - p.first) * max(len(p.values), 1) }

func (p part) isTooLong() bool { return p.stretch > 0 && p.end-p.first > p.stretch }

// halves cuts the longer side, since a server may limit either the series or the time.
func (p part) halves() (a, b part) {
	a, b = p, p
	if n := len(p.values); n > p.end-p.first && !p.isTooLong() {
		a.values, b.values = p.values[:n/2], p.values[n/2:]
	} else {
		a.end, b.first = (p.first+p.end)/2, (p.first+p.end)/2
	}
	return a, b
}

// matchers returns the part's own matcher, if it has one, after the others.
func (p part) matchers(others []string) string {
	if len(p.values) == 0 {
		return strings.Join(others, ",")
	}
	quoted := make([]string, len(p.values))
	for i, value := range p.values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	return strings.Join(append(others[:len(others):len(others)], p.label+"=~"+strconv.Quote(strings.Join(quoted, "|"))), ",")
}

// client asks in parts that the server accepts.
type client struct{ api v1.API }

// inParts calls ask for the part, or for its halves if it is too large.
func inParts(whole part, ask func(part) error) error {
	most := mostCells
	for todo := []part{whole}; len(todo) > 0; {
		p := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if p.cells() <= most && !p.isTooLong() {
			switch err := ask(p); {
			case err == nil:
				continue
			case !mayBeTooLarge(err):
				return err
			case p.cells() == 1:
				return fmt.Errorf("even the smallest query was refused: %w", err)
			}
			most = p.cells() - 1
		}
		a, b := p.halves()
		todo = append(todo, b, a)
	}
	return nil
}

// query passes each series to keep, perhaps a piece at a time. In the text, $match stands
// for the matchers.
func (c *client) query(ctx context.Context, text string, matchers []string, whole part, keep func(*model.SampleStream)) error {
	ask := func(p part) error {
		span := v1.Range{Start: p.EndOf(p.first), End: p.EndOf(p.end - 1), Step: p.Step}
		if p.end-p.first == 1 {
			span.Step = time.Second
		}
		answer, warnings, _, err := c.api.QueryRange(ctx, strings.ReplaceAll(text, "$match", p.matchers(matchers)), span)
		if err != nil {
			return err
		}
		matrix, ok := answer.(model.Matrix)
		if !ok {
			return errors.New("the answer to a query holds no series")
		}
		for _, series := range matrix {
			keep(series)
		}
		return errIfPartial(warnings)
	}
	if err := inParts(whole, ask); err != nil || whole.end-whole.first == 1 {
		return err
	}
	// Thanos and Mimir move each point back to a multiple of the step, for their caches. That
	// would lose the latest minutes, so those are also asked for by themselves, with a step of a second.
	whole.first = whole.end - 1
	return inParts(whole, ask)
}

// labelValues returns the values that a label has in the series of any of the selectors.
func (c *client) labelValues(ctx context.Context, label string, selectors []string, g Grid) (map[string]bool, error) {
	found := map[string]bool{}
	return found, inParts(g.whole(), func(p part) error {
		values, warnings, _, err := c.api.LabelValues(ctx, label, selectors, p.EndOf(p.first-1), p.EndOf(p.end-1))
		for _, value := range values {
			found[string(value)] = true
		}
		return errors.Join(err, errIfPartial(warnings))
	})
}

// merge adds the points of an answer, which need not be at the ends of the steps.
func (s *Series) merge(g Grid, points []model.SamplePair) {
	if len(points) == 0 {
		return
	}
	step := func(p model.SamplePair) int { return max(0, min(g.stepAt(p.Timestamp.Time()), g.Steps-1)) }
	s.cover(step(points[0]), step(points[len(points)-1])+1)
	for _, p := range points {
		s.Raise(step(p), float64(p.Value))
	}
}
