//go:build linux

package main

import (
	"log"
	"os"
	"runtime"
	"syscall"
)

// abandon leaves it to the collector to call release.
type abandon func(release func())

type handle struct{ release func() }

func byFinalizer(release func()) {
	runtime.SetFinalizer(&handle{release}, func(h *handle) { h.release() })
}

func byCleanup(release func()) {
	runtime.AddCleanup(new(handle), func(release func()) { release() }, release)
}

func leakFiles(n int, leave abandon) {
	for range n {
		fd, err := syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil {
			log.Fatalf("open: %v", err)
		}
		leave(func() { check(syscall.Close(fd)) })
	}
}

func leakCMemory(size int, leave abandon) {
	b := cMemory(size)
	leave(func() { check(syscall.Munmap(b)) })
}
