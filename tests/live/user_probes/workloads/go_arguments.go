// Calls under Go's conventions, each made once.
package main

import (
	"hash/crc32"
	"os"
)

type Server struct{ base int }

//go:noinline
func (s *Server) Handle(path string, weight float64, code int32) (int, int32) {
	return s.base + len(path) + int(weight), code
}

//go:noinline
func six(a, b, c, d, e, f int) int { return a + b + c + d + e + f }

//go:noinline
func larger[T int | uint](a, b T) T {
	if a > b {
		return a
	}
	return b
}

func main() {
	total, code := (&Server{100}).Handle("/index", 1.5, -404)
	total += six(1, -2, 3, 4, 5, 6) + larger(7, 8) + int(code)
	if crc32.Checksum(make([]byte, 24), crc32.MakeTable(crc32.Castagnoli)) == uint32(total) {
		os.Exit(1)
	}
}
