package cli

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxTextBytes = 1 << 20

// ReadFile refuses a file that is over the limit, which is a whole number of MiB.
func ReadFile(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is over %d MiB", path, limit>>20)
	}
	return data, err
}

// ReadText reads a file that someone has typed, perhaps in an editor on Windows.
func ReadText(path string) (string, error) {
	data, err := ReadFile(path, maxTextBytes)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}
