package results

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// FileName is the name of the results within a sweep's directory.
	FileName = "results.json"
	// Schema is the version of its format.
	Schema = 1
)

// These limits leave room for MaxServerRuns runs. The number of values is limited as
// well as the size, because the three bytes "{}," make the decoder allocate a whole
// Run.
const (
	maxFileBytes = 64 << 20
	maxValues    = 2_000_000
)

func checkSize(data []byte) error {
	if len(data) > maxFileBytes {
		return fmt.Errorf("the results are over %d MiB", maxFileBytes>>20)
	}
	if bytes.Count(data, []byte(",")) > maxValues {
		return fmt.Errorf("the results hold more values than the limit of %d", maxValues)
	}
	return nil
}

// Load reads the results in dir. Where there are none, the error matches
// [fs.ErrNotExist].
func Load(dir string) (*Results, error) {
	return LoadFile(filepath.Join(dir, FileName))
}

// Find reads the results that a user names: a sweep's directory, or its file
// under any name. It returns their directory too.
func Find(path string) (r *Results, dir string, err error) {
	if info, statErr := os.Stat(path); statErr == nil && !info.IsDir() {
		r, err = LoadFile(path)
		return r, filepath.Dir(path), err
	}
	r, err = Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no %s in %s; name the --out directory of a sweep", FileName, path)
	}
	return r, path, err
}

// LoadFile is Load for results kept under any name.
func LoadFile(path string) (*Results, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// Windows editors and PowerShell add a byte order mark, or save as UTF-16.
	text := transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(text, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	r, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	return r, nil
}

func parse(data []byte) (*Results, error) {
	const damaged = "%w; restore the file from a backup, or sweep again into another directory"
	if err := checkSize(data); err != nil {
		return nil, fmt.Errorf("%w, so no sweep wrote them; check that it is the right file", err)
	}
	// The schema is read first, since a newer one may give a field another type.
	var head struct {
		Schema int             `json:"schema"`
		Plan   json.RawMessage `json:"plan"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf(damaged, withLineNumber(data, err))
	}
	if head.Schema > Schema {
		return nil, fmt.Errorf("it has schema %d and this fitprocs reads schema %d; upgrade fitprocs", head.Schema, Schema)
	}
	if head.Schema < 1 || head.Plan == nil {
		return nil, errors.New(`it lacks "schema" or "plan", so no sweep wrote it; name the --out directory of a sweep`)
	}
	var stored struct {
		Results
		Plan storedPlan `json:"plan"`
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf(damaged, withLineNumber(data, err))
	}
	r := stored.Results
	r.Plan = stored.Plan.current()
	if err := r.validate(); err != nil {
		return nil, fmt.Errorf(damaged, err)
	}
	return &r, nil
}

// embedded removes the names of embedded structs from the path of a field.
var embedded = strings.NewReplacer("Results.", "", "Plan.", "")

// withLineNumber restates a decoding error in terms of the file.
func withLineNumber(data []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n")) }
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not JSON: %w", line(e.Offset), err)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d has an unexpected %.40s for %q", line(e.Offset), e.Value, embedded.Replace(e.Field))
	}
	return err
}

// Save writes r into dir, which must exist. Whatever goes wrong, a full disk
// included, the results saved before stay whole. It refuses what Load would.
func Save(dir string, r *Results) error {
	saved := *r
	saved.Schema = Schema
	// Scripts iterate over these fields, so they are saved as empty lists and never as
	// null.
	saved.Runs = append([]Run{}, r.Runs...)
	saved.Recommendations = append([]Recommendation{}, r.Recommendations...)
	saved.Warnings = append([]Warning{}, r.Warnings...)

	var buf bytes.Buffer
	err := saved.validate()
	if err == nil {
		encoder := json.NewEncoder(&buf)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(saved)
	}
	if err != nil {
		return fmt.Errorf("cannot save the results: %w", err)
	}
	if err := checkSize(buf.Bytes()); err != nil {
		return fmt.Errorf("cannot save: %w; sweep fewer loads or rounds at a time", err)
	}
	return WriteFile(filepath.Join(dir, FileName), buf.Bytes())
}

// WriteFile replaces the file at path in one step, or leaves it as it was.
func WriteFile(path string, data []byte) error {
	// The temporary name is fixed, so that the next write removes a file left by a
	// killed process.
	temp := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".tmp")
	_ = os.Remove(temp)
	err := writeSynced(temp, data)
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err == nil {
		return nil
	}
	_ = os.Remove(temp)
	return fmt.Errorf("cannot write %s: %w; what was saved before is intact: free some space or check the directory, then try again",
		path, cmp.Or(errors.Unwrap(err), err))
}

func writeSynced(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	// Some file systems report a full disk only at Sync or Close.
	return cmp.Or(err, f.Sync(), f.Close())
}
