// Spends three quarters of its time in threeQuarters and the rest in oneQuarter, for good.
package main

import "math/rand"

var sink int

//go:noinline
func burn(steps int) {
	for i := 0; i < steps; i++ {
		sink = sink*31 + i
	}
}

//go:noinline
func threeQuarters(steps int) { burn(3 * steps) }

//go:noinline
func oneQuarter(steps int) { burn(steps) }

func main() {
	for {
		// Rounds of one length could keep step with the timer.
		steps := 50_000 + rand.Intn(100_000)
		threeQuarters(steps)
		oneQuarter(steps)
	}
}
