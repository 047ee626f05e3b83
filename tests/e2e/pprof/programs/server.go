// build: go build -o server server.go
// Serves net/http/pprof on a free loopback port, which it prints, until its input ends.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"sync"
	"time"
)

var kept [][]byte
var sink int

//go:noinline
func hoard() {
	for i := 0; i < 64; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
}

//go:noinline
func spin() {
	for {
		sink++
	}
}

//go:noinline
func quarrel(lock *sync.Mutex, done *sync.WaitGroup) {
	lock.Lock()
	time.Sleep(10 * time.Millisecond)
	lock.Unlock()
	done.Done()
}

func main() {
	runtime.SetMutexProfileFraction(1)
	hoard()
	var lock sync.Mutex
	var done sync.WaitGroup
	for i := 0; i < 4; i++ {
		done.Add(1)
		go quarrel(&lock, &done)
	}
	done.Wait()
	runtime.GC()
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go spin()
	go http.Serve(listener, nil)
	fmt.Println(listener.Addr())
	io.Copy(io.Discard, os.Stdin)
}
