// usage: self_profile CPU-FILE HEAP-FILE. Writes Go's own profiles of some work.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte

func mix(state int) int { return state*31 + state>>7 }

//go:noinline
func allocate() { kept = append(kept[:len(kept)%50], make([]byte, 1<<16)) }

func cpuMilliseconds() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() / 1e6
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(path string) *os.File {
	file, err := os.Create(path)
	check(err)
	return file
}

func main() {
	runtime.MemProfileRate = 4096
	check(pprof.StartCPUProfile(create(os.Args[1])))
	for state := 1; cpuMilliseconds() < 500; allocate() {
		for i := 0; i < 500_000; i++ {
			state = mix(state)
		}
		kept = append(kept, []byte{byte(state)})
	}
	pprof.StopCPUProfile()
	runtime.GC()
	check(pprof.WriteHeapProfile(create(os.Args[2])))
}
