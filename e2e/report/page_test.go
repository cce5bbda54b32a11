// Package report tests a sweep's page in a real browser.
package report

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/internal/browser"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// build returns the URL of the page of the saved sweep, after the given
// replacements in its JSON.
func build(t *testing.T, replacements ...string) string {
	t.Helper()
	saved, err := os.ReadFile("../../cmd/fitprocs/testdata/saved/schema1/results.json")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "results.json"), []byte(strings.NewReplacer(replacements...).Replace(string(saved))), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command(testenv.Build(t, "github.com/fitprocs/fitprocs/cmd/fitprocs"), "report", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	// The page has to stand alone.
	if err := os.RemoveAll(filepath.Join(dir, "charts")); err != nil {
		t.Fatal(err)
	}
	return "file://" + filepath.Join(dir, "report.html")
}

// layout is what the browser made of the page.
type layout struct {
	Text, FirstHeading, Command string
	Charts, Foreign             int
	VerdictTop, Spill           float64
	SmallestChartText           float64
	Clipped, Overlapped         []string
}

const measure = `(() => {
	const all = (selector, within = document) => [...within.querySelectorAll(selector)];
	const box = e => e.getBoundingClientRect();
	const inside = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
	const overlap = (a, b) => a.left + 1 < b.right && b.left + 1 < a.right && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
	const level = all('svg text').filter(e => Math.abs(e.getScreenCTM().b) < 0.01);
	return {
		Text: document.body.innerText,
		Command: (getSelection().selectAllChildren(document.querySelector('pre')), getSelection().toString()),
		FirstHeading: document.querySelector('h2').innerText,
		Charts: all('figure svg').filter(e => box(e).height > 150 && all('path', e).length > 10).length,
		Foreign: all('script, img, b').length,
		VerdictTop: box(document.querySelector('.verdict')).top,
		Spill: document.documentElement.scrollWidth - document.documentElement.clientWidth,
		SmallestChartText: Math.min(...level.map(e => parseFloat(getComputedStyle(e).fontSize) * e.getScreenCTM().a)),
		Clipped: all('svg text').filter(e => !inside(box(e), box(e.ownerSVGElement))).map(e => e.textContent),
		Overlapped: level.filter(a => level.some(b => a != b && overlap(box(a), box(b)))).map(e => e.textContent),
	};
})()`

func TestPage(t *testing.T) {
	b := browser.Start(t)
	const markup = `</svg><script>document.body.remove()</script><img src=picture.png><b>&amp;`
	plain, odd := build(t), build(t, `"default"`, `"`+markup+`"`, `"fitprocs sweep`, `"`+markup, `"workload": "hash"`, `"workload": "`+markup+`"`)
	for _, view := range []struct {
		name, url, scheme, shows string
		width                    int64
	}{
		{"wide", plain, "light", "fitprocs sweep", 1280},
		{"narrow", plain, "light", "fitprocs sweep", 360},
		{"dark", plain, "dark", "fitprocs sweep", 1280},
		{"markup", odd, "light", markup, 360},
	} {
		t.Run(view.name, func(t *testing.T) {
			got := browser.Measure[layout](t, b, view.url, browser.Screen{Name: view.name, Scheme: view.scheme, Width: view.width}, measure)
			if got.FirstHeading != "No clear winner" || !strings.Contains(got.Text, "Use GOMAXPROCS=1") || got.VerdictTop > 200 {
				t.Errorf("the page opens with %q, and its verdict is %v px down", got.FirstHeading, got.VerdictTop)
			}
			if !strings.Contains(got.Command, " --cpus 0.5 --procs 1,24,default --workload hash --gc --rate 600 ") {
				t.Errorf("the command is copied as %q", got.Command)
			}
			if got.Charts != 10 {
				t.Errorf("%d charts are drawn, want 5 for each of 2 loads", got.Charts)
			}
			if got.Foreign > 0 || !strings.Contains(got.Text, view.shows) {
				t.Errorf("%d elements came from the results, and the text is:\n%s", got.Foreign, got.Text)
			}
			if got.Spill > 0 || got.SmallestChartText < 8 || len(got.Clipped)+len(got.Overlapped) > 0 {
				t.Errorf("the page spills by %v px; chart text is down to %.1f px; clipped: %q; overlapping: %q",
					got.Spill, got.SmallestChartText, got.Clipped, got.Overlapped)
			}
		})
	}
	if got := b.Asked(); !slices.Equal(got, []string{plain, odd}) {
		t.Errorf("the browser asked for %q, want the two pages alone", got)
	}
}
