//go:build !linux

package process

import "os"

func adoptOrphans(bool) {}

const canAdopt = false

func peakMemory(*os.ProcessState) int64 { return 0 }
