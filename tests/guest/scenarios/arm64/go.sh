#!/bin/bash
# The service names a known split in Go, and follows Go's runtime from one stack to another.
# workloads: split.go crossing.go growth.go
# arm64: 6.1 6.12

# usage: sample PROGRAM COUNT FUNCTION
# Samples count from `since`, when the program has its index.
sample() {
	systemd-run --quiet --collect --unit "$1" "/opt/workloads/$1-go"
	eventually has_stacks 1 --unit "$1" --match "$3"
	since=@$EPOCHSECONDS
	eventually has_stacks "$2" --unit "$1" --match "$3" --since "$since"
	systemctl stop "$1"
}

sample split 1000 'main\.(threeQuarters|oneQuarter)'
# A function without a frame has no known caller while it is preempted.
assert_whole 0.001 0.01 --exclude asyncPreempt --unit split --since "$since"
grep -E '^[^;]+;runtime.goexit;runtime.main;main.main;main.(threeQuarters|oneQuarter);main.burn' stacks.txt >both.txt
grep threeQuarters both.txt >larger.txt
assert_share "$(sum_stacks larger.txt)" "$(sum_stacks both.txt)" 0.75 0.1

# The daemon's copy of a stack lacks the goroutine, so only walks in BPF get across.
sample crossing 300 runtime.nanotime1
retroprof export --format folded --unit crossing >stacks.txt
grep -E '^[^;]+;runtime.goexit;.*;main.main;.*runtime.cgocallback;.*main.called_back;.*runtime.nanotime1;__kernel_clock_gettime' stacks.txt
sample growth 300 runtime.newstack
retroprof export --format folded --unit growth >stacks.txt
grep -E '^[^;]+;runtime.goexit;.*main.descend;runtime.morestack;runtime.newstack' stacks.txt >/dev/null
