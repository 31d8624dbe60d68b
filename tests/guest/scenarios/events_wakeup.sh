#!/bin/bash
# The events wakeup, run and malloc agree with what the workloads measure.
# workloads: handover.c leak.c Convoy.java
# kernels: none
# arm64: 6.1 6.12
# options: --one-thread
#
# Attaching to the timers' tracepoints patches code that every CPU is running. Each guest needs a core
# of the host to itself, or its CPUs stand still for long enough to spoil the figures.

truth() {
	sed -n "s/^$1 //p" truth
}

# usage: is_woken_in STORE WAITER WAKER [SELECTOR]...
is_woken_in() {
	retroprof export --format jsonl --store "$1" --event wakeup "${@:4}" |
		jq -en --arg waiter "$2" --arg waker "$3" '[inputs | .at = (.stack | map(startswith("[woken by")) | index(true)) |
			select(.stack[:.at] | index($waiter))] | (map(select(.stack[.at:] | index($waker)).value) | add) / (map(.value) | add) |
			debug | . > 0.95'
}

# A thread still runs after it has read its clock, which under emulation takes tens of milliseconds.
retroprof record -e wakeup,run -o wakeup.rprof -- sh -c '
	/opt/workloads/handover pipe
	/opt/workloads/handover turns 40000 4000' >truth
is_woken_in wakeup.rprof consume produce
has_samples 20 '.stack[-1] == "[woken by timer]"' --store wakeup.rprof --event wakeup --thread producer
for thread in busy ping pong; do
	retroprof top --json --store wakeup.rprof --event run --thread $thread |
		jq -e ".total / $(truth $thread) - 1 | debug | fabs < 0.01"
done
retroprof export --store wakeup.rprof -o wakeup.pftrace

mkfifo orders
retroprof record -e wakeup -o java.rprof -- java -XX:+UseSerialGC -Xmx32m -cp /opt/workloads Convoy 10000 40000 2 <orders >truth &
exec 3>orders
sleep 20 # for libjvm's index, under emulation
echo >&3
eventually grep -q waited truth
sleep 5
exec 3>&-
wait $!
is_woken_in java.rprof Convoy.takeTurn Convoy.takeTurn --exclude holdLedger

retroprof record -e malloc -o malloc.rprof -- /opt/workloads/leak blocks 300 >truth
leads keep_calloc "$(truth keep_calloc)" 0.1 --store malloc.rprof --event malloc --label freed=no
leads churn "$(truth churn)" 0.1 --store malloc.rprof --event malloc --label freed=yes
