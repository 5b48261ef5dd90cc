// Makes short calls at the end of a recursion, for as many milliseconds as its argument says.
package main

import (
	"os"
	"strconv"
	"syscall"
)

var calls int

//go:noinline
func tiny() { calls++ }

//go:noinline
func bottom() { tiny() }

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
		return
	}
	for i := 0; i < 100000; i++ {
		bottom()
	}
}

func main() {
	milliseconds, _ := strconv.ParseInt(os.Args[1], 10, 64)
	var usage syscall.Rusage
	for usage.Utime.Nano() < milliseconds*1e6 {
		descend(5)
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
