package report

import (
	"bytes"
	_ "embed" // for the page's template
	"html/template"
	"strings"
)

//go:embed page.html
var pageTemplate string

func (d *document) html() ([]byte, error) {
	page, err := template.New("page").Funcs(template.FuncMap{
		// The charts escape their own text.
		"inline": func(svg []byte) template.HTML { return template.HTML(svg) },
		// A browser would break a flag at its hyphens.
		"words": func(command string) []string { return strings.SplitAfter(command, " ") },
	}).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	var b bytes.Buffer
	err = page.Execute(&b, d)
	return b.Bytes(), err
}
