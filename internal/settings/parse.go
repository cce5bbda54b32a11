package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// A parser reads one setting. Its error says which values it accepts.
type parser[T any] func(text string) (T, error)

// unquote drops spaces, and the quotes that Docker's --env-file leaves in a value.
func unquote(text string) string {
	text = strings.TrimSpace(text)
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return strings.TrimSpace(text[1 : n-1])
	}
	return text
}

func isOneOf(text string, words ...string) bool {
	return slices.Contains(words, strings.ToLower(text))
}

// offOr returns a parser that gives off for every way of writing "off", and passes other
// text to parse. "false" is among them because YAML turns an unquoted off, no or n into
// that.
func offOr[T any](off T, parse parser[T]) parser[T] {
	return func(text string) (T, error) {
		n, err := quantity.ParseNumber(strings.TrimSuffix(text, "%"))
		if err == nil && n == 0 || isOneOf(text, "off", "false", "no", "n", "none", "disable", "disabled") {
			return off, nil
		}
		return parse(text)
	}
}

func isOn(text string) bool { return isOneOf(text, "on", "true", "yes", "y", "1", "enable", "enabled") }

func oneOf[T ~string](choices ...T) parser[T] {
	return func(text string) (T, error) {
		words := make([]string, len(choices))
		for i, choice := range choices {
			words[i] = string(choice)
			if isOneOf(text, words[i]) {
				return choice, nil
			}
		}
		last := len(words) - 1
		return "", fmt.Errorf("want %s or %s", strings.Join(words[:last], ", "), words[last])
	}
}

func parseProcs(text string) (int, error) {
	// Each P costs memory and perhaps a thread, so a typo must not be able to ask for
	// millions. Linux supports no more CPUs than this.
	const most = 8192
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("want a whole number from 1 to %d", most)
	}
	return n, nil
}

// parseOn is for a setting that can only be turned off, and goes with offOr(true, parseOn).
func parseOn(text string) (isOff bool, err error) {
	if !isOn(text) {
		return false, errors.New("want on or off")
	}
	return false, nil
}

func parseOverride(text string) (o owner.Override, err error) {
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		switch strings.ToLower(word) {
		case "env":
			o.Environment = true
		case "program":
			o.Program = true
		default:
			return o, errOverride
		}
	}
	if o == (owner.Override{}) {
		return o, errOverride
	}
	return o, nil
}

var errOverride = errors.New("want none, env, program, or env,program for both")

func parseFactor(text string) (float64, error) {
	n, err := quantity.ParseNumber(text)
	if err != nil || n == 0 {
		return 0, errors.New("want a number above 0, such as 2 or 1.5")
	}
	return n, nil
}

// MinMemory is the smallest amount of memory that a setting may give. A smaller number
// has almost certainly lost its unit, and taking "512" as bytes would make the garbage
// collector run nonstop.
const MinMemory = 1_000_000

func parseMemory(text string) (int64, error) {
	n, err := quantity.ParseBytes(text)
	if err == nil && n < MinMemory {
		err = errors.New("want at least 1M, with its unit: 512Mi, 512MiB or 512M")
	}
	return n, err
}

// parseReserve is like parseMemory, but accepts an amount below MinMemory if it has a
// unit.
func parseReserve(text string) (int64, error) {
	if _, err := quantity.ParseNumber(text); err != nil {
		return quantity.ParseBytes(text)
	}
	return parseMemory(text)
}

// bytesInCode returns the parser of a Config field that counts bytes. Unlike a variable,
// such a field cannot have lost its unit.
func bytesInCode(least int64) parser[int64] {
	return func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < least {
			return 0, fmt.Errorf("want a number of bytes from %d up, such as 512 << 20", least)
		}
		return n, nil
	}
}

func parseMemoryRatio(text string) (float64, error) {
	ratio, err := quantity.ParseRatio(text)
	if err != nil {
		return 0, fmt.Errorf("%w, or off", err)
	}
	return ratio, nil
}

func parseHeapRatio(text string) (HeapBudget, error) {
	ratio, err := quantity.ParseRatio(text)
	return HeapBudget{Ratio: ratio}, err
}

func heapBytes(parse parser[int64]) parser[HeapBudget] {
	return func(text string) (HeapBudget, error) {
		bytes, err := parse(text)
		return HeapBudget{Bytes: bytes}, err
	}
}

func parseHeapBudget(text string) (HeapBudget, error) {
	if isOn(text) {
		return HeapBudget{Default: true}, nil
	}
	budget, err := parseHeapRatio(text)
	if err != nil {
		budget, err = heapBytes(parseMemory)(text)
	}
	if err != nil {
		err = errors.New("want on, off, a share of the memory limit such as 25%, or an amount such as 128Mi")
	}
	return budget, err
}

func parseInterval(text string) (time.Duration, error) {
	const least, most = 10 * time.Millisecond, 24 * time.Hour
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || d < least || d > most {
		return 0, fmt.Errorf("want a duration from %v to %vh, such as 1s or 500ms", least, most.Hours())
	}
	return d, nil
}

func parseLogLevel(text string) (LogLevel, error) {
	if isOn(text) {
		return LogInfo, nil
	}
	return oneOf(LogOff, LogWarn, LogInfo, LogDebug)(text)
}

func parseLogFormat(text string) (json bool, err error) {
	format, err := oneOf("text", "json")(text)
	return format == "json", err
}

// unit says how amounts of CPU, or of memory, and their divisors are written.
type unit struct {
	parse, parseField, parseDivisor parser[float64]
	example                         string
}

var (
	cpuUnit    = unit{quantity.ParseCPU, quantity.ParseCPU, quantity.ParseCPU, "/etc/podinfo/cpu:1m"}
	memoryUnit = unit{asFloat(parseMemory), asFloat(bytesInCode(MinMemory)), asFloat(parseMemoryDivisor), "/etc/podinfo/memory:1Mi"}
)

func asFloat(parse parser[int64]) parser[float64] {
	return func(text string) (float64, error) {
		n, err := parse(text)
		return float64(n), err
	}
}

func parseMemoryDivisor(text string) (int64, error) {
	if strings.HasSuffix(text, "m") {
		return 0, errors.New("1m is the divisor for CPU")
	}
	return quantity.ParseBytes(text)
}

func (u unit) parseAmount(text string) (a Amount, err error) {
	if strings.ContainsAny(text, `/\`) {
		a.File, err = u.parseFile(text)
	} else if a.Value, err = u.parse(text); err != nil {
		err = fmt.Errorf("%w, or the path of a Downward API file", err)
	}
	return a, err
}

// parseFile reads PATH or PATH:DIVISOR. A colon elsewhere is part of the path.
func (u unit) parseFile(text string) (File, error) {
	colon := strings.LastIndexByte(text, ':')
	suffix := strings.TrimSpace(text[colon+1:])
	if colon < 0 || suffix == "" || suffix[0] < '0' || suffix[0] > '9' || strings.ContainsAny(suffix, `/\`) {
		return File{Path: text}, nil
	}
	divisor, err := u.parseDivisor(suffix)
	if err != nil || divisor == 0 {
		return File{}, fmt.Errorf("want the file's divisor after the colon, as in %s", u.example)
	}
	return File{strings.TrimSpace(text[:colon]), divisor}, nil
}
