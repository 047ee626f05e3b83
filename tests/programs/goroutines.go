// build: go build -o goroutines goroutines.go
// what: goroutines that are preempted by signals, beside a busy garbage collector
// expect: main.spin about 0.4 s of CPU, called from main.worker
package main

import (
	"fmt"
	"runtime"
	"sync"
	"syscall"
)

type node struct{ left, right *node }

func threadTime() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_THREAD, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

//go:noinline
func spin() (state uint64) {
	for end := threadTime() + 200e6; threadTime() < end; {
		for i := 0; i < 200000; i++ {
			state = state*6364136223846793005 + 1
		}
	}
	return
}

//go:noinline
func worker(done *sync.WaitGroup) {
	runtime.LockOSThread()
	spin()
	done.Done()
}

func grow(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{grow(depth - 1), grow(depth - 1)}
}

func main() {
	var done sync.WaitGroup
	done.Add(2)
	go worker(&done)
	go worker(&done)
	kept := grow(18)
	for i := 0; i < 60; i++ {
		grow(17)
	}
	done.Wait()
	runtime.KeepAlive(kept)
	fmt.Println("ok")
}
