package osinfo

import "testing"

func TestJobRate(t *testing.T) {
	for rate, want := range map[jobRate]float64{
		{0x1 | 0x4, 2500}:            2,
		{0x1 | 0x10, 5000<<16 | 100}: 4, // MaxRate, not MinRate
		{0x1 | 0x4, 10000}:           0, // the whole machine
		{0x4, 2500}:                  0, // not enabled
		{0x1 | 0x2, 5}:               0, // a weight
		{0x1 | 0x8, 2500}:            0, // only notifies
	} {
		if got := rate.cores(8); got != want {
			t.Errorf("%+v: %v cores, want %v", rate, got, want)
		}
	}
}

func TestJobMemory(t *testing.T) {
	for flags, want := range map[uint32]int64{0: 0, 0x100: 700, 0x200: 500, 0x300: 500} {
		if got := jobMemory(flags, 700, 500); got != want {
			t.Errorf("flags %#x: %d, want %d", flags, got, want)
		}
	}
}
