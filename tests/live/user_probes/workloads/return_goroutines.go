// Calls whose stacks move, whose threads change, and that panic. See return_shapes.h.
// With an argument, it makes that many calls of timedGrowing and no others.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

const (
	goroutines = 8
	rounds     = 5
	depth      = 50
)

type server struct{}

// Each new goroutine's stack grows several times on the way down.
//
//go:noinline
func timedGrowing(number, left int) int {
	var frame [64]int

	frame[left%64] = number
	if left > 1 {
		return timedGrowing(frame[left%64], left-1)
	}
	runtime.Callers(0, make([]uintptr, 8))
	return frame[left%64]
}

//go:noinline
func timedSleeping(number int) int {
	time.Sleep(2 * time.Millisecond)
	return number
}

//go:noinline
func timedPanicking(number int, panics bool) int {
	if panics {
		panic("thrown")
	}
	return number
}

// After a panic it returns by code that no jump leads to.
//
//go:noinline
func timedRecovering(number int, panics bool) (result int) {
	defer func() {
		recover()
		result = number
	}()
	return timedPanicking(3, panics)
}

//go:noinline
func (*server) Handle() {
	runtime.Gosched()
}

func inParallel(work func()) {
	var all sync.WaitGroup

	all.Add(goroutines)
	for i := 0; i < goroutines; i++ {
		go func() {
			work()
			all.Done()
		}()
	}
	all.Wait()
}

func main() {
	const calls = goroutines * rounds

	if len(os.Args) > 1 {
		total, _ := strconv.Atoi(os.Args[1])
		for ; total > 0; total -= goroutines * depth {
			inParallel(func() { timedGrowing(1, depth) })
		}
		return
	}
	for round := 0; round < rounds; round++ {
		inParallel(func() {
			timedGrowing(1, depth)
			timedSleeping(2)
			timedRecovering(4, round == 1)
			new(server).Handle()
		})
		runtime.GC()
	}
	fmt.Println(1, calls*depth, calls*depth)
	fmt.Println(2, calls, calls)
	fmt.Println(3, calls, calls-goroutines)
	fmt.Println(4, calls, calls)
	os.Exit(7)
}
