#!/bin/bash
# Calls of a C function, a Go function and a Java method are counted exactly, by their callers.
# workloads: calls/calls.c calls/Calls.java calls/calls.go
# arm64: 6.1 6.12

# usage: counts FUNCTION COMMAND...
counts() {
	rm -f orders calls.rprof
	mkfifo orders
	"${@:2}" <orders >answers &
	local program=$!
	exec 3>orders
	echo 100 >&3
	eventually test -s answers
	retroprof record -e "call:$1" --pid $program -o calls.rprof 2>messages 3>&- &
	local recorder=$!
	eventually grep -q 'counting calls' messages
	echo 2000 >&3
	eventually awk 'END { exit NR < 2 }' answers
	kill -TERM $recorder
	wait $recorder
	exec 3>&-
	wait $program
	retroprof export --format jsonl --store calls.rprof --event call | jq -en '[inputs] |
		map_values(.caller = (.stack[-2] | sub(".*\\."; ""))) | group_by(.caller) |
		map({(.[0].caller): map(.value) | add}) | add | debug | . == {often: 1500, seldom: 500}'
}

counts counted /opt/workloads/calls
counts main.counted /opt/workloads/calls-go
counts Calls.counted java -XX:+UseSerialGC -Xmx32m -cp /opt/workloads Calls
