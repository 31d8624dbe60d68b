#!/bin/bash
# From a privileged container, retroprof sees what its namespaces show, and `check` tells which.
# workloads: chain.c
# kernels: none

export WHOLE='.stack[0] == "_start" and (.stack | index("chain_leaf"))'

cp /opt/workloads/chain inner
systemctl stop retroprof
systemd-run --quiet --collect --unit outer -p User=nobody --nice 19 /opt/workloads/chain 600000
trap 'systemctl stop outer; systemctl start retroprof' EXIT

# usage: record_in_container NAME [UNSHARE OPTION]...
# Like a runtime's, the container has a cgroup and a network of its own, and lacks the host's files.
record_in_container() {
	# shellcheck disable=SC2016 # The inner shell expands it.
	systemd-run --quiet --scope --unit "$1" unshare --mount --net --uts --ipc "${@:2}" bash -ec '
		mount -t tmpfs none /opt
		umount /sys/fs/cgroup
		mount -t cgroup2 none /sys/fs/cgroup
		retroprof check | tee "$0.txt"
		retroprofd --store "$0" &
		sees_inside() { ./inner 300 && has_samples 10 "$WHOLE" --store "$0" --process inner; }
		eventually sees_inside
		kill $! && wait $!' "$1"
	retroprof top --store "$1" --by process,unit,cgroup
}

record_in_container shared
if grep '^warning' shared.txt; then fail "check has doubts"; fi
has_samples 10 "$WHOLE" --store shared --cgroup /system.slice/outer.service

record_in_container own-pids --cgroup --pid --fork --mount-proc
grep '^warning *pid namespace .*--pid=host' own-pids.txt
(($(count_samples true --store own-pids --process chain) == 0))

record_in_container own-cgroups --cgroup
grep '^warning *cgroups .*--cgroupns=host' own-cgroups.txt
has_samples 10 "$WHOLE" --store own-cgroups --process chain
has_samples 10 "$WHOLE" --store own-cgroups --unit outer
