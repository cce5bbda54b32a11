// Package quantity reads and writes amounts of CPU and memory as people type
// them: in any letter case, with spaces around, and with Kubernetes' suffixes.
package quantity

import (
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// MaxLength is the longest text that is read as a quantity.
const MaxLength = 64

// The errors say what is accepted.
var (
	errCPU    = errors.New("want CPUs such as 2, 0.5 or 500m")
	errBytes  = errors.New("want bytes such as 512Mi, 512MiB, 512M or 536870912")
	errRatio  = errors.New("want a share above 0 and at most 1, such as 0.9 or 90%")
	errNumber = errors.New("want a number such as 2 or 1.5")
)

// split separates a non-negative decimal number from its lower-cased suffix.
func split(s string) (number float64, suffix string, ok bool) {
	s = strings.ToLower(strings.TrimSpace(s))
	digits := strings.TrimRight(s, "abcdefghijklmnopqrstuvwxyz%")
	suffix, digits = s[len(digits):], strings.TrimSpace(digits)
	// ParseFloat would also take hexadecimal and underscores.
	if len(s) > MaxLength || strings.Trim(digits, "0123456789.e+-") != "" || strings.HasPrefix(digits, "-") {
		return 0, "", false
	}
	number, err := strconv.ParseFloat(digits, 64)
	return number, suffix, err == nil
}

// ParseNumber reads a non-negative number with no suffix.
func ParseNumber(s string) (float64, error) {
	n, suffix, ok := split(s)
	if !ok || suffix != "" {
		return 0, errNumber
	}
	return n, nil
}

// MaxCPUs is more than any machine has, and keeps arithmetic far from overflow.
const MaxCPUs = 1 << 20

// ParseCPU reads cores, or millicores with the suffix m.
func ParseCPU(s string) (float64, error) {
	n, suffix, ok := split(s)
	if suffix == "m" {
		n, suffix = n/1000, ""
	}
	if !ok || suffix != "" || n > MaxCPUs {
		return 0, errCPU
	}
	return n, nil
}

// ParseBytes reads bytes. M is 10⁶ and Mi is 2²⁰, either may end in B, and m
// is never milli.
func ParseBytes(s string) (int64, error) {
	n, suffix, ok := split(s)
	suffix = strings.TrimSuffix(suffix, "b")
	if suffix != "" {
		prefix, binary := strings.CutSuffix(suffix, "i")
		power := strings.Index("kmgtpe", prefix) + 1
		ok = ok && len(prefix) == 1 && power > 0
		if binary {
			n = math.Ldexp(n, 10*power)
		} else {
			n *= math.Pow10(3 * power)
		}
	} else if n != math.Trunc(n) {
		ok = false // "1.5" has lost its unit
	}
	if !ok || n >= math.MaxInt64 {
		return 0, errBytes
	}
	return int64(math.Round(n)), nil
}

// ParseRatio reads a share of a whole, as a fraction or a percentage.
func ParseRatio(s string) (float64, error) {
	n, suffix, ok := split(s)
	if suffix == "%" {
		n, suffix = n/100, ""
	}
	if !ok || suffix != "" || n <= 0 || n > 1 {
		return 0, errRatio
	}
	return n, nil
}

// FormatNumber writes n with up to three decimals.
func FormatNumber(n float64) string {
	return strconv.FormatFloat(math.Round(n*1000)/1000, 'f', -1, 64)
}

// FormatCPU writes cores with their unit: "1 CPU", "2.5 CPUs".
func FormatCPU(cores float64) string {
	if cores <= 1 {
		return FormatNumber(cores) + " CPU"
	}
	return FormatNumber(cores) + " CPUs"
}

// FormatBytes writes bytes for people, to one decimal: "460.8MiB". The result
// is not always a valid GOMEMLIMIT.
func FormatBytes(bytes int64) string {
	n, unit := float64(bytes), "B"
	for _, larger := range [...]string{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"} {
		if n < 1024 {
			break
		}
		n, unit = n/1024, larger
	}
	return FormatNumber(math.Round(n*10)/10) + unit
}

// RoundUpMemory rounds up to a size that people would write, which adds at most a sixteenth.
func RoundUpMemory(bytes float64) int64 {
	const mebibyte, digits = 1 << 20, 5 // binary digits
	mebibytes := uint64(math.Ceil(bytes / mebibyte))
	step := uint64(1) << max(bits.Len64(mebibytes)-digits, 1)
	return int64((mebibytes+step-1)/step*step) * mebibyte
}
