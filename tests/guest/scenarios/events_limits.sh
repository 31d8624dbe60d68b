#!/bin/bash
# Requests under an I/O limit count once, for their submitter, with the time that they were held.
# workloads: disk.c
# kernels: none

group=/sys/fs/cgroup/slow
mkdir $group
trap 'rmdir $group' EXIT
limit() {
	# systemd takes the controller away again whenever it starts or stops a unit.
	echo +io >/sys/fs/cgroup/cgroup.subtree_control
	echo "$(</sys/block/vda/dev) rbps=$1" >$group/io.max
}
# shellcheck disable=SC2016 # The inner shell expands them.
in_group=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$group")

# usage: reads STORE JQ-CONDITION
reads() {
	retroprof export --format jsonl --event disk --match read_direct --store "$1" |
		jq -en "[inputs] | {bytes: map(.value) | add, latency: map(.duration) | add} | debug | $2"
}

check_limit() {
	limit $((1 << 20))
	retroprof record -e disk -o slow.rprof -- "${in_group[@]}" /opt/workloads/disk data read:32:64 >truth
	reads slow.rprof ".bytes == 32 * 65536 and .latency > 0.8 * $(sed -n 's/^blocked //p' truth)"

	# One that is still held at the end counts with its age.
	limit 1024
	# shellcheck disable=SC2016
	retroprof record -e disk -o hung.rprof -- sh -c '"$@" >/dev/null &
		until grep -q "^17 .* 0x100000 " /proc/$!/syscall; do sleep 1; done
		sleep 1' sh "${in_group[@]}" /opt/workloads/disk data read:1:1024
	limit max
	eventually grep -q 'populated 0' $group/cgroup.events
	reads hung.rprof '.bytes == 1048576 and .latency > 1e9'
}

/opt/workloads/disk data write:16:1024
# After an earlier scenario's reads, the service would subsample these.
systemctl restart retroprof
since=@$(date +%s.%3N)
check_limit
# The service sees the whole machine, and so also the worker that releases the requests.
eventually has_samples 33 true --event disk --match read_direct --since "$since"
(($(count_samples true --event disk --match blk_throtl_dispatch --since "$since") == 0))

# The same where fentry programs cannot attach.
systemctl stop retroprof
trap 'rmdir $group; sysctl kernel.ftrace_enabled=1; systemctl start retroprof' EXIT
eventually sysctl kernel.ftrace_enabled=0
check_limit
has_samples 1 '.stack | any(test("schedule"))' --event disk --store slow.rprof
