package report

import (
	"bytes"
	_ "embed" // for the page's template
	"html/template"
	"strings"
)

//go:embed page.html
var pageTemplate string

var htmlPage = template.Must(template.New("page").Funcs(template.FuncMap{
	// The charts escape their own text.
	"inline": func(svg []byte) template.HTML { return template.HTML(svg) },
	// A browser would break a flag at its hyphens.
	"words": func(command string) []string { return strings.SplitAfter(command, " ") },
}).Parse(pageTemplate))

func (d *document) html() ([]byte, error) {
	var b bytes.Buffer
	err := htmlPage.Execute(&b, d)
	return b.Bytes(), err
}
