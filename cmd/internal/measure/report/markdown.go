package report

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
)

func (d *document) markdown() []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "# %s\n", escapeMarkdown(d.Subject))
	if d.Changes != nil {
		b.WriteString("\n")
		d.Changes.markdown(&b)
	}
	for _, s := range d.Sections {
		fmt.Fprintf(&b, "\n## %s\n\n**%s.**\n\n", escapeMarkdown(s.Title), escapeMarkdown(s.Headline))
		for _, reason := range s.Reasons {
			fmt.Fprintf(&b, "- %s\n", escapeMarkdown(reason))
		}
		for _, snippet := range s.Snippets {
			fmt.Fprintf(&b, "\n%s:\n\n%s", escapeMarkdown(snippet.Name), fenced("", snippet.Value))
		}
		for _, t := range s.Tables {
			t.markdown(&b)
		}
		b.WriteString("\n")
		for _, c := range s.Charts {
			fmt.Fprintf(&b, "![%s](%s)\n", escapeMarkdown(c.Title), c.Path)
		}
	}
	markdownWarnings(&b, d.Warnings)
	fmt.Fprintf(&b, "\n## How it was measured\n\n%s\n\n", strings.Join(d.Notes, " "))
	for _, f := range d.Setup {
		fmt.Fprintf(&b, "- **%s:** %s\n", escapeMarkdown(f.Name), escapeMarkdown(f.Value))
	}
	fmt.Fprintf(&b, "\nTo repeat it:\n\n%s", fenced("sh", d.Command))
	return b.Bytes()
}

func (c *changes) markdown(b *bytes.Buffer) {
	fmt.Fprintf(b, "## The new build against the old\n\n**%s**\n", escapeMarkdown(c.Verdict))
	c.Table.markdown(b)
	fmt.Fprintf(b, "\n%s\n", c.Note)
}

func markdownWarnings(b *bytes.Buffer, warnings []string) {
	if len(warnings) > 0 {
		b.WriteString("\n## Warnings\n\n")
	}
	for _, w := range warnings {
		// The bold word also stops Markdown from reading a load named "1." or "-" as a
		// nested list.
		fmt.Fprintf(b, "- **Warning:** %s\n", escapeMarkdown(w))
	}
}

func fenced(language, code string) string {
	fence := "```"
	for _, ticks := range backticks.FindAllString(code, -1) {
		fence = max(fence, ticks+"`")
	}
	return fence + language + "\n" + code + "\n" + fence + "\n"
}

func (t table) markdown(b *bytes.Buffer) {
	var names, rules []string
	for _, col := range t.Columns {
		names = append(names, escapeMarkdown(col.Name+formatIfSet(", %s", col.Unit)))
		rules = append(rules, map[bool]string{true: ":--", false: "--:"}[col.AlignLeft])
	}
	fmt.Fprintf(b, "\n| %s |\n| %s |\n", strings.Join(names, " | "), strings.Join(rules, " | "))
	for _, r := range t.Rows {
		for _, c := range r.Cells {
			fmt.Fprintf(b, "| %s ", escapeMarkdown(c.Text+formatIfSet(" (%s)", c.Interval)))
		}
		b.WriteString("|\n")
	}
}

var (
	backticks = regexp.MustCompile("`+")
	// markup also takes in what GitHub turns into links, mentions and formulas.
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~#$@]|://")
)

// escapeMarkdown makes s plain text anywhere after the start of a line.
func escapeMarkdown(s string) string {
	return strings.ReplaceAll(markup.ReplaceAllString(s, `\$0`), "www.", `www\.`)
}
