#!/bin/bash
# Waits, locks, disk requests and faults show under the right function, in the right amounts.
# workloads: waits.c disk.c
# kernels: 5.10
# arm64: 6.1 6.12

# usage: shows FUNCTION TRUTH EVENT [SELECTOR]...
shows() {
	retroprof export --format jsonl --store events.rprof --match "$1" --event "${@:3}" |
		jq -en --arg name "$1" --argjson truth "$2" \
			'[inputs | select(.stack | index($name)) | .value] | add / $truth | debug | . > 0.9 and . < 1.1'
}

truth() {
	sed -n "s/^$1 //p" truth
}

/opt/workloads/disk data write:16:1024
mkfifo stuck
# Nothing may preempt the waiters: older kernels give no stack for that, so it would count elsewhere.
retroprof record -e off-cpu,lock,run,disk,fault -o events.rprof -- sh -c '
	chrt --fifo 1 /opt/workloads/waits sleeps
	chrt --fifo 1 /opt/workloads/waits locks
	/opt/workloads/disk data write:50:64 read:200:4 fault:300 flush:5
	{ read -r _ <stuck; sleep 3; } | /opt/workloads/waits stuck 2 | { head -n 1 >stuck; cat; }' >truth
retroprof status --store events.rprof

shows sleep_long "$(truth sleep_long)" off-cpu
shows sleep_short "$(truth sleep_short)" off-cpu
shows wait_for_mutex "$(truth wait_for_mutex)" lock
shows write_direct $((50 * 65536 + 5 * 4096)) disk --label operation=write --label 'device=vd?'
shows read_direct $((200 * 4096)) disk --label operation=read
shows touch_pages 300 fault --label "file=$PWD/data"
(($(count_samples ".duration > $(truth longest) and (.stack | any(test(\"_direct|^flush\")))" --store events.rprof --event disk) == 0))
(($(count_samples '(.duration // 0) == 0' --store events.rprof --event disk) <= 2))
(($(count_samples '.stack | index("wait_for_condition")' --store events.rprof --event lock) == 0))
(($(count_samples '.stack[-1] | test("bpf|unknown")' --store events.rprof --event off-cpu) == 0))
has_samples 1 '.duration > 2e9 and (.stack | index("stuck_on_mutex"))' --store events.rprof --event lock
