package main

import "os"

var sink int

type walker struct{ steps int }

func (w *walker) step(n int) {
	sink += n * w.steps
}

func stride(w *walker, n int) {
	w.step(n + 1)
	sink ^= n
}

// Its name ends as a clone's would in C.
//
//go:noinline
func cold(n int) {
	stride(&walker{n}, n)
}

//go:noinline
func largest[T int | float64](a, b T) T {
	if a > b {
		return a
	}
	return b
}

func main() {
	cold(largest(len(os.Args), 2))
}
