package main

// static int answer(void) { return 42; }
import "C"

var _ = C.answer()
