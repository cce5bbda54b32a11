package inspect

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

const (
	maxEnviron  = 8 << 20 // the kernel allows 6 MiB
	maxVariable = 4096    // of a variable that is kept; the rest of it is dropped
	maxSettings = 32      // FITPROCS_* variables that are kept
	maxText     = 512     // bytes shown of any text that comes from a process

	settingPrefix      = "FITPROCS_"
	kubernetesVariable = "KUBERNETES_SERVICE_HOST" // every pod has it
)

// readEnviron returns the variables that configure the Go runtime or fitprocs. The
// others may be secrets, so they only pass through one buffer and are never copied. If
// a name appears twice the first counts, as it does for Go.
func readEnviron(r io.Reader) (map[string]string, error) {
	limited := &io.LimitedReader{R: r, N: maxEnviron + 1}
	entries := bufio.NewReaderSize(limited, maxVariable)
	env := map[string]string{}
	for atStart := true; ; {
		entry, err := entries.ReadSlice(0)
		if name, value, ok := bytes.Cut(entry, []byte("=")); ok && atStart && isKeptVariable(name, len(env)) {
			if _, seen := env[validUTF8(string(name))]; !seen {
				env[validUTF8(string(name))] = validUTF8(string(bytes.TrimSuffix(value, []byte{0})))
			}
		}
		atStart = err == nil
		switch {
		case limited.N == 0:
			return nil, fmt.Errorf("it is over %d MiB", maxEnviron>>20)
		case errors.Is(err, io.EOF):
			return env, nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}

func isKeptVariable(name []byte, kept int) bool {
	switch string(name) {
	case "GOMAXPROCS", "GOMEMLIMIT", "GOGC", "GODEBUG", kubernetesVariable:
		return true
	}
	return kept < maxSettings && isSetting(string(name[:min(len(name), len(settingPrefix))]))
}

// isSetting ignores letter case, so that a name in the wrong case can be reported.
func isSetting(name string) bool {
	return len(name) >= len(settingPrefix) && strings.EqualFold(name[:len(settingPrefix)], settingPrefix)
}

func validUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// Printable makes text from a process safe to show: short, valid UTF-8, and free of
// control characters.
func Printable(s string) string {
	if len(s) > maxText {
		s = s[:maxText] + "…"
	}
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s // the usual case, which need not allocate
	}
	return cli.Printable(validUTF8(s))
}
