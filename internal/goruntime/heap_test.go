package goruntime

import "testing"

func TestIsThrashing(t *testing.T) {
	for heap, want := range map[Heap]bool{
		{Live: 300, Goal: 300, Mapped: 320}: true,
		{Live: 90, Goal: 94, Mapped: 100}:   true,
		{Live: 5, Goal: 5, Mapped: 140}:     true, // stacks fill the limit
		{Live: 60, Goal: 94, Mapped: 100}:   false,
		{Live: 20, Goal: 21, Mapped: 26}:    false, // a low GOGC
	} {
		if got := heap.IsThrashing(100); got != want {
			t.Errorf("%+v: %v", heap, got)
		}
	}
}
