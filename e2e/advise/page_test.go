package advise

import (
	"slices"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/internal/browser"
)

// A view is what the browser made of the page.
type view struct {
	Text            string
	Foreign, Charts int
	Spill           float64
	// These are shares of the plot's height, in the chart of the service that is full of garbage.
	Live, Garbage, Limit, Advised float64
}

const measure = `(() => {
	const all = selector => [...document.querySelectorAll(selector)];
	all('section').forEach(e => e.style.contentVisibility = 'visible');
	const cart = all('.container').find(e => e.querySelector('h2').innerText.includes('deployment/cart'));
	const top = name => 1 - cart.querySelector('path.' + name).getBBox().y / 400;
	return {
		Text: document.body.innerText,
		Foreign: all('script, img, b').length,
		Charts: all('svg').filter(e => e.getBoundingClientRect().width > 200 && e.querySelector('.live').getBBox().width > 950).length,
		Spill: document.documentElement.scrollWidth - document.documentElement.clientWidth,
		Live: top('live'), Garbage: top('garbage'), Limit: top('limit'), Advised: top('advised'),
	};
})()`

func checkPage(t *testing.T, url string) {
	b := browser.Start(t)
	for _, screen := range []browser.Screen{{Name: "advice-wide", Scheme: "light", Width: 1280}, {Name: "advice-narrow", Scheme: "dark", Width: 360}} {
		got := browser.Measure[view](t, b, url, screen, measure)
		if shown, _, _ := strings.Cut(markup, "\x1b"); got.Foreign > 0 || !strings.Contains(got.Text, shown) {
			t.Errorf("%s: %d elements came from labels, and the text is:\n%s", screen.Name, got.Foreign, got.Text)
		}
		if got.Charts != 3 || got.Spill > 0 {
			t.Errorf("%s: %d charts are drawn, and the page spills by %v px", screen.Name, got.Charts, got.Spill)
		}
		if !slices.IsSorted([]float64{0.01, got.Live, 0.1, got.Advised, 0.5, got.Garbage, got.Limit, 1}) {
			t.Errorf("%s: the live heap is at %v, the advice at %v, the garbage at %v and the limit at %v", screen.Name, got.Live, got.Advised, got.Garbage, got.Limit)
		}
	}
	if got := b.Asked(); !slices.Equal(got, []string{url}) {
		t.Errorf("the browser asked for %q, want the page alone", got)
	}
}
