// outer > middle > leaf, with garbage to collect.
package main

var kept []int

//go:noinline
func leaf(n int) int {
	kept = make([]int, 64)
	for i := 0; i < 2000; i++ {
		n = n*31 + i
	}
	return n
}

//go:noinline
func middle(n int) int { return leaf(n) + 1 }

//go:noinline
func outer() {
	for n, i := 0, 0; i < 300000; i++ {
		n = middle(n)
	}
}

func main() { outer() }
