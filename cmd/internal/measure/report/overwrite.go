package report

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// CheckOverwrite returns an error if writing the reports into dir would replace a
// file that fitprocs did not write. It knows ours by how they begin, since a CSV file
// has no place for a marker.
func CheckOverwrite(dir string) error {
	for _, file := range [][2]string{
		{"runs.csv", `^candidate,gomaxprocs,rate,round,`},
		{"bench.txt", `^Unit \S+ better=|BenchmarkSweep/load=`},
		{"RESULTS.md", `^# (Sweep|Sizing) of `},
		{PageName, `<title>(Sweep|Sizing) of `},
	} {
		if err := checkBeginning(dir, file[0], file[1]); err != nil {
			return err
		}
	}
	ourName := regexp.MustCompile(`^(\d+-)?(throughput|latency|percentiles|throttling|gc|batch|goal|sizing|memory)\.svg$`)
	charts, _ := os.ReadDir(filepath.Join(dir, chartDir))
	for _, chart := range charts {
		if !ourName.MatchString(chart.Name()) {
			continue
		}
		if err := checkBeginning(dir, filepath.Join(chartDir, chart.Name()), `^<svg [^>]*role="img" aria-label="[^"]*" width="380pt"`); err != nil {
			return err
		}
	}
	return nil
}

func checkBeginning(dir, name, pattern string) error {
	path := filepath.Join(dir, name)
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && info.Mode().IsRegular() {
		if f, err := os.Open(path); err == nil {
			defer f.Close()
			if head, _ := io.ReadAll(io.LimitReader(f, 4<<10)); regexp.MustCompile(pattern).Match(head) {
				return nil
			}
		}
	}
	return fmt.Errorf("%s holds a %s that fitprocs did not write, and the reports would replace it", dir, name)
}
