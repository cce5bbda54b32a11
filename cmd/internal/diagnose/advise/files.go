package advise

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // for the page's template
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

//go:embed page.html
var pageTemplate string

// PageName is the page's file in the directory of --out.
const PageName = "advice.html"

// WriteHTML prints a page that needs no other file.
func (r *Report) WriteHTML(out io.Writer) error {
	// It is parsed here, so that the start of other commands does not pay for it.
	page := template.Must(template.New("page").Funcs(template.FuncMap{
		"text":         cli.Printable,
		"settingNames": func() []string { return settingNames },
	}).Parse(pageTemplate))
	return page.Execute(out, r)
}

// WriteJSON prints the report as a document.
func (r *Report) WriteJSON(out io.Writer) error { return cli.WriteJSON(out, r) }

// checkUnused refuses a directory with anything in it. A patch from earlier advice would pass for a new one.
func checkUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("--out %s is not empty; name a new directory, or remove that one", dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// save writes the report in every format, and a file for each patch.
func (r *Report) save(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, "patches"), 0o755); err != nil {
		return err
	}
	files := map[string]func(io.Writer) error{"advice.json": r.WriteJSON, "advice.csv": r.WriteCSV, PageName: r.WriteHTML}
	for _, w := range r.Workloads {
		if w.Patch != nil {
			files[filepath.Join("patches", w.fileName())] = func(out io.Writer) error { return cli.WriteJSON(out, w.Patch) }
		}
	}
	var errs []error
	for name, write := range files {
		errs = append(errs, writeFile(filepath.Join(dir, name), write))
	}
	return errors.Join(errs...)
}

// fileName joins names with underscores, which Kubernetes does not allow in them. Escaping keeps
// any other name within the directory.
func (w *Workload) fileName() string {
	const longest = 200 // of the 255 bytes that file systems allow
	name := url.QueryEscape(strings.TrimPrefix(strings.Join([]string{w.Cluster, w.Namespace, strings.ToLower(w.Kind), w.Name}, "_"), "_"))
	if len(name) > longest {
		name = fmt.Sprintf("%.*s_%.8x", longest, name, sha256.Sum256([]byte(name)))
	}
	return name + ".json"
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	return errors.Join(write(out), out.Flush(), file.Close())
}
