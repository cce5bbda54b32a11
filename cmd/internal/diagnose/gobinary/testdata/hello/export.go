package main

import "C"

// Hello is main for a C program.
//
//export Hello
func Hello() { main() }
