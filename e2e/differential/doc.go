// Package differential tests that a program which lives without the library lives with it.
//
// Package program turns a seed into a program, the command subject runs it, and package
// verdict compares its runs without the library and with each import. The tests here supply
// the containers. TestSample runs a few programs, and `make differential` runs TestMany:
//
//	make differential DIFFFLAGS='-programs=40 -guest=0'
//	make differential DIFFFLAGS='-seed=17'
package differential
