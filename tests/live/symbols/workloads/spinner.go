// Uses some tens of milliseconds of CPU time in main.spin.
package main

var sum uint64

//go:noinline
func spin() {
	for i := uint64(0); i < 100000000; i++ {
		sum += i
	}
}

func main() {
	spin()
}
