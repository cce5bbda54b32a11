package report

import (
	"fmt"
	"html"
	"math"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
)

// Charts are small relative to their text, so that they stay legible when scaled to
// a phone's width.
const chartWidth, axisY, margin, lineHeight, tickLength = 380.0, 216.0, 12.0, 16.0, 6.0

const textColor, mutedColor, gridColor, shadeColor = "#1c2128", "#59636e", "#e3e7eb", "#e6f5ec"

// A chart says what to draw. Its text has no control characters.
type chart struct {
	name, title, subtitle, caption, xLabel string

	xMin, xMax, yMax  float64 // yMax is the least that the axis reaches
	xTicks            []tick
	series            []series
	log, legend, dots bool
	verticalLine      *tick    // a labelled vertical line
	horizontalLine    *tick    // a labelled horizontal line
	shadedX           *float64 // the middle of a shaded column
}

type series struct {
	name, color string
	style       int // picks the dashes or the dots, so that series differ in more than colour
	bold        bool
	points      []point
}

type point struct {
	x      float64
	y      analysis.Estimate
	joined bool // to the point before
}

// svg draws the chart on a white card of its own, so that it reads the same on
// a light page and a dark one. The one text serves as a file and inside a page.
func (c chart) svg() []byte {
	var out canvas
	title, subtitle := font{14, textColor, "start", 0}, font{9.5, mutedColor, "start", 0}
	y := margin + lineHeight/2
	out.text(title, xy{margin, y}, title.cut(c.title, chartWidth-margin))
	y += lineHeight
	out.text(subtitle, xy{margin, y}, subtitle.cut(c.subtitle, chartWidth-margin))
	legendEnd := y
	if c.legend {
		legendEnd = c.drawLegend(&out, y+lineHeight)
	}
	place, height := c.drawAxes(&out, legendEnd+1.8*lineHeight, axisY+max(0, legendEnd-y-lineHeight))
	for i, s := range c.series {
		c.drawSeries(&out, s, place, 2.5*float64(2*i+1-len(c.series)))
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="%s" width="%[2]gpt" height="%[3]gpt" viewBox="0 0 %[2]g %[3]g" font-family="Liberation Sans,Arial,Helvetica,sans-serif">
<rect width="100%%" height="100%%" fill="#fff"/>
%[4]s</svg>
`, html.EscapeString(c.title+": "+c.subtitle), chartWidth, height, out.Bytes())
}

// drawLegend returns the y of its last row. It sits above the axes to hide no data.
func (c chart) drawLegend(out *canvas, y float64) float64 {
	const swatch = 18
	label, x := font{11, textColor, "start", 0}, margin
	for _, s := range c.series {
		width := swatch + label.width(s.name) + margin
		if x+width > chartWidth {
			x, y = margin, y+lineHeight
		}
		out.line(c.pen(s), xy{x, y}, xy{x + swatch, y})
		if c.dots {
			out.fill(s.color, xy{x + swatch/2, y}, s.dot())
		}
		out.text(label, xy{x + swatch + 4, y}, s.name)
		x += width
	}
	return y
}

// drawAxes draws all that lies behind the data, and returns where values go
// and how tall the chart has become.
func (c chart) drawAxes(out *canvas, top, bottom float64) (place func(x, y float64) xy, height float64) {
	yTicks, scale := linearTicks(c.valueRange()), func(v float64) float64 { return v }
	if c.log {
		yTicks, scale = logTicks(c.valueRange()), math.Log
	}
	xFont, yFont := font{11.5, textColor, "middle", 0}, font{11.5, textColor, "end", 0}
	left, right := margin+widest(yFont, yTicks)+tickLength, chartWidth-margin
	height = bottom + tickLength + 2*lineHeight + margin/2
	if width := widest(xFont, c.xTicks); width+4 > (right-left)/float64(len(c.xTicks)) {
		xFont.anchor, xFont.angle = "end", -36
		left, height = max(left, 0.8*widest(xFont, c.xTicks[:1])), height+math.Ceil(0.55*width)
	}
	low, high := yTicks[0].value, yTicks[len(yTicks)-1].value
	place = func(x, y float64) xy {
		return xy{left + (right-left)*(x-c.xMin)/(c.xMax-c.xMin), bottom - (bottom-top)*(scale(max(y, low))-scale(low))/(scale(high)-scale(low))}
	}

	if c.shadedX != nil {
		out.line(pen{shadeColor, 0.6 * (right - left) / (c.xMax - c.xMin), ""}, place(*c.shadedX, high), place(*c.shadedX, low))
	}
	axis := pen{mutedColor, 0.5, ""}
	for _, t := range yTicks {
		y := place(0, t.value).y
		out.line(pen{gridColor, 0.75, ""}, xy{left, y}, xy{right, y})
		out.line(axis, xy{left - tickLength, y}, xy{left, y})
		out.text(yFont, xy{left - tickLength - 3, y}, t.label)
	}
	for _, t := range c.xTicks {
		x := place(t.value, low).x
		out.line(axis, xy{x, bottom}, xy{x, bottom + tickLength})
		out.text(xFont, xy{x, bottom + tickLength + lineHeight/2}, t.label)
	}
	out.line(axis, xy{left, top}, xy{left, bottom}, xy{right, bottom})
	out.text(font{11.5, mutedColor, "middle", 0}, xy{(left + right) / 2, height - margin}, c.xLabel)
	if c.verticalLine != nil {
		x, label := place(c.verticalLine.value, low).x, font{10.5, mutedColor, "middle", 0}
		half := label.width(c.verticalLine.label) / 2
		out.line(pen{mutedColor, 1, "3 3"}, xy{x, top}, xy{x, bottom})
		out.text(label, xy{min(max(x, left+half), right-half), top - 0.6*lineHeight}, c.verticalLine.label)
	}
	if c.horizontalLine != nil {
		y := place(0, c.horizontalLine.value).y
		out.line(pen{textColor, 1.25, "6 3"}, xy{left, y}, xy{right, y})
		out.text(font{10.5, textColor, "end", 0}, xy{right, y - 0.5*lineHeight}, c.horizontalLine.label)
	}
	return place, height
}

func widest(f font, ticks []tick) (width float64) {
	for _, t := range ticks {
		width = max(width, f.width(t.label))
	}
	return width
}

func (c chart) valueRange() (low, high float64) {
	low, high = math.Inf(1), c.yMax
	if c.horizontalLine != nil {
		low, high = c.horizontalLine.value, max(high, 1.2*c.horizontalLine.value) // with room for its label
	}
	for _, s := range c.series {
		for _, p := range s.points {
			low, high = min(low, p.y.Value), max(high, p.y.Value)
			if p.y.Bounded() {
				low, high = min(low, p.y.Low), max(high, p.y.High)
			}
		}
	}
	return low, high
}

// drawSeries shifts the dots sideways by offset, so that the interval bars of
// different series do not hide each other.
func (c chart) drawSeries(out *canvas, s series, place func(x, y float64) xy, offset float64) {
	if c.dots {
		fmt.Fprintf(out, `<g transform="translate(%g)">`, offset)
		defer out.WriteString("</g>\n")
	}
	var line []xy
	for _, p := range s.points {
		if p.joined {
			line = append(line, place(p.x, p.y.Value))
		}
	}
	out.line(c.pen(s), line...)
	if !c.dots {
		return
	}
	for _, p := range s.points {
		if p.y.Bounded() {
			low, high := place(p.x, p.y.Low), place(p.x, p.y.High)
			out.line(pen{s.color, 1, ""}, xy{low.x - 3, low.y}, xy{low.x + 3, low.y}, low, high, xy{high.x - 3, high.y}, xy{high.x + 3, high.y})
		}
		out.fill(s.color, place(p.x, p.y.Value), s.dot())
	}
}

func (c chart) pen(s series) pen {
	p := pen{s.color, 1.5, ""}
	if s.bold {
		p.width = 2.75
	} else if !c.dots {
		p.dashes = []string{"", "5 2", "1.5 1.5"}[s.style%3]
	}
	return p
}

// dot returns a circle, a square or a triangle.
func (s series) dot() string {
	return []string{"m-3,0 a3,3 0 0 0 6,0 a3,3 0 0 0 -6,0", "m-2.6,-2.6 h5.2 v5.2 h-5.2 z", "m0,-3.8 l3.3,5.7 h-6.6 z"}[s.style%3]
}
