package bench

import (
	"fmt"
	"strings"
)

// Markdown is a page of tables and paragraphs.
type Markdown struct{ strings.Builder }

// Paragraph adds a paragraph or a heading.
func (m *Markdown) Paragraph(format string, args ...any) {
	m.separate()
	fmt.Fprintf(m, format+"\n", args...)
}

// Table begins a table with the given headings.
func (m *Markdown) Table(headings ...string) {
	m.separate()
	m.Row(headings...)
	m.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
}

// Row adds a row to the table.
func (m *Markdown) Row(cells ...string) { fmt.Fprintf(m, "| %s |\n", strings.Join(cells, " | ")) }

func (m *Markdown) separate() {
	if m.Len() > 0 {
		m.WriteString("\n")
	}
}
