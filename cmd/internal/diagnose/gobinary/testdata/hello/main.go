// Command hello is the smallest program that has a Go runtime. It says when it
// has started, and ends with its input.
package main

import "syscall"

func main() {
	syscall.Write(1, []byte("hello\n"))
	syscall.Read(0, make([]byte, 1))
}
