package limits

import (
	"strings"

	"github.com/fitprocs/fitprocs/internal/limits/kfile"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// amountFile reads a setting that is either an amount or the path of a file from
// Kubernetes' Downward API.
type amountFile struct {
	setting settings.Amount
	file    kfile.File
	buf     kfile.Buffer
	text    string // as last parsed
	last    amount
}

// amount is the value of such a setting. If err is set, it is the last good value.
type amount struct {
	value             float64
	source            string
	assumedMillicores float64 // the number that was taken for millicores, or 0
	err               error
}

// A fileParser returns the amount in a file or, if it cannot, a description of what the
// file should hold.
type fileParser func(text string, divisor float64) (a amount, want string)

func (f *amountFile) read(setting settings.Amount, variable string, parse fileParser, readFile func(string) ([]byte, error)) amount {
	if setting.File.Path == "" {
		return amount{value: setting.Value, source: variable}
	}
	if setting != f.setting {
		*f = amountFile{setting: setting, file: kfile.Untrusted("", "", setting.File.Path), last: amount{value: setting.Value, source: variable}}
	}
	var content []byte
	var err error
	if readFile != nil {
		content, err = readFile(setting.File.Path)
	} else {
		content, err = f.buf.Read(&f.file)
	}
	if err == nil && (f.text == "" || string(content) != f.text) {
		if found, want := parse(strings.TrimSpace(string(content)), setting.File.Divisor); want != "" {
			err = f.file.Malformed(content, want)
		} else {
			f.text, f.last, f.last.source = string(content), found, setting.File.Path
		}
	}
	f.last.err = err
	return f.last
}

// isBare reports whether text is a number as Kubernetes writes it: with no unit.
func isBare(text string) bool { return strings.Trim(text, "0123456789") == "" }

func (rd *Reader) parseCPUFile(text string, divisor float64) (amount, string) {
	if n, err := quantity.ParseNumber(text); err == nil && divisor > 0 && n*divisor <= quantity.MaxCPUs {
		// Dividing by 1000, rather than multiplying by 0.001, turns 2300 into exactly the
		// 2.3 that a cgroup gives.
		return amount{value: n / (1 / divisor)}, ""
	}
	cores, err := quantity.ParseCPU(text)
	if err != nil {
		return amount{}, "an amount of CPU such as 2, 500m or, with the divisor 1m, 500"
	}
	// The divisor was not given. A whole number above the machine's CPU count can only be
	// millicores, unless it is under 10, which nobody asks for. A smaller number is read
	// as CPUs, which at worst leaves GOMAXPROCS at Go's default.
	if isBare(text) && cores >= float64(max(rd.usable()+1, rd.Process.OnlineCPUs()+1, 10)) {
		return amount{value: cores / 1000, assumedMillicores: cores}, ""
	}
	return amount{value: cores}, ""
}

func parseMemoryFile(text string, divisor float64) (amount, string) {
	n, err := quantity.ParseBytes(text)
	bytes := float64(n)
	if divisor > 0 && isBare(text) {
		bytes *= divisor
	}
	if err != nil || bytes > 0 && bytes < settings.MinMemory {
		return amount{}, "a memory limit of at least 1M; if the file has a divisor such as 1Mi, add :1Mi to its path"
	}
	return amount{value: bytes}, ""
}
