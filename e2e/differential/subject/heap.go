//go:build linux

package main

import (
	"os"
	"time"
	"unsafe"
)

type node struct {
	next *node
	_    [120]byte
}

// pointerHeap returns a list for each MiB, so that marking can be shared out.
func pointerHeap(mibs int) []*node {
	lists := make([]*node, mibs)
	for i := range lists {
		for range mib / unsafe.Sizeof(node{}) {
			lists[i] = &node{next: lists[i]}
		}
	}
	return lists
}

func flatHeap(mibs int) [][]byte {
	const blockSize = 64 * kib
	blocks := make([][]byte, mibs*mib/blockSize)
	for i := range blocks {
		blocks[i] = allocate(blockSize)
	}
	return blocks
}

// makeGarbage makes one MiB of it.
func makeGarbage() {
	const objectSize = 2 * kib
	for range mib / objectSize {
		allocate(objectSize)
	}
}

// allocate is not inlined, so that what it makes is on the heap.
//
//go:noinline
func allocate(size int) []byte {
	b := make([]byte, size)
	touch(b)
	return b
}

// touch makes the kernel charge for b.
func touch(b []byte) {
	for i := 0; i < len(b); i += os.Getpagesize() {
		b[i] = 1
	}
}

// paced calls work n times, spread over millis if the machine can keep up.
func paced(n, millis int, work func()) {
	start, total := time.Now(), time.Duration(millis)*time.Millisecond
	for i := range n {
		work()
		time.Sleep(total*time.Duration(i+1)/time.Duration(n) - time.Since(start))
	}
}
