package report

import (
	"bytes"
	"fmt"
	"html"
	"strings"
	"unicode"
)

// A canvas collects SVG elements, with y growing downwards.
type canvas struct{ bytes.Buffer }

type xy struct{ x, y float64 }

type pen struct {
	color  string
	width  float64
	dashes string // "" for a solid line
}

func (c *canvas) line(p pen, points ...xy) {
	if len(points) < 2 {
		return
	}
	fmt.Fprintf(c, `<path fill="none" stroke="%s" stroke-width="%g" stroke-dasharray="%s" d="M`, p.color, p.width, p.dashes)
	for _, at := range points {
		fmt.Fprintf(c, " %.1f,%.1f", at.x, at.y)
	}
	c.WriteString("\"/>\n")
}

// fill draws a shape, which is path data relative to at.
func (c *canvas) fill(color string, at xy, shape string) {
	fmt.Fprintf(c, "<path fill=\"%s\" d=\"M%.1f,%.1f %s\"/>\n", color, at.x, at.y, shape)
}

type font struct {
	size   float64
	color  string
	anchor string // "start", "middle" or "end"
	angle  int    // in degrees, clockwise
}

// text centres s vertically on at.
func (c *canvas) text(f font, at xy, s string) {
	fmt.Fprintf(c, `<text transform="translate(%.1f,%.1f) rotate(%d)" dy="0.35em" font-size="%g" fill="%s" text-anchor="%s">%s</text>`+"\n",
		at.x, at.y, f.angle, f.size, f.color, f.anchor, html.EscapeString(s))
}

// width estimates the room that s takes. The reader's browser picks the font,
// so it errs on the wide side.
func (f font) width(s string) (width float64) {
	for _, r := range s {
		switch {
		case strings.ContainsRune(" .,:;'()/-fijlrt", r):
			width += 0.36 * f.size
		case strings.ContainsRune("mwMW%@<>=+#~^", r) || r > unicode.MaxASCII:
			width += 1.05 * f.size
		case unicode.IsUpper(r):
			width += 0.78 * f.size
		default:
			width += 0.61 * f.size
		}
	}
	return width
}

// cut shortens s to the given width.
func (f font) cut(s string, width float64) string {
	for i, r := range s {
		if f.width(s[:i]+string(r)) > width-f.size {
			return s[:i] + "…"
		}
	}
	return s
}
