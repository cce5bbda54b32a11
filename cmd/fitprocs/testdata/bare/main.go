// Command bare becomes its arguments, and so shows the least that any Go
// program adds to a start.
package main

import (
	"os"
	"syscall"
)

func main() { panic(syscall.Exec(os.Args[1], os.Args[1:], os.Environ())) }
