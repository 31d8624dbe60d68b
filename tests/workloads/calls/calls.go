// As calls.c. Each hundred calls run on a new goroutine, whose stack must grow in counted.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func counted(value int) int {
	var room [2048]int
	room[value%len(room)] = value
	return room[(value+1)%len(room)]
}

//go:noinline
func often(value int) int { return counted(value) + 1 }

//go:noinline
func seldom(value int) int { return counted(value) + 2 }

func main() {
	for calls := 0; ; {
		if _, err := fmt.Scan(&calls); err != nil {
			return
		}
		start := time.Now()
		var group sync.WaitGroup
		for ; calls > 0; calls -= 100 {
			group.Add(1)
			go func() {
				defer group.Done()
				for i := 0; i < 100; i++ {
					if i%4 == 0 {
						seldom(i)
					} else {
						often(i)
					}
				}
			}()
		}
		group.Wait()
		fmt.Println(time.Since(start).Nanoseconds())
	}
}
