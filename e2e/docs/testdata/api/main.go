// Command api stands for an idle service that does not import fitprocs.
package main

import "time"

func main() { time.Sleep(10 * time.Minute) }
