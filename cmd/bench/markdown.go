package main

import (
	"fmt"
	"strings"
)

// markdown is a page of tables and paragraphs.
type markdown struct{ strings.Builder }

// paragraph adds a paragraph or a heading.
func (m *markdown) paragraph(format string, args ...any) {
	m.separate()
	fmt.Fprintf(m, format+"\n", args...)
}

// table begins a table with the given headings.
func (m *markdown) table(headings ...string) {
	m.separate()
	m.row(headings...)
	m.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
}

// tableOf adds a whole table, unless it has no rows.
func (m *markdown) tableOf(headings []string, rows [][]string) {
	if len(rows) > 0 {
		m.table(headings...)
	}
	for _, cells := range rows {
		m.row(cells...)
	}
}

// row adds a row to the table.
func (m *markdown) row(cells ...string) { fmt.Fprintf(m, "| %s |\n", strings.Join(cells, " | ")) }

func (m *markdown) separate() {
	if m.Len() > 0 {
		m.WriteString("\n")
	}
}
