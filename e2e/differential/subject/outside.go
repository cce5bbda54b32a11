//go:build linux

package main

import (
	"log"
	"math/rand/v2"
	"os"
	"syscall"
)

// The container provides these.
const (
	tmpfsDir = "/dev/shm"
	diskDir  = "/data"
)

func cMemory(size int) []byte {
	b := must(syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE))
	touch(b)
	return b
}

// namelessFile goes away with the process, however that ends.
func namelessFile(dir string) *os.File {
	file := must(os.CreateTemp(dir, ""))
	check(os.Remove(file.Name()))
	return file
}

var zeros [mib]byte

func tmpfsFile(mibs, millis int) *os.File {
	file := namelessFile(tmpfsDir)
	paced(mibs, millis, func() { must(file.Write(zeros[:])) })
	return file
}

// mappedFile maps a file and reads it all. The file is sparse, so its pages are clean
// cache that the kernel can take back, and no time is spent on a disk.
func mappedFile(mibs int) []byte {
	file := namelessFile(diskDir)
	defer file.Close()
	check(file.Truncate(int64(mibs) * mib))
	b := must(syscall.Mmap(int(file.Fd()), 0, mibs*mib, syscall.PROT_READ, syscall.MAP_SHARED))
	check(syscall.Madvise(b, syscall.MADV_RANDOM))
	for i := 0; i < len(b); i += os.Getpagesize() {
		read(b, i)
	}
	return b
}

func lookUp(file []byte) {
	const lookups = 256
	for range lookups {
		read(file, rand.IntN(len(file)))
	}
}

// read uses the byte, or the compiler would leave the page alone.
func read(file []byte, offset int) {
	if file[offset] != 0 {
		log.Fatal("the mapped file has changed")
	}
}
